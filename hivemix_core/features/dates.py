"""Dates and times in their usual spellings, to the hour. Clock times stay as they are written."""

import functools
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.features.cells import Cells
from hivemix_core.jit import Array

PARTS = ("month", "day", "weekday", "hour")
Parts = tuple[int, int, int, int]
_UNKNOWN = (-1, -1, -1, -1)

MINUTES_ON = r":\d\d(:\d\d([.,]\d+)?)?( ?(Z|UTC|[+-]\d\d(:?\d\d)?)$)?"
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y")
_DAYS_IN_WORDS = ("%b %d, %Y", "%B %d, %Y")
_DAYS_BY_ORDER = {
    True: ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"),
    False: ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"),
    None: (),
}
_HOURS = ("%H:", "%I: %p", "%I:%p")


def distinct_hours(cells: Cells) -> tuple[list[str], Array]:
    """The cells without their minutes, which leaves few to parse, and each row's place in them."""
    hours = pc.replace_substring_regex(cells.spelled(), MINUTES_ON, ":").dictionary_encode()
    return hours.dictionary.to_pylist(), hours.indices.to_numpy()


def date_parts(cells: Cells, day_first: bool | None) -> Array:
    """A row for each cell and a column for each of `PARTS`; -1 where the cell does not say."""
    texts, picks = distinct_hours(cells)
    parts: list[Parts | None] = []
    for text in texts:  # a failure is slow, so the first one ends it
        if (found := parse(text, day_first) if text else _UNKNOWN) is None:
            problem = "is not a date in a spelling that fits this column. Write it like 2024-01-31."
            cells.refuse(picks == len(parts), problem)
        parts.append(found)
    return np.array(parts).reshape(-1, len(PARTS))[picks]


def might_be_dates(text: pa.Array) -> bool:
    """A quick look that spares most text columns the slow one."""
    shape = r"^\s*(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2}|\d\d?:\d\d|[A-Za-z]{3,9} \d\d?, \d{4})"
    return pc.mean(pc.match_substring_regex(text[:200], shape)).as_py() > 0.5


@functools.lru_cache(maxsize=1 << 16)
def parse(text: str, day_first: bool | None) -> Parts | None:
    clocks = [f"{gap}{hour}" for gap in " T" for hour in _HOURS] if ":" in text else [""]
    for day in (*_DAYS, *_DAYS_IN_WORDS, *_DAYS_BY_ORDER[day_first]):
        for clock in clocks:
            if moment := _strptime(text, day + clock):
                return moment.month, moment.day, moment.isoweekday(), moment.hour if clock else -1
    for clock in _HOURS:
        if moment := _strptime(text, clock):
            return -1, -1, -1, moment.hour
    return None


def _strptime(text: str, spelling: str) -> datetime | None:
    try:
        return datetime.strptime(text, spelling)
    except ValueError:
        return None
