"""What runs in Spark's Python workers. One is reused only if its function drains its input."""

import itertools
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hivemix_core import __version__, wire
from hivemix_core.errors import HivemixError
from hivemix_core.records import Record
from hivemix_core.stages import find_stage
from hivemix_core.stored_rows import rework, stored
from hivemix_core.worker import check_version, work

_PIECE_BYTES = 1 << 20  # larger ones cost fresh memory in Python and in the JVM
_FOR_THE_CLIENT = ("report", "error")

Cell = tuple[int, str, int, int, int, bytes]
"""A piece of a record: its key, relation and part, then the piece's start, the whole size and the
bytes. A relation's name is its kind and a serial number."""


@dataclass
class Share:
    """One task's part of a relation."""

    size: int = 0
    keys: set[int] = field(default_factory=set)
    schema: pa.Schema | None = None  # of table records
    cells: list[Cell] | None = field(default_factory=list)  # while it is small


class Summary(NamedTuple):
    read: dict[str, int]  # bytes, by relation
    made: dict[str, Share]


@dataclass
class Job:
    """Names a job's output, and has each task tell the client what it read and made."""

    serial: int
    small: float  # bytes of one relation that a task may send along with its summary
    summaries: Any  # an accumulator
    version: str = field(default_factory=lambda: __version__)

    def emit(self, task: int, records: Iterable[Record], read: dict[str, int]) -> Iterator[Cell]:
        check_version(self.version)
        made: dict[str, Share] = {}
        for record in records:
            share = made.setdefault(name := f"{record.kind}_{self.serial}", Share())
            share.keys.add(record.key)
            share.schema = getattr(record.payload.get("table"), "schema", None)
            for cell in cells_of(record, name):
                share.size += len(cell[-1])
                if share.size > self.small and record.kind not in _FOR_THE_CLIENT:
                    share.cells = None
                if share.cells is not None:
                    share.cells.append(cell)
                yield cell
        self.summaries.add({task: Summary(read, made)})


class LatestSummaries:
    """How summaries accumulate: by task, so that one that runs twice counts once."""

    def zero(self, value: dict[int, Summary]) -> dict[int, Summary]:
        return {}

    def addInPlace(self, old: dict[int, Summary], new: dict[int, Summary]) -> dict[int, Summary]:
        old.update(new)
        return old


def kind_of(relation: str) -> str:
    return relation.rpartition("_")[0]


def cells_of(record: Record, relation: str) -> Iterator[Cell]:
    body = wire.payload_bytes(record.payload)
    for start in range(0, len(body), _PIECE_BYTES):
        piece = body[start : start + _PIECE_BYTES].to_pybytes()
        yield record.key, relation, record.part, start, len(body), piece


def records_of(cells: Iterable[Cell]) -> Iterator[Record]:
    """Each record as soon as it is whole. Its pieces may come in any order."""
    begun: dict[tuple[int, str, int], tuple[pa.Buffer, set[int]]] = {}
    for key, relation, part, start, size, data in cells:
        if (key, relation, part) not in begun:
            begun[key, relation, part] = pa.allocate_buffer(size), set(range(0, size, _PIECE_BYTES))
        body, missing = begun[key, relation, part]
        np.frombuffer(body, np.uint8)[start : start + len(data)] = np.frombuffer(data, np.uint8)
        missing.discard(start)
        if not missing:
            del begun[key, relation, part]
            yield Record(key, kind_of(relation), part, wire.read_payload(body))
    if begun:
        raise HivemixError(f"a {kind_of(min(begun)[1])} record lost a piece between two stages.")


def in_order(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=lambda record: (record.key, record.kind, record.part))


def only_of(relations: list[str], items: Iterable[Any]) -> Iterator[Cell]:
    """`items` are cells that stayed in place, or `keyed` ones from a shuffle."""
    cells = (item[1] if len(item) == 2 else item for item in items)
    return (cell for cell in cells if cell[1] in relations)


def keyed(relations: list[str], cells: Iterable[Cell]) -> Iterator[tuple[int, Cell]]:
    return ((cell[0], cell) for cell in only_of(relations, cells))


def warm_up(items: Iterable[object]) -> None:
    """Import what stages need. pyarrow imports pandas when it makes its first array."""
    find_stage("pack")
    pa.array(list(items))


def run_stage(
    job: Job,
    stage: str,
    parameters: dict[str, Any],
    relations: list[str],
    task: int,
    items: Iterable[Any],
) -> Iterator[Cell]:
    read = dict.fromkeys(relations, 0)

    def counted() -> Iterator[Cell]:
        for cell in only_of(relations, items):
            read[cell[1]] += len(cell[-1])
            yield cell

    return job.emit(task, work(stage, parameters, in_order(records_of(counted()))), read)


def store_batches(
    job: Job, kind: str, names: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """A partition of a DataFrame as table records, each with the place of its first row there.

    Each row of the result is a pickled list of cells, which is how PySpark's RDDs hold them.
    """
    from pyspark import TaskContext

    context = TaskContext.get()
    assert context
    task = context.partitionId()
    records = stored(task, (batch.rename_columns(names) for batch in batches), kind)
    for cell in job.emit(task, records, {}):
        yield pa.record_batch({"value": [pickle.dumps([cell])]})


def rework_rows(
    relation: str, plan: dict[str, Any], result: str, cells: Iterable[Cell]
) -> Iterator[Cell]:
    records = rework(records_of(only_of([relation], cells)), **plan)
    return (cell for record in records for cell in cells_of(record, result))


def load_batches(
    relation: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """The inverse of `store_batches`."""
    lists = (pickle.loads(row.as_buffer()) for batch in batches for row in batch[0])
    for record in records_of(only_of([relation], itertools.chain.from_iterable(lists))):
        yield from record.payload["table"].rename_columns(schema.names).cast(schema).to_batches()
