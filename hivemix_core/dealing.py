"""Which rows are sampled, and which shard each row goes to. Every engine chooses the same ones."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hivemix_core.records import Record

Rows = NDArray[np.int64]

_SAMPLE_ROWS, _SAMPLE_BYTES = 50_000, 32 << 20
_RUNS_PER_SHARD = 256  # so that shards are alike even when the input is sorted


def sample_ids(rows: int, row_bytes: int, seed: int) -> Rows:
    size = min(rows, _SAMPLE_ROWS, _SAMPLE_BYTES // row_bytes + 100)
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))


def hands(rows: int, shards: int, seed: int | None, longest: int) -> list[tuple[Rows, Rows]]:
    """For each shard, where its runs of rows start and stop. With no seed they are in order."""
    if seed is None or shards == 1:
        bounds = np.arange(shards + 1) * rows // shards
        starts = [np.arange(a, b, longest) for a, b in itertools.pairwise(bounds)]
        run, ends = longest, bounds[1:]
    else:
        # Short runs keep reading sequential. They are dealt like cards, a round at a time.
        run = int(np.clip(rows // (shards * _RUNS_PER_SHARD), 1, longest))
        rounds = np.arange(-(-rows // (run * shards)) * shards).reshape(-1, shards)
        dealt = run * np.random.default_rng(seed).permuted(rounds, axis=1).T
        starts = [hand[hand < rows] for hand in dealt]
        ends = np.full(shards, rows)
    return [(some, np.minimum(some + run, end)) for some, end in zip(starts, ends, strict=True)]


def pick(batches: Iterable[tuple[int, pa.Table]], ids: Rows) -> Iterator[Record]:
    """The rows `ids`, from batches that each come with the id of their first row."""
    for first, table in batches:
        inside = ids[slice(*np.searchsorted(ids, [first, first + len(table)]))]
        if len(inside):
            yield Record(0, "rows", first, {"table": table.take(inside - first), "ids": inside})


def deal(
    batches: Iterable[tuple[int, pa.Table]], dealt: list[tuple[Rows, Rows]]
) -> Iterator[Record]:
    """Split such batches among the shards that hold the hands `dealt`."""
    starts = np.concatenate([starts for starts, _ in dealt])
    order = np.argsort(starts)
    holders = np.repeat(np.arange(len(dealt)), [len(starts) for starts, _ in dealt])[order]
    starts = starts[order]
    for first, table in batches:
        ids = np.arange(first, first + len(table))
        shards = holders[np.searchsorted(starts, ids, side="right") - 1]
        for shard in np.unique(shards).tolist():
            mine = shards == shard
            yield Record(shard, "rows", first, {"table": table.filter(mine), "ids": ids[mine]})
