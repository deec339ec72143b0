"""CSV and TSV. Every cell is read as text, so that no digit and no leading zero is lost."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core import limits
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import check_utf8, head_lines, line_at
from hivemix_core.formats.dialect import Dialect, find_heading
from hivemix_core.formats.quotes import IF_QUOTES_ARE_TEXT, Chunks, StrayQuoteError, row_chunks
from hivemix_core.formats.source import Mapper, Needs, Reader, Source, closest
from hivemix_core.formats.splitting import OddRow, Splitter
from hivemix_core.jit import Array
from hivemix_core.layouts import single_array

_START = "start"


class DelimitedReader(Reader):
    """A row is kept as its place in the file, and is split only when its cells are wanted."""

    def __init__(
        self, name: str, data: pa.Buffer, source: Source, needs: Needs, skip: int = 0
    ) -> None:
        """`skip` is the number of lines that are known to be a title."""
        super().__init__(name)
        self.data, self.source = _without_final_breaks(data), source
        head = head_lines(name, data)
        check_utf8(name, data, (0, sum(map(len, head))))
        separator = source.separator or ("\t" if source.format == "tsv" else None)
        lines = [line.decode() for line in head[skip:]]
        heading = find_heading(lines, needs, separator, quoted=source.format != "unquoted")
        self.dialect, self.width = heading.dialect, len(heading.names)
        try:
            self.columns = needs.choose(heading.names, name)
        except HivemixError as error:
            is_a_slip = heading.matches or any(
                closest(wanted, heading.names) for wanted in needs.required
            )
            if (is_a_slip and self.dialect.has_header) or self.width > limits.MOST_COLUMNS:
                raise
            hint = "In a file with no header they are c1, c2, ..., counting the label's too."
            hint += " If these are several, give --separator." if self.width == 1 else ""
            raise HivemixError(f"{error} {hint}") from None
        self.start = sum(map(len, head[: skip + heading.lines]))
        self.copied, spaced = needs.copied, f'{self.dialect.separator} "'
        self.has_spaced_quotes = self.dialect.quoted and any(spaced in line for line in lines)
        # In a file of nothing but features, an empty row is a row with every value missing.
        self.keeps_empty_rows = not needs.labelled and len(self.columns) == self.width
        self.keeps_empty_rows &= not needs.others or self.width == 1

    def batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        for compact in self.compact_batches(mapper):
            yield pa.table(self.cells(compact, [*self.columns]), schema=self.schema(compact))

    def compact_batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        self.dialect, (self._spans, broken_cell) = self._chunks()
        if broken_cell is not None and self.source.format is None and self._fits_unquoted():
            raise HivemixError(
                f"{self.name}, line {line_at(self.data, broken_cell)}: a quote here joins lines "
                f"that could each be a row. If they are one, give --format csv. "
                f"{IF_QUOTES_ARE_TEXT}"
            )
        self._splitter = Splitter(self.data, self.dialect, self.width)
        return mapper(lambda span: pa.table([self._starts(span)], [_START]), self._spans)

    def schema(self, compact: pa.Table) -> pa.Schema:
        return pa.schema(dict.fromkeys(self.columns, pa.string()))

    def size(self, compact: Sequence[pa.Table]) -> int:
        return len(self.data) - self.start + 3 * len(self.columns) * sum(map(len, compact))

    def cells(self, compact: pa.Table, names: Sequence[str]) -> list[pa.Array]:
        starts = single_array(compact[_START]).to_numpy()
        columns = self._splitter.columns(starts, [self.columns[name] for name in names])
        if self.has_spaced_quotes:
            columns = list(map(_without_spaced_quotes, columns))
        if decimal := self.source.decimal:
            pairs = zip(names, columns, strict=True)
            columns = [c if n in self.copied else _plain_numbers(c, decimal) for n, c in pairs]
        return columns

    def place(self, row: int) -> str:
        starts = itertools.chain.from_iterable(map(self._starts, self._spans))
        start = int(next(itertools.islice(starts, row, None)))
        return f"{self.name}, line {line_at(self.data, start)}"

    def _chunks(self) -> tuple[Dialect, Chunks]:
        try:
            return self.dialect, row_chunks(self.name, self.data, self.start, self.dialect)
        except StrayQuoteError:
            for dialect in self.dialect.alternatives():
                with suppress(StrayQuoteError):
                    return dialect, row_chunks(self.name, self.data, self.start, dialect)
            raise

    def _fits_unquoted(self) -> bool:
        """As a file does in which `"big` and, some rows on, `5"` only seem to be a pair."""
        dialect = self.dialect.unquoted()
        splitter = Splitter(self.data, dialect, self.width)
        spans = row_chunks(self.name, self.data, self.start, dialect).spans
        is_odd = (isinstance(splitter.rows(span, False), OddRow) for span in spans)
        return self.width > 1 and not any(is_odd)

    def _starts(self, span: tuple[int, int]) -> Array:
        check_utf8(self.name, self.data, span)
        found = self._splitter.rows(span, self.keeps_empty_rows)
        if isinstance(found, OddRow):
            model = "header" if self.dialect.has_header else "first row"
            raise HivemixError(
                f"{self.name}, line {line_at(self.data, found.start)}: the row has {found.cells} "
                f"fields where the {model} has {self.width}. Quote values that hold a "
                f"{self.dialect.separator!r}."
            )
        return found


def _without_final_breaks(body: pa.Buffer) -> pa.Buffer:
    tail = body[-4096:].to_pybytes()
    return body[: len(body) - len(tail) + len(tail.rstrip(b"\r\n"))]


def _without_spaced_quotes(column: pa.Array) -> pa.Array:
    """In `1, "a"`, the quotes do not begin the cell, so they have been taken for text."""
    return pc.replace_substring_regex(column, r'^ +"([^"]*)" *$', r"\1")


def _plain_numbers(column: pa.Array, decimal: str) -> pa.Array:
    """Rewrite cells like `1.234,5` as `1234.5`, and leave all others alone."""
    group = r"[%s' \x{a0}\x{202f}]" % ("." if decimal == "," else ",")
    number = rf"^ *[-+]?(\d{{1,3}}({group}\d{{3}})+|\d+)([{decimal}]\d+)?([eE][-+]?\d+)? *$"
    plain = pc.replace_substring(pc.replace_substring_regex(column, group, ""), decimal, ".")
    return pc.if_else(pc.match_substring_regex(column, number), plain, column)
