"""CSV and TSV. Every cell is read as text, so that no digit and no leading zero is lost."""

import csv
import functools
import io
import itertools
import string
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import check_utf8, head_lines, line_chunks
from hivemix_core.formats.dialect import find_heading
from hivemix_core.formats.source import Mapper, Needs, Reader, Source

LONGEST_ROW = 16 << 20  # bytes; Arrow needs a row to fit its block
_LF, _CR = b"\n\r"


class DelimitedReader(Reader):
    def __init__(self, name: str, data: pa.Buffer, source: Source, needs: Needs) -> None:
        super().__init__(name)
        self.data, self.decimal = data, source.decimal
        head = head_lines(data)
        check_utf8(name, data, (0, sum(map(len, head))))
        separator = source.separator or ("\t" if source.format == "tsv" else None)
        heading = find_heading([line.decode() for line in head], needs, separator)
        self.dialect, self.width, self.top = heading.dialect, len(heading.names), heading.lines
        try:
            self.columns = needs.choose(heading.names, name)
        except HivemixError as error:
            if heading.matches and self.dialect.has_header:
                raise
            hint = "In a file with no header they are c1, c2, ..., counting the label's too."
            raise HivemixError(f"{error} {hint}") from None
        self.body = _without_final_breaks(data[sum(map(len, head[: self.top])) :])
        # In a file of nothing but features, an empty row is a row with every value missing.
        self.keeps_empty_rows = not needs.labelled and len(self.columns) == self.width
        self.keeps_empty_rows &= not needs.others or self.width == 1

    def batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        list(mapper(functools.partial(check_utf8, self.name, self.data), line_chunks(self.data)))
        done = 0
        for stop, table in mapper(self._whole_lines, line_chunks(self.body)):
            if table is None:
                yield from self._in_sequence(self.body[done:])
                return
            yield table
            done = stop

    def _whole_lines(self, span: tuple[int, int]) -> tuple[int, pa.Table | None]:
        """Chunks parse side by side, unless a row spans lines or is broken. Then there is none."""
        chunk = self.body[slice(*span)]
        try:
            table = self._parse(arrow_csv.read_csv, chunk, block_size=len(chunk) + 1)
        except pa.ArrowException:
            return span[1], None
        columns = (chunk for column in table.columns for chunk in column.chunks)
        if self.dialect.quoted and any(map(_has_line_break, columns)):
            return span[1], None
        return span[1], self._tidy(table)

    def _in_sequence(self, rest: pa.Buffer) -> Iterator[pa.Table]:
        # Arrow cannot name a line, and lets a stray quote swallow the rows below it.
        self._check_rows()
        try:
            for batch in self._parse(arrow_csv.open_csv, rest, block_size=LONGEST_ROW):
                yield self._tidy(pa.table(batch))
        except pa.ArrowException as error:
            raise HivemixError(
                f"cannot read {self.name}. Is a row longer than the limit of "
                f"{LONGEST_ROW >> 20} MiB? ({error})"
            ) from error

    def place(self, row: int) -> str:
        line, _ = next(itertools.islice(self._rows(strict=False), row, None))
        return f"{self.name}, line {line}"

    def _parse(self, read: Callable[..., Any], text: pa.Buffer, block_size: int) -> Any:
        names = [str(position) for position in range(self.width)]
        return read(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char='"' if self.dialect.quoted else False,
                escape_char=self.dialect.escape or False,
                newlines_in_values=self.dialect.quoted,
                ignore_empty_lines=self.width > 1,
                invalid_row_handler=lambda row: "error" if self._has_text(row.text) else "skip",
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    def _has_text(self, line: str) -> bool:
        return bool(line.strip(string.whitespace + self.dialect.separator))

    def _tidy(self, table: pa.Table) -> pa.Table:
        table = table if self.keeps_empty_rows else _without_empty_rows(table)
        columns = [table[place] for place in self.columns.values()]
        if self.decimal:
            columns = [_plain_numbers(column, self.decimal) for column in columns]
        return pa.table(columns, list(self.columns))

    def _rows(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """The rows that `batches` gives, each with the number of its first line."""
        text = io.TextIOWrapper(pa.BufferReader(self.body), "utf-8", newline="")
        reader = self.dialect.split(text, strict)
        line = self.top + 1
        try:
            for row in reader:
                kept = self.keeps_empty_rows and self.width in (1, len(row))
                if kept or "".join(row).strip(string.whitespace):
                    yield line, row or [""]
                line = self.top + reader.line_num + 1
        except csv.Error as error:
            raise HivemixError(
                f"{self.name}, line {line}: a quote here is never closed properly ({error})."
            ) from None

    def _check_rows(self) -> None:
        for line, row in self._rows(strict=True):
            if len(row) != self.width:
                model = "header" if self.dialect.has_header else "first row"
                raise HivemixError(
                    f"{self.name}, line {line}: the row has {len(row)} fields where the {model} "
                    f"has {self.width}. Quote values that hold a {self.dialect.separator!r}."
                )


def _without_final_breaks(body: pa.Buffer) -> pa.Buffer:
    tail = body[-4096:].to_pybytes()
    return body[: len(body) - len(tail) + len(tail.rstrip(b"\r\n"))]


def _has_line_break(column: pa.Array) -> bool:
    _, offsets, data = column.buffers()
    text = np.frombuffer(data or b"", np.uint8, np.frombuffer(offsets, np.int32)[len(column)])
    return bool(text.min(initial=255) <= _CR and ((text == _LF) | (text == _CR)).any())


def _without_empty_rows(table: pa.Table) -> pa.Table:
    """Spreadsheets save an empty row as bare separators."""
    empty = None
    for column in table.columns:
        blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))


def _plain_numbers(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Rewrite cells like `1.234,5` as `1234.5`, and leave all others alone."""
    group = r"[%s' \x{a0}\x{202f}]" % ("." if decimal == "," else ",")
    number = rf"^ *[-+]?(\d{{1,3}}({group}\d{{3}})+|\d+)([{decimal}]\d+)?([eE][-+]?\d+)? *$"
    plain = pc.replace_substring(pc.replace_substring_regex(column, group, ""), decimal, ".")
    return pc.if_else(pc.match_substring_regex(column, number), plain, column)
