"""What to read, which columns a job needs from it, and what a reader gives back."""

import difflib
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from hivemix_core import limits
from hivemix_core.errors import HivemixError, quoted
from hivemix_core.layouts import Layout

FORMATS = ("csv", "tsv", "unquoted", "parquet", "libsvm", "vw")
_MOST_COMPARED = 2000  # columns
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # `map`, maybe on threads


@dataclass(frozen=True)
class Source:
    data: Any  # paths, or a table or matrix in memory
    where: str | None = None
    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    extra_columns: dict[str, Any] = field(default_factory=dict)  # such as labels for a matrix

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise HivemixError(f"--format is one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.decimal not in (None, ".", ","):
            raise HivemixError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and not re.fullmatch(
            r'[^"\r\n\0\x80-\U0010ffff]', self.separator
        ):
            raise HivemixError(f"--separator is one ASCII character, not {self.separator!r}.")


@dataclass(frozen=True)
class Needs:
    """Columns are matched without regard to letter case, and take the spelling given here."""

    required: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    others: bool = False  # whether to read the remaining columns too
    labelled: bool = False
    copied: list[str] = field(default_factory=list)  # those whose numbers stay as they are written

    def also(self, names: Sequence[str]) -> "Needs":
        spellings = {folded(name): name for name in (*names, *self.optional, *self.required)}
        required = [*self.required, *(spellings[folded(name)] for name in names)]
        copied = [name for name in self.copied if not positions_of(name, names)]
        return replace(self, required=required, copied=copied)

    def choose(self, found: Sequence[str], origin: str) -> dict[str, int]:
        """The name and position of each column to read, in the file's order."""
        if len(found) > limits.MOST_COLUMNS:
            raise HivemixError(f"{origin} is past the limit of {limits.MOST_COLUMNS:,} columns.")
        chosen, required, alike = {}, set(self.required), defaultdict(list)
        for place, name in enumerate(found):
            alike[folded(name)].append(place)
        for name in dict.fromkeys([*self.required, *self.optional]):
            places = alike[folded(name)]
            places = [places[nth] for nth in positions_of(name, [found[at] for at in places])]
            if len(places) > 1:
                raise HivemixError(f"{origin} has more than one column named {name!r}.")
            if places:
                chosen[name] = places[0]
            elif name in required:
                close = closest(name, found)
                guess = f" Did you mean {close!r}?" if close else ""
                raise HivemixError(
                    f"{origin} has no column {name!r}.{guess} It has {listed(found)}."
                )
        taken = set(chosen.values())
        if self.others and len(taken) < len(chosen):  # or a label could slip in as a feature
            raise HivemixError(f"spell each column one way; these repeat one: {listed([*chosen])}.")
        for place, name in enumerate(map(str.strip, found) if self.others else ()):
            # A column with no name is a spreadsheet's spare one, or the row numbers of pandas.
            if name and place not in taken:
                if name in chosen:
                    raise HivemixError(f"{origin} has more than one column named {name!r}.")
                chosen[name] = place
        if len(longest := max(chosen, key=len, default="")) > limits.LONGEST_NAME:
            raise HivemixError(
                f"in {origin}, the name of column {quoted(longest)} is past the limit of "
                f"{limits.LONGEST_NAME:,} characters."
            )
        return dict(sorted(chosen.items(), key=lambda item: item[1]))


class Reader(ABC):
    """The rows of one file, or of one object in memory.

    Rows wait in `compact_batches` until their `cells` are wanted. Those are the `batches`
    themselves, unless the reader has a smaller form, such as the rows' places in its file.
    """

    layout: Layout = "table"
    allocates = True  # False where the batches are views of the user's own data

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def batches(self, mapper: Mapper) -> Iterator[pa.Table]: ...

    def compact_batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        return self.batches(mapper)

    def schema(self, compact: pa.Table) -> pa.Schema:
        return compact.schema

    def size(self, compact: Sequence[pa.Table]) -> int:
        """About how many bytes all the cells take, given all the batches."""
        return sum(table.nbytes for table in compact)

    def cells(self, compact: pa.Table, names: Sequence[str]) -> list[Any]:
        """Some columns of any selection of the rows. Text may come as `large_string`."""
        return compact.select(names).columns

    def place(self, row: int) -> str:
        """Where a row is, for a message. May be slow."""
        return f"{self.name}, row {row + 1}"


def positions_of(name: str, found: Sequence[str]) -> list[int]:
    exact = [place for place, other in enumerate(found) if other.strip() == name.strip()]
    return exact or [place for place, other in enumerate(found) if folded(other) == folded(name)]


def closest(name: str, found: Sequence[str]) -> str | None:
    """What may have been meant. Names such as c4 and c14 are alike, but not by a slip."""
    spellings = {folded(other[: limits.LONGEST_NAME]): other for other in found[:_MOST_COMPARED]}
    close = difflib.get_close_matches(folded(name), spellings, n=1, cutoff=0.75)
    return spellings[close[0]] if close and not position_in_name(name) else None


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def position_in_name(name: str) -> int:
    """7 for `c7`, the name of a column in a file with no header; 0 for other names."""
    return int(name[1:]) if re.fullmatch(r"c[1-9][0-9]{0,6}", name) else 0


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:30])
    return shown + (f" and {len(names) - 30} more" if len(names) > 30 else "")
