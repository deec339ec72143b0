r"""Hivemall's mhash, on the last field of each tab-separated line.

That field is one string, or several joined by \002. NULL stays NULL.
"""

import itertools
import sys
from argparse import ArgumentParser

import pyarrow as pa

from hivemix_core.errors import BadValueError, HivemixError
from hivemix_core.features.cells import Cells
from hivemix_core.features.feature_arrays import array_terms
from hivemix_core.features.hivemall import hashed_names
from hivemix_core.features.mhash import DEFAULT_SLOTS, checked_slots, slots_of
from hivemix_core.features.terms import TEXT

_BYTES_AT_ONCE = 1 << 20
_NULL, _BETWEEN_ITEMS = b"\\N", b"\x02"


def main(name: str) -> None:
    parser = ArgumentParser(name, description=__doc__)
    add = parser.add_argument
    add("-keep", type=int, default=0, help="how many fields come first, and are only copied")
    add("-features", type=int, default=DEFAULT_SLOTS, help="the largest hash")
    add("-names", action="store_true", help="be feature_hashing: keep the value of name:value")
    options = parser.parse_args()
    if options.keep < 0:
        parser.error("-keep is a number from 0")
    try:
        slots = checked_slots(options.features)
        while lines := sys.stdin.buffer.readlines(_BYTES_AT_ONCE):
            sys.stdout.buffer.write(_hashed_lines(lines, options.keep, slots, options.names))
    except HivemixError as error:
        sys.exit(f"{name}: {error}")


def _hashed_lines(lines: list[bytes], keep: int, slots: int, names_only: bool) -> bytes:
    # Counting from the left lets the last field hold tabs, as mhash of an array does.
    rows = [line.removesuffix(b"\n").split(b"\t", keep) for line in lines]
    if any(len(row) <= keep for row in rows):
        raise HivemixError(f"a line has fewer than {keep + 1} fields. Does a value span lines?")
    skipped = (_NULL, b"") if names_only else (_NULL,)
    wanted = [row for row in rows if row[-1] not in skipped]
    arrays = [row[-1].split(_BETWEEN_ITEMS) for row in wanted]
    hashed = iter(_hashed_items([*itertools.chain(*arrays)], slots, names_only))
    for row, array in zip(wanted, arrays, strict=True):
        row[-1] = _BETWEEN_ITEMS.join(itertools.islice(hashed, len(array)))
    return b"".join(b"\t".join(row) + b"\n" for row in rows)


def _hashed_items(items: list[bytes], slots: int, names_only: bool) -> list[bytes]:
    try:
        text = pa.array(items, TEXT)
        if not names_only:
            return [b"%d" % slot for slot in slots_of(text, slots).tolist()]
        row = pa.table({"features": pa.LargeListArray.from_arrays([0, len(text)], text)})
        names = hashed_names(array_terms(Cells(row, "features")), slots).to_pylist()
    except BadValueError as error:
        raise HivemixError(error.problem) from None
    except pa.ArrowInvalid:
        raise HivemixError("a feature is not UTF-8 text.") from None
    values = (b"".join(item.partition(b":")[1:]) for item in items)
    return [name.encode() + value for name, value in zip(names, values, strict=True)]
