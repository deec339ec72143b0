"""One row's margins. A call of a kernel costs more than a row's work, so each row makes one."""

import inspect
import itertools
import math
import operator
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import uint64

from hivemix_core.features.block import Block
from hivemix_core.features.keys import find_keys, hash_names
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.sparse_text import DONE, parse_libsvm, parse_vw
from hivemix_core.intrinsics import SLACK, byte_at
from hivemix_core.jit import (
    Array,
    Bytes,
    Doubles,
    Keys,
    OutBytes,
    OutDoubles,
    OutFloats,
    OutIds,
    OutKeys,
    OutOffsets,
    helper,
    kernel,
)
from hivemix_core.serving.indexed import IndexedWeights
from hivemix_core.serving.plain_cells import Features, cell_reader, features_of, terms_of

_hash_names, _find_keys, _parse_vw, _parse_libsvm = (
    helper(inspect.unwrap(each)) for each in (hash_names, find_keys, parse_vw, parse_libsvm)
)
_ROOM = 1 << 18  # bytes of a row's text; a batch deals as quickly with a longer one
_NAMES, _VW, _LIBSVM = range(3)  # what the text holds; names have a NUL after each


class _Scratch(threading.local):
    """Each thread has its own. Pages cost nothing until written."""

    def __init__(self) -> None:
        text, names = (np.empty(size + SLACK, np.uint8) for size in (_ROOM, 4 * _ROOM))
        ends, values = np.empty(_ROOM + 8, np.int64), np.empty(_ROOM, np.float32)
        keys, ids = np.empty(_ROOM, np.uint64), np.empty(_ROOM, np.uint32)
        self.arrays = text, names, ends, values, keys, ids, np.empty(1)
        self.writable = text.data, values.view(np.uint8).data


_SCRATCH = _Scratch()


class RowScorer:
    """Its methods give the margin, or one for each label; or None to leave the row to a batch."""

    def __init__(self, weights: IndexedWeights, recipe: Recipe) -> None:
        self._weights, index = weights, weights.index
        self._table = index.slots, index.bits, index.size, weights.weights
        self._readers = [cell_reader(column, recipe.hashing) for column in recipe.columns]
        places = {column.name: place for place, column in enumerate(recipe.columns)}
        self._is_array = [column.reading == "array" for column in recipe.columns]
        self._crosses = [[places[name] for name in cross] for cross in recipe.crosses if places]
        self._namespaces = [] if places else recipe.crosses

    def of_cells(self, cells: Sequence[Any]) -> Any:
        """There is one for each of the recipe's columns."""
        features = list(map(operator.call, self._readers, cells))
        for cross in self._crosses:
            sides = [terms_of(features[at])[: None if self._is_array[at] else 1] for at in cross]
            if (crossed := _crossed(sides)) is None:
                return None
            features.append(crossed)
        return self._of_features(features)

    def of_line(self, line: str, dialect: str) -> Any:
        count, margin = self._look_up(line.encode(), _VW if dialect == "vw" else _LIBSVM)
        if count < 0 or not self._namespaces:
            return self._margins(count, margin)
        _, written, ends, values, *_ = _SCRATCH.arrays
        text, spans = (
            written[: ends[count]].tobytes(),
            itertools.pairwise(ends[: count + 1].tolist()),
        )
        features = [features_of([text[a:b].decode() for a, b in spans], values[:count].tolist())]
        terms = terms_of(features[0])
        for cross in self._namespaces:
            sides = [[t for t in terms if t[0].startswith(f"{space}^")] for space in cross]
            if (crossed := _crossed(sides)) is None:
                return None
            features.append(crossed)
        return self._of_features(features)

    def _of_features(self, features: list[Features]) -> Any:
        names, amounts = zip(*features or [features_of([])], strict=True)
        count, margin = self._look_up("".join(names).encode(), _NAMES, values := b"".join(amounts))
        # They differ if a name holds a NUL.
        return self._margins(count, margin) if 4 * count == len(values) else None

    def _look_up(self, text: bytes, form: int, values: bytes = b"") -> tuple[int, float]:
        if (size := len(text)) >= _ROOM:
            return -1, 0.0
        for_text, for_values = _SCRATCH.writable
        for_text[:size], for_values[: len(values)] = text, values
        return _look_up(form, size, *_SCRATCH.arrays, *self._table)

    def _margins(self, count: int, margin: float) -> Any:
        if count < 0 or self._weights.is_linear:
            return None if count < 0 else margin
        *_, values, _, ids, _ = _SCRATCH.arrays
        return self._weights.margins(Block(np.array([0, count]), ids[:count], values[:count]))[0]


def _crossed(sides: list[list[tuple[str, float]]]) -> Features | None:
    if math.prod(len(side) or 1 for side in sides) > _ROOM:
        return None
    terms = sides[0]
    for side in sides[1:]:
        terms = [(f"{a}&{b}", x * y) for a, x in terms for b, y in side]
    return features_of([name for name, _ in terms], [value for _, value in terms])


@helper
def _split(text: Array, size: int, ends: Array, names: Array) -> int:
    count = 0
    for at in range(size):
        names[uint64(at - count)] = byte_at(text, at)
        ends[uint64(count + 1)] = at - count
        count += byte_at(text, at) == 0
    return count


@helper
def _add_up_repeats(count: int, absent: int, ids: Array, values: Array, recent: Array) -> None:
    """Into a feature's first term, as a block has them. `recent` becomes a table of places."""
    last = 15
    while last < min(4 * count, len(recent) - 1):
        last += last + 1
    recent[: last + 1] = 0
    for j in range(count):
        slot = ids[j] * 0x9E3779B1 >> 12 & last
        while recent[slot] and ids[recent[slot] - uint64(1)] != ids[j]:
            slot = slot + 1 & last
        if recent[slot]:
            values[recent[slot] - uint64(1)] += values[j]
            ids[j], values[j] = absent, 0
        else:
            recent[slot] = j + 1


@kernel
def _look_up(
    form: int,
    size: int,
    text: Bytes,
    names: OutBytes,
    ends: OutOffsets,
    values: OutFloats,
    keys: OutKeys,
    ids: OutIds,
    importance: OutDoubles,
    slots: Keys,
    bits: int,
    absent: int,
    weights: Doubles,
) -> tuple[int, float]:
    """The number of terms, or -1 for text that cannot be read; and their margin under `weights`."""
    line, label_ends, starts = ends[-6:-4], ends[-4:-2], ends[-2:]
    line[0], line[1], label_ends[0], ends[0] = 0, size, 0, 0
    outputs = label_ends, names, importance, starts, ends, names, values  # names replace the label
    if form == _NAMES:
        status, starts[1] = DONE, _split(text, size, ends, names)
    elif form == _VW:
        status = _parse_vw(line, text, *outputs)[0]
    else:
        status = _parse_libsvm(line, text, *outputs)[0]
    if status != DONE:
        return -1, 0.0
    count = starts[1]
    _hash_names(ends, names, keys[:count])
    _find_keys(slots, bits, absent, keys[:count], ids)
    _add_up_repeats(count, absent, ids, values, keys)
    margin = 0.0
    if len(weights):
        margin = weights[0]
        for j in range(count):
            margin += weights[ids[j]] * values[j]
    return count, margin
