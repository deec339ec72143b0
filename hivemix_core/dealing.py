"""Which rows are sampled, and which shard each row goes to. Every engine chooses the same ones."""

import itertools

import numpy as np
from numpy.typing import NDArray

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
