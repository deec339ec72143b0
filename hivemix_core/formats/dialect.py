"""How a delimited file is written: DuckDB finds the dialect, and the needed columns the header."""

import csv
import functools
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hivemix_core import limits
from hivemix_core.formats.contents import path_to
from hivemix_core.formats.source import Needs, folded, position_in_name

_LONGEST_PREAMBLE = 100  # rows above the header
_SURELY_WHOLE = 4096  # characters; a longer head may be only part of its file
_LONGEST_SNIFFED = 100_000  # characters in a line; DuckDB takes a second for 10,000 columns
_SEPARATORS = ",\t;|"  # those that DuckDB tries
_BACKSLASH = re.compile(r'(\\[\\"])|(\\)')


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    escape: str | None = None  # None where a quote is doubled
    has_header: bool = True
    may_be_unquoted: bool = False  # the top of the file does not show it

    def split(self, lines: Iterable[str], strict: bool = False) -> Any:
        """A `csv.reader`, for the top of a file."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LONGEST_LINE))
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        lines = map(_with_backslashes_kept, lines) if self.escape else lines
        return csv.reader(
            lines, delimiter=self.separator, quoting=quoting, escapechar=self.escape, strict=strict
        )

    def unquoted(self) -> "Dialect":
        return replace(self, quoted=False, escape=None, may_be_unquoted=False)

    def alternatives(self) -> list["Dialect"]:
        """What a stray quote further down may mean."""
        other_escape = replace(self, escape=None if self.escape else "\\")
        return [other_escape, self.unquoted()] if self.may_be_unquoted else [other_escape]


def _with_backslashes_kept(text: str) -> str:
    """Only a quote or a backslash is escaped. Parsers would make `N` of a null's `\\N` too."""
    return _BACKSLASH.sub(r"\1\2\2", text)


class Heading(NamedTuple):
    dialect: Dialect
    names: list[str]
    lines: int  # before the first row of data
    matches: int  # how many of the required columns it has


def find_heading(head: list[str], needs: Needs, separator: str | None, quoted: bool) -> Heading:
    """The first reading of the file's top that has every required column, or else the closest."""
    tried = []
    for dialect in _dialects(head, separator, needs):
        heading = _heading(head, dialect if quoted else dialect.unquoted(), needs)
        if heading.matches == len(set(map(folded, needs.required))):
            return heading
        tried.append(heading)
    return max(tried, key=lambda heading: heading.matches)


def _dialects(head: list[str], given: str | None, needs: Needs) -> Iterator[Dialect]:
    filled = [line.rstrip("\r\n") for line in head if line.strip()]
    lines = list(itertools.takewhile(lambda line: len(line) <= _LONGEST_SNIFFED, filled))
    if sum(map(len, lines)) > _SURELY_WHOLE:  # the top of a file can end inside a quoted value
        quotes = itertools.accumulate(line.count('"') for line in lines)
        whole = max((i + 1 for i, count in enumerate(quotes) if count % 2 == 0), default=0)
        lines = lines[:whole] if whole > len(lines) / 2 else lines
    yield from _evident(lines, given, needs)
    yield from _sniffed(lines, given)
    for separator in given or sorted(_SEPARATORS, key="".join(filled[:2]).count, reverse=True):
        yield Dialect(separator, may_be_unquoted=separator != ",")


def _evident(lines: list[str], given: str | None, needs: Needs) -> Iterator[Dialect]:
    """Most files leave no doubt, and DuckDB takes longer to load than a small one to read."""
    quotes = any('"' in line for line in lines)
    found = {
        separator: rows[0]
        for separator in given or _SEPARATORS
        if lines
        and separator in lines[0]
        and len(set(map(len, rows := _strict_rows(lines, separator)))) == 1
    }
    if len(found) == 1:
        ((separator, first),) = found.items()
        # Only DuckDB can tell a header of c1, c2, ... from values that look like those.
        by_place = all(map(position_in_name, needs.required))
        unsure = by_place and set(map(folded, needs.required)) <= set(map(folded, first))
        if len(first) > 1 and not unsure and (separator == "," or not quotes):
            yield Dialect(separator, may_be_unquoted=separator != ",")


def _sniffed(lines: list[str], given: str | None) -> Iterator[Dialect]:
    """A strict look copes with titles and a lenient one with broken rows; neither with both."""
    import duckdb

    with tempfile.TemporaryFile("w", encoding="utf-8", prefix="hivemix-") as sample:
        sample.write("\n".join(lines) + "\n")
        for lenient in ("", ", ignore_errors = true") if lines else ():
            query = f"SELECT Delimiter, Quote, Escape, HasHeader FROM sniff_csv(?{lenient})"
            try:
                with _sniffer().cursor() as cursor:
                    (found,) = cursor.execute(query, [str(path_to(sample))]).fetchall()
            except duckdb.Error:
                continue
            separator, quote, escape, has_header = found
            separator = given or separator
            # Where the top has no quotes, later rows still may. Where it has stray ones, as a
            # dump from Hive can, they are text; but commas cannot do without quoting.
            unsure = quote != '"' and separator != ","
            is_standard = bool(_strict_rows(lines, separator))
            escape = "\\" if escape == "\\" and not is_standard else None
            dialect = Dialect(separator, True, escape, has_header, unsure)
            yield dialect.unquoted() if unsure and not is_standard else dialect


def _strict_rows(lines: list[str], separator: str) -> list[list[str]]:
    """None at all unless the quotes pair up."""
    try:
        return list(Dialect(separator).split(lines, strict=True))
    except csv.Error:
        return []


@functools.cache
def _sniffer() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": "1"})


def _heading(head: list[str], dialect: Dialect, needs: Needs) -> Heading:
    wanted = set(map(folded, needs.required))
    reader, most = dialect.split(head), limits.MOST_COLUMNS + 1
    by_place = bool(wanted) and all(map(position_in_name, needs.required))
    headings = []
    for row in itertools.islice(reader, _LONGEST_PREAMBLE):
        if "".join(row).strip():
            matches = len(wanted & set(map(folded, row[:most])))
            headings.append(Heading(dialect, row, reader.line_num, matches))
            if by_place or matches == len(wanted):
                break
    headings = headings or [Heading(dialect, [], 0, 0)]
    if not by_place:
        return max(headings, key=lambda heading: heading.matches)
    # A value may look like one of these names, so only the first row can be a header.
    first = headings[0]
    if dialect.has_header and first.matches == len(wanted):
        return first
    names = [f"c{position + 1}" for position in range(min(len(first.names), most))]
    return Heading(replace(dialect, has_header=False), names, 0, len(wanted & set(names)))
