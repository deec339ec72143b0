"""What workers read from an engine's pipe, against slow and obvious parsers."""

import io
import itertools
import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemix import HivemixError
from hivemix_core import wire
from hivemix_core.features.row_text import read_lines
from hivemix_core.formats.table_text import read_rows, table_lines
from hivemix_core.records import Record
from hivemix_core.vote_lines import vote_lines
from tests.fuzz.soups import assert_agree, soup_of, spoiled
from tests.samples import rows_of
from tests.test_parsers import NUMBER, slow_number, slow_word
from tests.voting import voted


def lines_of(text):
    return text.removesuffix("\n").split("\n") if text else []


def slow_list(text):
    items = [] if text in ("", "\\N") else text.removesuffix("\x02").split("\x02")
    pairs = [slow_word(re.sub(": *(.*?) *$", r":\1", item)) for item in items]
    if not all(name for name, _ in pairs):
        raise ValueError(text)
    return pairs


def slow_rows(text):
    rows, listed, last = [], [], (-1, -1)
    for line in lines_of(text):
        shard, row_id, label, weight, features, weights = line.split("\t")
        shard, features, weights = slow_number(shard), slow_list(features), slow_list(weights)
        last = max(last, (shard, -1))
        place = last if row_id == "\\N" else (shard, slow_number(row_id))
        if shard < last[0] or (row_id != "\\N" and place <= last):
            raise ValueError(line)
        listed += weights
        if label != "\\N" or features or not weights:
            if not 0 <= slow_number(label) <= 1:
                raise ValueError(line)
            mass, last = slow_number(weight), place
            rows.append((shard, mass * float(label), mass * (1 - float(label)), features))
    return rows, listed


lists = st.lists(st.sampled_from(["a", "é:2", "x" * 40]), max_size=3).map("\x02".join)
row_lines = st.lists(st.tuples(st.sampled_from(["0", "1", "\\N"]), lists, lists), max_size=4).map(
    lambda rows: "".join(f"{i // 2}\t{i}\t{y}\t2\t{a}\t{b}\n" for i, (y, a, b) in enumerate(rows))
)


@given(spoiled(row_lines, *"\t\n\x02\0\x01:1 ", "\\N"))
def test_row_text(text):
    def ours(text):
        rows, listed = [], []
        for some in read_lines(io.BytesIO(text.encode())):
            masses = zip(some.positives, some.negatives, rows_of(some.features), strict=True)
            rows += [(some.shard, *row) for row in masses]
            listed += rows_of(some.weights)[0]
        return rows, listed

    assert_agree(slow_rows, ours, text)


SCHEMA = pa.schema({"text": pa.string(), "number": pa.int64(), "list": pa.list_(pa.string())})
words = st.none() | soup_of(*'a\t\\"é')
tables = st.lists(st.tuples(words, st.integers(0, 99), st.none() | st.lists(words, max_size=2)))


def as_text(rows):
    table = pa.table(list(zip(*rows, ("z", 0, []), strict=True)), schema=SCHEMA)
    return table_lines(table).to_pybytes().decode()


@given(spoiled(tables.map(as_text), *'\t\n"[]{},z\0', "\\x", "ff", '],"w":['))
def test_spoiled_table_text_is_refused_or_read_as_it_stands(text):
    with suppress(HivemixError):
        table = pa.Table.from_batches(read_rows(io.BytesIO(text.encode()), SCHEMA), SCHEMA)
        for row, line in zip(table.to_pylist(), lines_of(text), strict=True):
            word, number, _ = line.split("\t")
            plain = bytes.fromhex(word[2:]).decode() if word.startswith("\\x") else word
            assert (row["text"], row["number"]) == (None if word == "\\N" else plain, int(number))


VALUES = np.arange(40) / 3
LINES = b"".join(wire.encode(Record(3, "kind", 12, {"values": VALUES})))


@given(spoiled(st.just(LINES), b"\t", b"\n", b"=", b"A", b"7", b".", b"\xff", LINES))
def test_spoiled_records_are_refused_or_have_their_payload(text):
    with suppress(HivemixError):
        for record in wire.decode(io.BytesIO(text)):
            np.testing.assert_array_equal(record.payload["values"], VALUES)


votes = st.lists(st.tuples(st.sampled_from("aé"), st.sampled_from(["", "0", "1.5", "-2", "1e30"])))


@given(spoiled(votes.map(lambda pairs: "".join(f"{f}\t{w}\n" for f, w in pairs)), *"\t\n_e.1"))
def test_vote_lines(text):
    def slow(text):
        pairs = [line.split("\t") for line in lines_of(text)]
        if any(w and not (re.fullmatch(NUMBER, w) and math.isfinite(float(w))) for _, w in pairs):
            raise ValueError(text)
        groups = itertools.groupby(pairs, lambda pair: pair[0])
        given = [(feature, [float(w) for _, w in group if w]) for feature, group in groups]
        return [(f, pytest.approx(voted(some)) if some else None, len(some)) for f, some in given]

    def ours(text):
        vote_lines(io.BytesIO(text.encode()), out := io.BytesIO())
        rows = (line.split("\t") for line in lines_of(out.getvalue().decode()))
        return [(feature, float(w) if w else None, int(count)) for feature, w, count in rows]

    assert_agree(slow, ours, text)
