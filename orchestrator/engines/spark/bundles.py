"""Relations on the executors: running a stage on them, and moving them to and from the client.

A job's output is one cached RDD of cells, a *bundle*, that holds a relation for each kind. Task `k`
runs key `k`, so what it emits under its own key is already in place for the next stage. Spark
zips RDDs that have the same partitioner when it unites them, and only the rest is shuffled.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark import RDD, SparkContext

from hivemix_core.records import Record
from orchestrator.checks import check_count
from orchestrator.engines.spark import rdds, tasks
from orchestrator.engines.spark.tasks import Cell, Job, Summary

_UPLOAD_BYTES = 16 << 20  # to a task; Spark refuses a message of 128 MB


@dataclass(eq=False)
class Bundle:
    cells: RDD[Any]
    tasks: int = 0  # if it is partitioned by key
    cached: list[RDD[Any]] = field(default_factory=list)
    relations: set[str] = field(default_factory=set)  # that have not been dropped

    def release(self, relation: str) -> None:
        self.relations.discard(relation)
        while self.cached and not self.relations:
            self.cached.pop().unpersist()


@dataclass(frozen=True)
class Remote:
    """A relation in a bundle."""

    name: str
    bundle: Bundle
    size: float  # bytes
    keys: int  # one more than the largest
    in_place: bool = False  # whether partition k holds just the records of key k
    schema: pa.Schema | None = None
    derived: bool = False  # whether its records are made only as they are read

    def __post_init__(self) -> None:
        self.bundle.relations.add(self.name)


Made = dict[str, tuple[Remote, list[Cell] | None]]
"""A job's relations by name, with the cells of those that were small enough to come back."""


def run_stage(
    context: SparkContext,
    stage: str,
    parameters: dict[str, Any],
    inputs: list[Remote],
    serial: int,
    small: float,
) -> Made:
    count, names = max(remote.keys for remote in inputs), [remote.name for remote in inputs]
    staying = [remote for remote in inputs if remote.in_place and remote.bundle.tasks == count]
    moving = [remote for remote in inputs if remote not in staying]
    parents = _cells_of(staying)
    if moving:
        parents.append(shuffled := by_key(moving, count))

    def cells(job: Job) -> RDD[Cell]:
        run = functools.partial(tasks.run_stage, job, stage, parameters, names)
        return rdds.united(parents).mapPartitionsWithIndex(run, preservesPartitioning=True)

    made, summaries = run_job(context, stage, cells, serial, small / count, partitioned=True)
    for remote in inputs:
        if not remote.derived:
            read = sum(summary.read[remote.name] for summary in summaries)
            check_count(stage, f"bytes of {tasks.kind_of(remote.name)}", read, int(remote.size))
    if moving:
        shuffled.cleanShuffleDependencies()  # or each epoch's files would wait for the JVM's GC
    return made


def by_key(relations: list[Remote], count: int) -> RDD[Any]:
    keyed = functools.partial(tasks.keyed, [remote.name for remote in relations])
    return rdds.united(_cells_of(relations)).mapPartitions(keyed).partitionBy(count, int)


def run_job(
    context: SparkContext,
    step: str,
    cells: Callable[[Job], RDD[Any]],
    serial: int,
    small: float,
    partitioned: bool,
) -> tuple[Made, list[Summary]]:
    accumulator: Any = context.accumulator({}, tasks.LatestSummaries())  # type: ignore[arg-type]
    rdd = rdds.kept(cells(Job(serial, small, accumulator)))
    summaries, accumulator.value = accumulator.value, {}  # PySpark never forgets an accumulator
    count = rdd.getNumPartitions()
    if partitioned:
        check_count(step, "tasks", len(summaries), count)
    bundle, made = Bundle(rdd, count if partitioned else 0, [rdd]), {}
    for name in {name for summary in summaries.values() for name in summary.made}:
        shares = {task: s.made[name] for task, s in summaries.items() if name in s.made}
        size = sum(share.size for share in shares.values())
        keys = max(max(share.keys) for share in shares.values()) + 1
        in_place = all(share.keys == {task} for task, share in shares.items())
        remote = Remote(name, bundle, size, keys, in_place, next(iter(shares.values())).schema)
        returned = [share.cells for share in shares.values()]
        whole = None not in returned
        made[name] = remote, [cell for some in returned for cell in some] if whole else None
    return made, list(summaries.values())


def upload(context: SparkContext, name: str, records: Iterable[Record], slots: int) -> Remote:
    """In waves, so that neither the client nor Spark's driver holds more than one."""
    waves: list[RDD[Cell]] = []
    cells: list[Cell] = []
    size, keys, schema, slices = 0, 0, None, min(slots, 8)
    for record in records:
        keys = max(keys, record.key + 1)
        schema = getattr(record.payload.get("table"), "schema", None)
        for cell in tasks.cells_of(record, name):
            cells.append(cell)
            size += len(cell[-1])
            if size > (len(waves) + 1) * slices * _UPLOAD_BYTES:
                # The driver would keep the cells for as long as it keeps their first RDD.
                waves.append(rdds.kept(context.parallelize(cells, slices).coalesce(slices)))
                cells = []
    last = context.parallelize(cells, min(len(cells), size // _UPLOAD_BYTES, slices - 1) + 1)
    return Remote(
        name, Bundle(rdds.united([*waves, last]), cached=waves), size, keys, schema=schema
    )


def download(remote: Remote) -> Iterator[Record]:
    """In order of key, then part. Where records are in place, a partition at a time."""
    cells = remote.bundle.cells.mapPartitions(functools.partial(tasks.only_of, [remote.name]))
    size = 0
    for some in cells.glom().toLocalIterator() if remote.in_place else [cells.collect()]:
        size += sum(len(cell[-1]) for cell in some)
        yield from tasks.in_order(tasks.records_of(some))
    if not remote.derived:
        check_count("fetch", f"bytes of {tasks.kind_of(remote.name)}", size, int(remote.size))


def _cells_of(relations: list[Remote]) -> list[RDD[Any]]:
    return [bundle.cells for bundle in dict.fromkeys(remote.bundle for remote in relations)]
