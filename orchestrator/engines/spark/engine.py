"""Running stages in Spark's Python workers, and HiveQL in Spark SQL."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from hivemix_core.errors import HivemixError
from hivemix_core.formats.source import Needs, Source
from hivemix_core.records import Record
from hivemix_core.worker import error_from
from orchestrator.engines.base import Dataset
from orchestrator.engines.local import LocalEngine, machine
from orchestrator.engines.spark import bundles, rdds, session, tasks
from orchestrator.engines.spark.bundles import Bundle, Made, Remote
from orchestrator.engines.spark.dataset import FrameDataset, frame_of
from orchestrator.engines.spark.failures import SPARK_ERRORS, step_on, to_its_end
from orchestrator.engines.sql_engine import Row, SqlEngine
from orchestrator.progress import Progress
from orchestrator.sql.names import Name
from orchestrator.sql.quoting import quote
from orchestrator.tables import do

CLIENT_LIMIT = "spark.hivemix.clientBytes"
_CLIENT_BYTES = 16 << 20
_TASK_BYTES = 1 << 30  # on a cluster that does not say what a Python worker may use
# With any other limit, Spark measures the whole Arrow batch after each row that it adds.
_UNMEASURED_BATCHES = {"spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1)}
_SETTING_ALIASES = {"mapreduce.job.reduces": "spark.sql.shuffle.partitions"}


class SparkEngine(LocalEngine, SqlEngine):
    """A relation is on the executors, in the client, or in both.

    The client reads local files, and runs any stage whose inputs are small: starting a Spark job
    would take far longer than the work. Dealt rows always go to the executors.
    """

    name = dialect = "spark"

    def __init__(
        self,
        threads: int | None = None,
        memory: int | str | None = None,
        conf: dict[str, str] | None = None,
        spark: SparkSession | None = None,
    ) -> None:
        super().__init__(threads, memory)
        if spark is not None:
            if not isinstance(spark, SparkSession) or "connect" in type(spark).__module__:
                raise HivemixError("the spark engine needs a classic session, not Spark Connect.")
            self.spark = spark
        session.quieten_pyspark()
        conf = dict(conf or {})
        limit = conf.pop(CLIENT_LIMIT, None)
        self.context = session.running_context(conf) or session.start_context(
            conf, self.slots, 2 * self.store.budget
        )
        settings = self.context.getConf()
        limit = limit or settings.get(CLIENT_LIMIT, str(_CLIENT_BYTES))
        if not limit.isdecimal():
            raise HivemixError(f"{CLIENT_LIMIT} is a number of bytes, not {limit!r}.")
        self.client_bytes, self.python = int(limit), self.context.pythonExec
        self._remote: dict[str, Remote] = {}
        self._plan_for_executors(settings.get("spark.executor.pyspark.memory"))

    @functools.cached_property
    def spark(self) -> SparkSession:
        """Only tables need one, and it takes seconds to start."""
        return SparkSession.builder.getOrCreate()

    def open(self, source: Source, needs: Needs, progress: Progress) -> Dataset:
        with step_on(self.context, "read"):
            if found := frame_of(self, source):
                return FrameDataset(self, *found, needs, progress)
        return super().open(source, needs, progress)

    def run(self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]) -> dict[str, str]:
        if sum(map(self._size, inputs)) <= self.client_bytes:
            for name in inputs:
                if name not in self._relations:
                    self.put(self.collect(name), name)
            return super().run(stage, parameters, inputs)
        with step_on(self.context, stage):
            remotes, serial = [self.remote(name) for name in inputs], next(self._serials)
            small = self.client_bytes / 4
            made = bundles.run_stage(self.context, stage, parameters, remotes, serial, small)
        outputs = self._adopt(made)
        if "error" in outputs:
            error = error_from(stage, next(self.collect(outputs["error"])).payload)
            for name in outputs.values():
                self.drop(name)
            raise error
        return outputs

    def collect(self, relation: str) -> Iterator[Record]:
        if relation in self._relations:
            yield from super().collect(relation)
        else:
            with step_on(self.context, "fetch"):
                yield from bundles.download(self._remote[relation])

    def drop(self, relation: str) -> None:
        self._relations.pop(relation, None)
        if remote := self._remote.pop(relation, None):
            with suppress(*SPARK_ERRORS):  # which must not hide the error that ended the job
                remote.bundle.release(relation)

    def close(self) -> None:
        """Drop the relations. Spark and this engine go on, for models that are in its tables."""
        for relation in [*self._remote, *self._relations]:
            self.drop(relation)

    def submit(self, step: str, script: Sequence[str]) -> list[Row]:
        pairs = (line.removeprefix("SET ").split("=", 1) for line in script if line[:4] == "SET ")
        settings = {_SETTING_ALIASES.get(key, key): value for key, value in pairs}
        with step_on(self.context, step) as tag, session.changed(self.spark, settings):
            return [to_its_end(self.spark, tag, line) for line in script if line[:4] != "SET "][-1]

    def read(self, step: str, query: str, kind: str) -> str:
        with step_on(self.context, step):
            frame = self.spark.sql(query)
            return self.keep_frame(frame, frame.columns, kind)[0]

    @contextmanager
    def view(self, relation: str) -> Iterator[Name]:
        name = self.work_name("view")
        with step_on(self.context, "store"):
            remote = self.remote(relation)
            assert remote.schema
            numbered = [field.with_name(f"c{i}") for i, field in enumerate(remote.schema)]
            types = from_arrow_schema(numbered, prefer_timestamp_ntz=True)
            # Where records are not in place, their pieces may be in different partitions.
            cells = (
                remote.bundle.cells if remote.in_place else bundles.by_key([remote], remote.keys)
            )
            frame, schema = rdds.to_frame(self.spark, cells), to_arrow_schema(types, timezone="UTC")
            load = functools.partial(tasks.load_batches, relation, schema)
            frame.mapInArrow(load, types).toDF(*remote.schema.names).createTempView(name)
        try:
            yield Name((name,))
        finally:
            with suppress(*SPARK_ERRORS):
                self.spark.catalog.dropTempView(name)

    def find_table(self, table: Name) -> tuple[Name, bool] | None:
        with step_on(self.context, "catalog"):
            if not self.spark.catalog.tableExists(quote(table, self.dialect)):
                return None
            found = self.spark.catalog.getTable(quote(table, self.dialect))
        parts = filter(None, [found.catalog, *(found.namespace or ()), found.name])
        return Name(tuple(map(str.lower, parts))), found.isTemporary or found.tableType == "VIEW"

    def has_database(self, database: Name) -> bool:
        with step_on(self.context, "catalog"):
            return self.spark.catalog.databaseExists(quote(database, self.dialect))

    def routes(self, shards: int) -> list[int]:
        return [route for (route,) in do(self, "routes", shards=shards, candidates=40 * shards)]

    def remote(self, relation: str) -> Remote:
        if relation not in self._remote:
            records = super().collect(relation)
            self._remote[relation] = bundles.upload(self.context, relation, records, self.slots)
        return self._remote[relation]

    def keep_frame(self, frame: DataFrame, names: list[str], kind: str) -> tuple[str, list[Record]]:
        """Compute a frame once. Returns its table records, and a report on each partition."""
        numbered = frame.toDF(*(f"c{i}" for i in range(len(names))))

        def cells(job: tasks.Job) -> RDD[Any]:
            store = functools.partial(tasks.store_batches, job, kind, names)
            return rdds.from_frame(numbered.mapInArrow(store, "value binary"))

        with session.changed(frame.sparkSession, _UNMEASURED_BATCHES):
            made, _ = bundles.run_job(self.context, "read", cells, next(self._serials), 0, False)
        outputs = self._adopt(made)
        reports = list(self.collect(outputs["report"])) if outputs else []
        self.drop(outputs.get("report", ""))
        return outputs.get(kind, ""), reports

    def derive(self, kind: str, keys: int, cells: Callable[[str], RDD[Any]]) -> str:
        """Name a relation that is made only as it is read. `cells` is given the name."""
        name = f"{kind}_{next(self._serials)}"
        self._remote[name] = Remote(name, Bundle(cells(name)), math.inf, keys)
        return name

    def _adopt(self, made: Made) -> dict[str, str]:
        for name, (remote, cells) in made.items():
            self._remote[name] = remote
            if cells is not None:
                self.put(tasks.records_of(cells), name)
        return {tasks.kind_of(name): name for name in made}

    def _size(self, relation: str) -> float:
        if relation in self._remote:
            return self._remote[relation].size
        groups = self._relations[relation][1].values()
        if not all(isinstance(group, list) for group in groups):
            return math.inf
        values = (v for group in groups for record in group for v in record.payload.values())
        return sum(getattr(value, "nbytes", 8) for value in values)

    def _plan_for_executors(self, worker_memory: str | None) -> None:
        self.slots = self.context.defaultParallelism
        if worker_memory:
            cores = int(self.context.getConf().get("spark.executor.cores", "1"))
            unit = "m" if worker_memory.isdecimal() else ""
            self.task_memory = machine.parse_size(worker_memory + unit) // cores
        elif str(self.context.master).startswith("local"):
            self.task_memory = self.store.budget // self.slots
        else:
            self.task_memory = _TASK_BYTES
