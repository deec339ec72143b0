"""Whole files, cut into chunks of a few bytes, against slow and obvious readers."""

import csv
import io
import re
import string
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hivemix import HivemixError
from hivemix_core.features.cells import Cells
from hivemix_core.features.sparse_text import parse_lines
from hivemix_core.formats import contents
from hivemix_core.formats.delimited import DelimitedReader
from hivemix_core.formats.lines import LinesReader
from hivemix_core.formats.source import Needs, Source
from hivemix_core.formats.weight_dumps import read_dump
from tests.fuzz.soups import assert_agree, fewer, soup_of, spoiled
from tests.samples import rows_of
from tests.test_parsers import NUMBER, slow_vw

cell_text = soup_of(*'",\t;\n\r\\ aé\0', "x" * 40)
chunk_sizes = st.sampled_from([1, 7, 50, 1 << 22])


def read_csv(text, chunk, **reading):
    """Each row, after the number of the line that a message would name."""
    with mock.patch.object(contents, "_CHUNK_BYTES", chunk):
        source, needs = Source(None, **reading), Needs(["a", "b"], labelled=True)
        reader = DelimitedReader("f", pa.py_buffer(text.encode()), source, needs)
        rows = [[*row.values()] for table in reader.batches(map) for row in table.to_pylist()]
        return [(int(reader.place(i).split()[-1]), *row) for i, row in enumerate(rows)]


def slow_csv(text):
    rows, row, at, start = [], [], 0, 0
    while at < len(text) or row:
        cell = re.match(r'(?:"((?:[^"]|"")*+)"( *)|(?!")([^,\r\n]*))(,|\r\n?|\n|\Z)', text[at:])
        if not cell:
            raise ValueError(text[at:])
        row.append((cell[1] or "").replace('""', '"') + (cell[2] or cell[3] or ""))
        at += cell.end()
        if cell[4] != ",":
            if "".join(row).strip(string.whitespace):
                a, b = row
                rows.append((len(re.findall(r"\r\n?|\n", text[:start])) + 1, a, b))
            row, start = [], at
    return rows[1:]


def written(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


@fewer
@given(
    spoiled(st.lists(st.tuples(cell_text, cell_text), max_size=5).map(written), *'",\n\r '),
    chunk_sizes,
)
def test_csv_that_is_nearly_right(body, chunk):
    text = "a,b\n" + body.replace("\\", "/")
    assert_agree(slow_csv, lambda text: read_csv(text, chunk, format="csv", separator=","), text)


@fewer
@given(st.lists(st.tuples(cell_text, cell_text), max_size=5), st.sampled_from(",\t;"), chunk_sizes)
@example([("", '\\";,')], ";", 1)  # DuckDB takes this backslash for an escape
def test_what_a_csv_writer_wrote_is_read_back(rows, separator, chunk):
    found = read_csv(written([("a", "b"), *rows], delimiter=separator), chunk, format="csv")
    assert [row[1:] for row in found] == [r for r in rows if "".join(r).strip(string.whitespace)]


@fewer
@given(st.lists(st.tuples(soup_of(*'"", a\\'), soup_of('"', "5")), max_size=5), chunk_sizes)
def test_a_dump_with_bare_quotes_never_loses_a_row(rows, chunk):
    text = "a\tb\n" + "".join(f"{a}\t{b}1\n" for a, b in rows)
    assert [row[1:] for row in read_csv(text, chunk, format="unquoted")] == [
        (a, f"{b}1") for a, b in rows
    ]
    try:
        assert len(read_csv(text, chunk)) == len(rows)
    except HivemixError as error:
        assert re.search("--format unquoted|fields where", str(error))


@given(soup_of(*"\n\n\r \0#", "1 |n a", "-1 2 |", " b:2", " " + "x" * 40), chunk_sizes)
def test_lines_of_text_among_blanks_and_comments(text, chunk):
    def slow(text):
        lines = (line.strip() for line in text.replace("\0", " ").splitlines())
        return [slow_vw(line)[2] for line in lines if line and not line.startswith("#")]

    def ours(text):
        with mock.patch.object(contents, "_CHUNK_BYTES", chunk):
            batches = list(LinesReader("f", pa.py_buffer(text.encode()), "vw").batches(map))
        parsed = (parse_lines(Cells(batch, "line").array, "vw") for batch in batches)
        return [row for some in parsed for row in rows_of(some.terms)]

    assert_agree(slow, ours, text)


weight_lines = st.lists(st.tuples(soup_of(*'a", \t\\').map("f{}".format), st.integers(-9, 9)))


@fewer
@given(
    spoiled(weight_lines.map(lambda rows: "".join(f"{f}\x01{w}\n" for f, w in rows)), *"\x01\n.")
)
def test_weight_dumps(tmp_path_factory, body):
    def slow(text):
        rows = [line.split("\x01") for line in text.split("\n") if line.strip("\x01 \t")]
        if not all(name and re.fullmatch(NUMBER, weight.strip(" ")) for name, weight in rows):
            raise ValueError(text)
        return [(name, float(weight)) for name, weight in rows]

    def ours(text):
        (path := tmp_path_factory.getbasetemp() / "dump").write_text(text)
        return [
            (f, pytest.approx(w))
            for f, w in zip(*read_dump(path).to_pydict().values(), strict=True)
        ]

    assert_agree(slow, ours, "0\x011\n" + body)
