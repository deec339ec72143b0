"""Running stages in Spark's Python workers, and HiveQL in Spark SQL."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from hivemix_core.errors import HivemixError
from hivemix_core.formats.source import Needs, Source
from hivemix_core.model_file import SCHEMA
from hivemix_core.records import Record
from orchestrator.engines.base import Dataset
from orchestrator.engines.local import machine
from orchestrator.engines.remote.engine import RemoteEngine
from orchestrator.engines.remote.settings import Settings, whole_number
from orchestrator.engines.spark import bundles, rdds, session, tasks
from orchestrator.engines.spark.bundles import Bundle, Made, Remote
from orchestrator.engines.spark.dataset import frame_of, read_frame
from orchestrator.engines.spark.failures import SPARK_ERRORS, step_on, to_its_end
from orchestrator.engines.sql_engine import Row, SqlEngine, split_settings
from orchestrator.progress import Progress
from orchestrator.sql.names import Name
from orchestrator.sql.quoting import quote
from orchestrator.tables import do

CLIENT_LIMIT = "spark.hivemix.clientBytes"
_TASK_BYTES = 1 << 30  # on a cluster that does not say what a Python worker may use
# With any other limit, Spark measures the whole Arrow batch after each row that it adds.
_UNMEASURED_BATCHES = {"spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1)}


class SparkEngine(RemoteEngine, SqlEngine):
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
        ours = Settings.of(conf or {}, ["python", "environment", "clientBytes"])
        conf = ours.others | session.workers_python(ours.python, ours.environment)
        limit = conf.pop(CLIENT_LIMIT, None)
        self.context = session.running_context(conf) or session.start_context(
            conf, self.slots, 2 * self.store.budget
        )
        settings = self.context.getConf()
        limit = limit or settings.get(CLIENT_LIMIT, str(ours.client_bytes))
        self.client_bytes = whole_number(CLIENT_LIMIT, limit, 0)
        self.python = [self.context.pythonExec]
        self._plan_for_executors(settings.get("spark.executor.pyspark.memory"))

    @classmethod
    def named(
        cls, given: Any, threads: int | None, memory: int | str | None, conf: dict[str, str]
    ) -> Self:
        if not isinstance(given, str):
            return cls(threads, memory, conf, given)
        return cls(threads, memory, ({"spark.master": given} if "://" in given else {}) | conf)

    @functools.cached_property
    def spark(self) -> SparkSession:
        """Only tables need one, and it takes seconds to start."""
        return SparkSession.builder.getOrCreate()

    def open(self, source: Source, needs: Needs, progress: Progress) -> Dataset:
        with step_on(self.context, "read"):
            if found := frame_of(self, source):
                dataset = read_frame(self, *found, needs)
                progress.advance(dataset.rows)
                return dataset
        return super().open(source, needs, progress)

    def reach(self) -> str:
        return f"Spark {self.context.version} at {self.context.master}"

    def reworked(self, stored: str, plan: dict[str, Any], keys: int, size: float) -> str:
        name = f"rows_{next(self._serials)}"
        rework = functools.partial(tasks.rework_rows, stored, plan, name)
        cells = self._remote[stored].bundle.cells.mapPartitions(rework)
        self._remote[name] = Remote(name, Bundle(cells), size, keys, derived=True)
        return name

    def _run_job(
        self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]
    ) -> dict[str, str]:
        with step_on(self.context, stage):
            remotes, serial = [self.remote(name) for name in inputs], next(self._serials)
            small = self.client_bytes / 4
            made = bundles.run_stage(self.context, stage, parameters, remotes, serial, small)
        return self._adopt(made)

    def _download(self, relation: str) -> Iterator[Record]:
        with step_on(self.context, "fetch"):
            yield from bundles.download(self._remote[relation])

    def _release(self, remote: Remote) -> None:
        with suppress(*SPARK_ERRORS):
            remote.bundle.release(remote.name)

    def submit(self, step: str, script: Sequence[str]) -> list[Row]:
        settings, statements = split_settings(script, self.dialect)
        with step_on(self.context, step) as tag, session.changed(self.spark, settings):
            return [to_its_end(self.spark, tag, line) for line in statements][-1]

    def read_weights(self, step: str, query: str, schema: pa.Schema = SCHEMA) -> str:
        with step_on(self.context, step):
            frame = self.spark.sql(query).select(*schema.names)
            places = {name: place for place, name in enumerate(schema.names)}
            return self.keep_frame(frame, places, "model")[0]

    def create_table(self, table: Name, relation: str, properties: dict[str, str]) -> None:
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
            do(self, "store", table=table, source=Name((name,)), properties=properties)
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

    def remove_folder(self, table: Name) -> None:
        """Spark will not claim a folder that holds a killed task's scraps."""
        with step_on(self.context, "drop"):
            rdds.remove_table_folder(self.spark, quote(Name(table.parts[-2:]), self.dialect))

    def remote(self, relation: str) -> Remote:
        if relation not in self._remote:
            records = self.collect(relation)
            self._remote[relation] = bundles.upload(self.context, relation, records, self.slots)
        return self._remote[relation]

    def keep_frame(
        self, frame: DataFrame, columns: dict[str, int], kind: str
    ) -> tuple[str, list[Record]]:
        """Compute some columns once. Returns their table records, and each partition's report."""
        numbered = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
        wanted = numbered.select(*(f"c{place}" for place in columns.values()))

        def cells(job: tasks.Job) -> RDD[Any]:
            store = functools.partial(tasks.store_batches, job, kind, list(columns))
            return rdds.from_frame(wanted.mapInArrow(store, "value binary"))

        with session.changed(frame.sparkSession, _UNMEASURED_BATCHES):
            made, _ = bundles.run_job(self.context, "read", cells, next(self._serials), 0, False)
        outputs = self._adopt(made)
        return outputs.get(kind, ""), self.take_reports(outputs)

    def _adopt(self, made: Made) -> dict[str, str]:
        for name, (remote, cells) in made.items():
            self._remote[name] = remote
            if cells is not None:
                self.put(tasks.records_of(cells), name)
        return {tasks.kind_of(name): name for name in made}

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
