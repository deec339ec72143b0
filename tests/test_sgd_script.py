"""The SGD script's reader and its command, with no engine."""

import io
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemix import HivemixError
from hivemix_core.features import row_text
from tests.oracles import adagrad
from tests.samples import rows_of

NAMES = st.text(st.characters(codec="utf-8", exclude_categories=["Cn"]), min_size=1, max_size=50)
ITEMS = st.lists(st.tuples(NAMES, st.just(1.0) | st.floats(-1e6, 1e6, width=32)), max_size=4)


def listed(items):
    names = row_text.with_stand_ins(pa.array([name for name, _ in items], pa.large_string()))
    pairs = list(zip(names.to_pylist(), (value for _, value in items), strict=True))
    return "\x02".join(name if x == 1 else f"{name}:{x}" for name, x in pairs), pairs


class Dribble(io.BytesIO):
    """A pipe can end a read anywhere."""

    def readinto(self, buffer):
        return super().readinto(buffer[:37])


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([-1, 0, 0.25, 1]), ITEMS, ITEMS)))
def test_lines_are_read_as_they_were_written(rows):
    rows = [(shard, y, listed(a), listed(b)) for shard, y, a, b in sorted(rows)]
    lines = [f"{s}\t{i}\t{y}\t2.0E0\t{a[0]}\t{b[0]}" for i, (s, y, a, b) in enumerate(rows)]
    found, weights = [], []
    for some in row_text.read_lines(Dribble("\n".join(lines).encode())):
        masses = zip(some.positives, some.negatives, rows_of(some.features), strict=True)
        found += [(some.shard, *row) for row in masses]
        weights += rows_of(some.weights)[0]
    assert found == [(s, 2 * max(y, 0), 2 - 2 * max(y, 0), a[1]) for s, y, a, _ in rows]
    assert weights == [pair for *_, b in rows for pair in b[1]]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("0\t9\t\\N\t1\ta\t", "has a label"),
        ("0\t9\t2\t1\ta\t", "has a label"),
        ("0\t9\ttrue\t1\ta\t", "has a label"),
        ("0\t9\t1\t-1\ta\t", "has a row weight"),
        ("0\t9\t1\t1\ta:b\t", "has a feature"),
        ("0\t9\t1\t1\ta:\t", "has a feature"),
        ("0\t9\t1\t1\t:1\t", "has a feature"),
        ("0\t9\t1\t1\ta\ta:NaN", "has a feature"),
        ("0\t9\t1\t1\ta\tstray\ttab", "is not a shard"),
        ("0\t9\t1\t1\tcut in two", "is not a shard"),
        ("", "is not a shard"),
        ("0\t5\t1\t1\ta\t", "is repeated or out of order"),
    ],
)
def test_a_bad_line_is_refused(line, problem):
    with pytest.raises(HivemixError, match=problem):
        list(row_text.read_lines(io.BytesIO(f"0\t5\t1\t1\ta\t\n{line}\n".encode())))


def script(text, *options):
    command = [sys.executable, "-m", "hive_udfs.sgd", *options]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def test_several_shards_in_one_process_each_start_from_their_own_weights():
    lines = ["0\t-1\t\\N\t\\N\t\ta:0.5\x02(bias):-1\x02unused:3", "0\t1\t1\t1\ta\t\\N"]
    lines += ["4\t0\t1\t1\ta\x02b:0.5\tb:2", "4\t2\t0\t1\t\\N\t"]
    output = script("\n".join(lines), "-epoch", "3", "-report").stdout.splitlines()
    first, _, _ = adagrad([({"(bias)": 1, "a": 1}, 1)], {"a": 0.5, "(bias)": -1}, 0, 3)
    rows = [({"(bias)": 1, "a": 1, "b": 0.5}, 1), ({"(bias)": 1}, 0)]
    second, _, loss = adagrad(rows, {"b": 2}, 4, 3)
    names, weights = zip(*(line.split("\t") for line in output if line[-1] != "N"), strict=True)
    assert names == (*first, *sorted(second))
    expected = [*first.values(), *map(second.get, sorted(second))]
    np.testing.assert_allclose(np.array(weights, float), expected, atol=1e-6)
    trailer = json.loads(output[-1].removeprefix("(report)").removesuffix("\t\\N"))
    assert trailer == pytest.approx(
        {"shard": 4, "rows": 2, "loss": loss, "received": 1, "emitted": 3}
    )


def test_with_no_scheduler_an_error_fails_the_task():
    done = script("0\t0\t7\t1\ta\t\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("hivemix: error: the line")
    assert script("").returncode == 0
