"""CSV and TSV. Every cell is read as text, so that no digit and no leading zero is lost."""

import functools
import io
import itertools
import string
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from hivemix_core import limits
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import check_utf8, head_lines, line_at, line_chunks
from hivemix_core.formats.dialect import Dialect, find_heading, with_backslashes_kept
from hivemix_core.formats.quotes import IF_QUOTES_ARE_TEXT, Chunks, StrayQuoteError, row_chunks
from hivemix_core.formats.source import Mapper, Needs, Reader, Source


class DelimitedReader(Reader):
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
            if (heading.matches and self.dialect.has_header) or self.width > limits.MOST_COLUMNS:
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
        check = functools.partial(check_utf8, self.name, self.data)
        list(mapper(check, line_chunks(self.name, self.data)))
        self.dialect, (spans, broken_cell) = self._chunks()
        if broken_cell is not None and self.source.format is None and self._fits_unquoted():
            raise HivemixError(
                f"{self.name}, line {line_at(self.data, broken_cell)}: a quote here joins lines "
                f"that could each be a row. If they are one, give --format csv. "
                f"{IF_QUOTES_ARE_TEXT}"
            )
        return mapper(self._batch, spans)

    def place(self, row: int) -> str:
        line, _ = next(itertools.islice(self._rows(self.start, len(self.data)), row, None))
        return f"{self.name}, line {line}"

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
        try:
            for span in row_chunks(self.name, self.data, self.start, dialect).spans:
                self._parse(span, dialect)
        except pa.ArrowInvalid:
            return False
        return self.width > 1

    def _batch(self, span: tuple[int, int]) -> pa.Table:
        try:
            return self._tidy(self._parse(span, self.dialect))
        except pa.ArrowInvalid as error:
            self._check_rows(*span)  # Arrow cannot name the line
            raise HivemixError(f"cannot read {self.name}: {error}") from error

    def _parse(self, span: tuple[int, int], dialect: Dialect) -> pa.Table:
        names, text = [str(position) for position in range(self.width)], self.data[slice(*span)]
        if dialect.escape:
            text = with_backslashes_kept(str(text, "utf-8")).encode()
        return arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char='"' if dialect.quoted else False,
                escape_char=dialect.escape or False,
                newlines_in_values=dialect.quoted,
                ignore_empty_lines=self.width > 1,
                invalid_row_handler=lambda row: "error" if _has_text(row.text, dialect) else "skip",
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    def _tidy(self, table: pa.Table) -> pa.Table:
        table = table if self.keeps_empty_rows else _without_empty_rows(table)
        columns = [table[place] for place in self.columns.values()]
        if self.has_spaced_quotes:
            columns = list(map(_without_spaced_quotes, columns))
        if decimal := self.source.decimal:
            pairs = zip(self.columns, columns, strict=True)
            columns = [c if n in self.copied else _plain_numbers(c, decimal) for n, c in pairs]
        return pa.table(columns, list(self.columns))

    def _rows(self, start: int, stop: int) -> Iterator[tuple[int, list[str]]]:
        """The rows that `batches` gives for some bytes, each with the number of its first line."""
        text = io.TextIOWrapper(pa.BufferReader(self.data[start:stop]), "utf-8", newline="")
        reader = self.dialect.split(text)
        line = first = line_at(self.data, start)
        for row in reader:
            kept = self.keeps_empty_rows and self.width in (1, len(row))
            if kept or "".join(row).strip(string.whitespace):
                yield line, row or [""]
            line = first + reader.line_num

    def _check_rows(self, start: int, stop: int) -> None:
        for line, row in self._rows(start, stop):
            if len(row) != self.width:
                model = "header" if self.dialect.has_header else "first row"
                raise HivemixError(
                    f"{self.name}, line {line}: the row has {len(row)} fields where the {model} "
                    f"has {self.width}. Quote values that hold a {self.dialect.separator!r}."
                )


def _has_text(row: str, dialect: Dialect) -> bool:
    cells = itertools.chain(*dialect.split(io.StringIO(row, newline="")))
    return bool("".join(cells).strip(string.whitespace))


def _without_final_breaks(body: pa.Buffer) -> pa.Buffer:
    tail = body[-4096:].to_pybytes()
    return body[: len(body) - len(tail) + len(tail.rstrip(b"\r\n"))]


def _without_empty_rows(table: pa.Table) -> pa.Table:
    """Spreadsheets save an empty row as bare separators."""
    empty = None
    for column in table.columns:
        blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))


def _without_spaced_quotes(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """In `1, "a"`, Arrow takes the quotes for text."""
    return pc.replace_substring_regex(column, r'^ +"([^"]*)" *$', r"\1")


def _plain_numbers(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Rewrite cells like `1.234,5` as `1234.5`, and leave all others alone."""
    group = r"[%s' \x{a0}\x{202f}]" % ("." if decimal == "," else ",")
    number = rf"^ *[-+]?(\d{{1,3}}({group}\d{{3}})+|\d+)([{decimal}]\d+)?([eE][-+]?\d+)? *$"
    plain = pc.replace_substring(pc.replace_substring_regex(column, group, ""), decimal, ".")
    return pc.if_else(pc.match_substring_regex(column, number), plain, column)
