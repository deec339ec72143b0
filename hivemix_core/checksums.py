"""Checksums of what a stage makes, by which a checkpoint knows its data again."""

import functools
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core.intrinsics import fold_product
from hivemix_core.jit import Keys, kernel
from hivemix_core.records import Inputs, Record, report
from hivemix_core.stages import Stage

_LEARNED = ("updates",)  # their last bits depend on the CPU, and they follow from the rest


def checksummed(stage: Stage) -> Stage:
    """With the parameter `checksum`, the stage's report has one of its other records."""

    @functools.wraps(stage)
    def summing(key: int, inputs: Inputs, checksum: bool = False, **given: Any) -> Iterator[Record]:
        total, facts = 0, {}
        for record in stage(key, inputs, **given):
            if record.kind == "report":
                facts = record.payload
                continue
            for value in (
                record.payload.values() if checksum and record.kind not in _LEARNED else ()
            ):
                total = _extended(total, value)
            yield record
            del record  # or a large array would outlive its use
        yield report(key, **facts, **({"checksum": total} if checksum else {}))

    return summing


def _extended(total: int, value: Any) -> int:
    """Feature names are left out, since their keys stand for them."""
    if isinstance(value, pa.Table):
        buffers = (b for column in value.columns for part in column.chunks for b in part.buffers())
        return functools.reduce(
            _extended, (np.frombuffer(b, np.uint8) for b in buffers if b), total
        )
    if not isinstance(value, np.ndarray):
        return total
    data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    whole = len(data) & ~7
    words = _sum_of_products(data[:whole].view(np.uint64))
    return zlib.crc32(words.to_bytes(8, "little") + data[whole:].tobytes(), total)


@kernel
def _sum_of_products(words: Keys) -> int:
    """It keeps pace with memory, which CRC-32 does not."""
    total, place = uint64(0), uint64(0)
    for word in words:
        place += uint64(0x9E3779B97F4A7C15)
        total += fold_product(word ^ place, uint64(0xE7037ED1A0B428DB))
    return total
