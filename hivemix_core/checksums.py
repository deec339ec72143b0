"""Checksums of what a stage makes, by which a checkpoint knows its data again."""

import functools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import uint64

from hivemix_core.features.keys import keys_of
from hivemix_core.intrinsics import fold_product
from hivemix_core.jit import Array, Keys, kernel
from hivemix_core.records import Inputs, Payload, Record, report
from hivemix_core.stages import Stage

_LEARNED = ("updates",)  # their last bits depend on the CPU, and they follow from the rest


def checksummed(stage: Stage) -> Stage:
    """With the parameter `checksum`, the stage's report has one of its other records' arrays."""

    @functools.wraps(stage)
    def summing(key: int, inputs: Inputs, checksum: bool = False, **given: Any) -> Iterator[Record]:
        total, facts = 0, {}
        for record in stage(key, inputs, **given):
            if record.kind == "report":
                facts = record.payload
                continue
            if checksum and record.kind not in _LEARNED:
                total = checksum_of(_arrays_in(record.payload), total)
            yield record
            del record  # or a large array would outlive its use
        yield report(key, **facts, **({"checksum": total} if checksum else {}))

    return summing


def checksum_of(arrays: Iterable[Array], total: int = 0) -> int:
    for array in arrays:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        whole = len(data) & ~7
        words = _sum_of_products(data[:whole].view(np.uint64))
        total = zlib.crc32(words.to_bytes(8, "little") + data[whole:].tobytes(), total)
    return total


def _arrays_in(payload: Payload) -> Iterator[Array]:
    """Names count by their keys."""
    yield from (value for value in payload.values() if isinstance(value, np.ndarray))
    if "names" in payload and "keys" not in payload:
        yield keys_of(payload["names"])


@kernel
def _sum_of_products(words: Keys) -> int:
    """It keeps pace with memory, which CRC-32 does not."""
    total, place = uint64(0), uint64(0)
    for word in words:
        place += uint64(0x9E3779B97F4A7C15)
        total += fold_product(word ^ place, uint64(0xE7037ED1A0B428DB))
    return total
