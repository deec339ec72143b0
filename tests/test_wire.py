"""The record codec, and the worker as a real command."""

import io

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import hivemix
from hivemix_core import wire
from hivemix_core.formats.table_text import read_rows, table_lines
from hivemix_core.records import Record
from tests.piped_engine import PipedEngine
from tests.samples import sparse_problem


@given(
    arrays(st.sampled_from(["f4", "f8", "u4", "i8", "u8", "?"]), array_shapes(min_side=0)),
    st.lists(st.none() | st.text()),
    st.lists(st.floats(allow_nan=False) | st.text() | st.none()),
)
def test_records_come_back_as_they_were(array, texts, plain):
    names = pa.array(texts, pa.large_string())[1:]
    payload = {"array": array.T, "names": names, "table": pa.table({"\t": names}), "plain": plain}
    (line,) = wire.encode(Record(3, "kind", 12, payload))
    assert line.isascii()
    assert (line.count(b"\t"), line.count(b"\n"), line.count(b"\r")) == (3, 1, 0)
    (back,) = wire.decode([line])
    assert back[:3] == (3, "kind", 12)
    np.testing.assert_array_equal(back.payload.pop("array"), payload.pop("array"), strict=True)
    assert back.payload == payload


def test_large_records_travel_in_pieces_and_none_can_go_missing():
    records = [
        Record(0, "block", part, {"ids": np.random.default_rng(part).random(300_000)})
        for part in (9, 10)
    ]
    lines = sorted(line for record in records for line in wire.encode(record))
    assert max(map(len, lines)) < 1.1e6
    for back, record in zip(wire.decode(lines), records, strict=True):
        np.testing.assert_array_equal(back.payload["ids"], record.payload["ids"])
    altered = [lines[0].replace(b"AB", b"AC", 1), *lines[1:]]
    for damaged in (lines[1:], lines[:-1], [lines[0], *lines], altered, [b"\\N\n"]):
        with pytest.raises(hivemix.HivemixError, match="damaged between two stages"):
            list(wire.decode(damaged))


@pytest.mark.parametrize(
    ("spoil_input", "spoil_output", "message"),
    [
        (lambda lines: lines[::-1], None, "the mix step failed: the records of key . came out of"),
        (lambda lines: lines[:-1], None, "the mix step accounted for 11 of 12 records"),
        (lambda lines: [lines[0], *lines], None, "does not match its checksum"),
        (None, lambda lines: lines[:-1], "the mix step accounted for 0 of 12 records"),
        (None, lambda lines: lines[1:], "the export step failed"),
        (None, lambda lines: [x for x in lines if b"\treport\t" not in x], "0 of 2 reports"),
    ],
)
def test_what_a_job_loses_is_noticed(spoil_input, spoil_output, message):
    class Spoiling(PipedEngine):
        def pipe(self, task, lines):
            if task["stage"] != "mix":
                return super().pipe(task, lines)
            return (spoil_output or list)(super().pipe(task, (spoil_input or list)(lines)))

    with Spoiling() as engine, pytest.raises(hivemix.HivemixError, match=message):
        hivemix.train(*sparse_problem(), engine=engine, epochs=1, shards=3, owners=2)


_TEXTS = st.none() | st.text(st.characters(codec="utf-8") | st.sampled_from("\\Nx\t\n\r\ufeff"))
_CELLS = {
    pa.string(): _TEXTS,
    pa.int64(): st.none() | st.integers(-(2**63), 2**63 - 1),
    pa.float64(): st.none() | st.floats(allow_nan=False),
    pa.bool_(): st.none() | st.booleans(),
    pa.binary(): st.none() | st.binary(),
    pa.date32(): st.none() | st.dates(),
    pa.timestamp("us"): st.none() | st.datetimes(),
}


@given(st.lists(st.tuples(*_CELLS.values()), min_size=1), st.integers(1, len(_CELLS)))
def test_typed_rows_survive_a_pipe(rows, width):
    columns = [pa.array(cells, kind) for kind, *cells in zip(_CELLS, *rows, strict=True)]
    table = pa.table(columns[:width], list("abcdefg")[:width])
    text = table_lines(table).to_pybytes()
    assert (text.count(b"\n"), text.count(b"\r")) == (len(rows), 0)
    assert pa.Table.from_batches(read_rows(io.BytesIO(text), table.schema)).equals(table)
