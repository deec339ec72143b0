"""Passes over a block for hundreds of models at once.

Their weights sit in *tiles* of `LANES` models. In a tile each feature has one cache line, so a
row's margins add up in registers, and a tile stays in the cache while the rows go by. Margins and
slopes have a row for each row of the block, and a column for each lane of each tile.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core.features.block import Block
from hivemix_core.intrinsics import LANES, load_lanes, plus_multiple, store_lanes
from hivemix_core.jit import Array, Floats, Ids, Offsets, OutReals, Reals, kernel

_MARGINS_AT_ONCE = 1 << 18
_LEAST_ROWS = 512  # for a tile to be worth loading


def zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Arrow's buffers begin with a cache line, and NumPy's need not."""
    array = np.frombuffer(pa.allocate_buffer(int(np.prod(shape)) * dtype.itemsize), dtype)
    array.fill(0)
    return array.reshape(shape)


def tiles_of(weights: Sequence[tuple[Array, Array]], models: slice, offsets: Array) -> Array:
    """Some of the models that the owners have sent, with their `offsets` taken off the bias."""
    features, width = sum(len(places) for places, _ in weights), len(offsets[models])
    tiles = zeros((-(-width // LANES), features * LANES), weights[0][1].dtype)
    for places, matrix in weights:
        _to_tiles(places, matrix[models], tiles)
    tiles[:, :LANES] -= np.pad(offsets[models], (0, -width % LANES)).reshape(-1, LANES)
    return tiles


def margins(block: Block, tiles: Array) -> Array:
    out = np.empty((len(block.starts) - 1, len(tiles) * LANES), tiles.dtype)
    _gather(*block, tiles, out)
    return out


def runs(block: Block, tiles: Array) -> Iterator[tuple[slice, Block]]:
    """The block in runs of rows whose margins stay in the cache."""
    step = max(_MARGINS_AT_ONCE // (len(tiles) * LANES), _LEAST_ROWS)
    for first in range(0, len(block.starts) - 1, step):
        starts = block.starts[first : first + step + 1]
        yield slice(first, first + len(starts) - 1), block._replace(starts=starts)


@kernel
def scatter(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    weights: Floats,
    slopes: Reals,
    square: bool,
    sums: OutReals,
) -> None:
    """Add the slopes of the rows that have a weight, times the values or their squares."""
    for tile in range(len(sums)):
        into = sums[tile]
        for row in range(len(starts) - 1):
            if not weights[row]:
                continue
            amounts = load_lanes(slopes[row], tile * LANES)
            for j in range(uint64(starts[row]), uint64(starts[row + 1])):
                value = values[j] if len(values) else np.float32(1)
                value, at = value * value if square else value, ids[j] * LANES
                store_lanes(into, at, plus_multiple(load_lanes(into, at), value, amounts))


@kernel
def move_sums(places: Ids, sums: OutReals, matrix: OutReals) -> None:
    """Add the sums of the features `places` to each model's row of a matrix, leaving zeros."""
    for first in range(0, len(matrix), LANES):
        tile, some = sums[first // LANES], matrix[first : first + LANES]
        for i in range(len(places)):
            for k in range(uint64(len(some))):
                at = uint64(places[i] * LANES) + k
                some[k, i] += tile[at]
                tile[at] = 0


@kernel
def _to_tiles(places: Ids, matrix: Reals, tiles: OutReals) -> None:
    for first in range(0, len(matrix), LANES):
        tile, some = tiles[first // LANES], matrix[first : first + LANES]
        for i in range(len(places)):
            for k in range(uint64(len(some))):
                tile[uint64(places[i] * LANES) + k] = some[k, i]


@kernel
def _gather(starts: Offsets, ids: Ids, values: Floats, tiles: Reals, out: OutReals) -> None:
    for tile in range(len(tiles)):
        weights = tiles[tile]
        for row in range(len(starts) - 1):
            total = load_lanes(weights, 0)
            for j in range(uint64(starts[row]), uint64(starts[row + 1])):
                value = values[j] if len(values) else np.float32(1)
                total = plus_multiple(total, value, load_lanes(weights, ids[j] * LANES))
            store_lanes(out[row], tile * LANES, total)
