"""Input that a cluster has read and keeps: records of kind `stored`, each an Arrow `table`.

A record's key is the task that read it, and its part is its first row's place in that task. Rows
get their numbers only afterwards, from what the tasks report.
"""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core import dealing
from hivemix_core.features.cells import Cells
from hivemix_core.formats.source import Needs
from hivemix_core.records import Record, report

_BATCH_BYTES = 4 << 20
_LONGEST_RUN = 1 << 15


def stored(
    task: int, batches: Iterable[pa.RecordBatch], kind: str = "stored", **facts: Any
) -> Iterator[Record]:
    """A task's rows in records of a few megabytes, and last its report."""
    rows = size = 0
    for some in _of_a_good_size(batches):
        table = pa.Table.from_batches(some).combine_chunks()
        if not rows:
            facts["types"] = dict(
                zip(table.column_names, map(str, table.schema.types), strict=True)
            )
            facts["first_rows"] = zlib.crc32("".join(map(str, table.slice(0, 9).columns)).encode())
        yield Record(task, kind, rows, {"table": table})
        rows, size = rows + len(table), size + table.nbytes
    yield report(task, rows=rows, bytes=size, **facts)


def rework(
    records: Iterable[Record],
    *,
    firsts: list[tuple[int, int]],
    columns: list[str],
    as_text: list[str],
    sample: list[int] | None = None,
    deal: list[Any] | None = None,
) -> Iterator[Record]:
    """Records of kind `rows`, by the arguments of `dealing.sample_ids` or of `dealing.hands`.

    `firsts` pairs each task with its first row's number. `as_text` are columns whose type differs
    from task to task.
    """
    first_of = dict(firsts)
    batches = (
        (first_of[r.key] + r.part, _with_columns(r.payload["table"], columns, as_text))
        for r in records
    )
    if sample:
        return _picked(batches, dealing.sample_ids(*sample))
    assert deal
    rows, shards, seed = deal
    return _dealt(batches, dealing.hands(rows, shards, seed, _LONGEST_RUN))


def _with_columns(table: pa.Table, columns: list[str], as_text: list[str]) -> pa.Table:
    if table.column_names != columns:
        places = Needs(columns).choose(table.column_names, "one of the files")
        table = table.select([places[name] for name in columns]).rename_columns(columns)
    for name in set(as_text) & set(columns):
        table = table.set_column(columns.index(name), name, Cells(table, name).text())
    return table


def _picked(batches: Iterable[tuple[int, pa.Table]], ids: dealing.Rows) -> Iterator[Record]:
    for first, table in batches:
        inside = ids[slice(*np.searchsorted(ids, [first, first + table.num_rows]))]
        if len(inside):
            yield Record(0, "rows", first, {"table": table.take(inside - first), "ids": inside})


def _dealt(
    batches: Iterable[tuple[int, pa.Table]], hands: list[tuple[dealing.Rows, dealing.Rows]]
) -> Iterator[Record]:
    starts = np.concatenate([starts for starts, _ in hands])
    order = np.argsort(starts)
    holders = np.repeat(np.arange(len(hands)), [len(starts) for starts, _ in hands])[order]
    starts = starts[order]
    for first, table in batches:
        ids = np.arange(first, first + table.num_rows)
        shards = holders[np.searchsorted(starts, ids, side="right") - 1]
        for shard in np.unique(shards).tolist():
            mine = shards == shard
            yield Record(shard, "rows", first, {"table": table.filter(mine), "ids": ids[mine]})


def _of_a_good_size(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    """Python's share of the work on a batch grows with its columns, so wide ones are longer."""
    done = 0

    def pieces(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        step = max(len(batch) * (_BATCH_BYTES // 4) // (batch.nbytes + 1), 1)
        return (batch.slice(start, step) for start in range(0, len(batch), step))

    def number(batch: pa.RecordBatch) -> int:
        nonlocal done
        done += batch.nbytes
        # In base64 the largest stays under the 16 MB that Thrift can fetch.
        return done // (_BATCH_BYTES * (1 if batch.num_columns < 16 else 2))

    small = itertools.chain.from_iterable(map(pieces, batches))
    return (list(some) for _, some in itertools.groupby(small, number))
