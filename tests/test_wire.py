"""The record codec, and the worker as a real command."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import hivemix
from hivemix_core import wire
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
    records = [Record(0, "block", part, {"ids": np.arange(300_000) + part}) for part in (9, 10)]
    lines = sorted(line for record in records for line in wire.encode(record))
    assert max(map(len, lines)) < 1.1e6
    for back, record in zip(wire.decode(lines), records, strict=True):
        np.testing.assert_array_equal(back.payload["ids"], record.payload["ids"])
    altered = [lines[0].replace(b"AAAA", b"AAAB", 1), *lines[1:]]
    for damaged in (lines[1:], lines[:-1], [lines[0], *lines], altered, [b"\\N\n"]):
        with pytest.raises(hivemix.HivemixError, match="damaged between two stages"):
            list(wire.decode(damaged))


def test_the_worker_command_gives_the_model_that_threads_do(tmp_path):
    class CommandEngine(PipedEngine):
        def pipe(self, stage, parameters, text):
            (tmp_path / "parameters.json").write_text(parameters)
            worker = [
                sys.executable,
                "-m",
                "hive_udfs.stage",
                stage,
                tmp_path / "parameters.json",
            ]
            return subprocess.run(worker, input=text, stdout=subprocess.PIPE, check=True).stdout

    options = {"epochs": 3, "shards": 3, "owners": 2}
    with CommandEngine() as engine:
        piped = hivemix.train(*sparse_problem(), engine=engine, **options)
    assert piped.weights.equals(hivemix.train(*sparse_problem(), **options).weights)
