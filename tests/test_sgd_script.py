"""The relational plan's scripts and their reader, with no engine."""

import io
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from hivemix import HivemixError
from hivemix_core import vote_lines
from hivemix_core.features import row_text
from hivemix_core.features.targets import Outcomes
from hivemix_core.learners.bagging import Bagging
from tests.oracles import adagrad
from tests.samples import rows_of, sparse_problem
from tests.voting import voted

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


def script(text, *options, module="hive_udfs.sgd"):
    command = [sys.executable, "-m", module, *options]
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


def test_each_member_is_the_optimum_of_its_sample_with_an_l2_of_1():
    x, y = sparse_problem(rows=200)
    items = ("\x02".join(map("{}:{}".format, row.indices, row.data)) for row in x)
    lines = (f"{i // 100}\t{i}\t{y[i]}\t1\t{row}\t\n" for i, row in enumerate(items))
    members = [{}, {}, {}, {}]
    for line in script("".join(lines), "-bags=2", module="hive_udfs.bagging").stdout.splitlines():
        modelid, feature, weight = line.split("\t")
        members[int(modelid)][feature] = float(weight)
    for modelid, member in enumerate(members):
        rows = slice(modelid // 2 * 100, modelid // 2 * 100 + 100)
        outcomes = Outcomes(y[rows].astype("f4"), 1 - y[rows].astype("f4"))
        times = sum(Bagging(0, 2, 1, 1, 1, 1).sample(modelid, outcomes)[0])
        fitted = LogisticRegression(tol=1e-10, max_iter=1000).fit(x[rows], y[rows], times)
        expected = {str(i): weight for i, weight in enumerate(fitted.coef_[0]) if weight}
        assert member == pytest.approx(expected | {"(bias)": fitted.intercept_[0]}, abs=1e-4)


@pytest.mark.parametrize(
    ("weights", "option", "problem"),
    [("a:1", "-seed=0", "no weights to start from"), ("", "-bags=0", "from 1 up")],
)
def test_bagging_refuses_what_it_would_ignore(weights, option, problem):
    done = script(f"0\t0\t1\t1\ta\t{weights}\n", option, module="pig_scripts.bagging")
    assert (done.returncode, done.stdout) == (1, "")
    assert problem in done.stderr


@given(st.lists(st.lists(st.sampled_from([None, 0.0, -0.0, 1, 3, -10, -1e-30]), min_size=1)))
def test_the_vote_udf_follows_the_rule(groups):
    pairs = ((i, "" if x is None else x) for i, group in enumerate(groups) for x in group)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vote_lines, "_FEATURES_AT_ONCE", 3)
        vote_lines.vote_lines((f"é {i}\t{x}\n".encode() for i, x in pairs), out := io.BytesIO())
    lines = (line.split("\t") for line in out.getvalue().decode().splitlines())
    for i, (group, (feature, weight, voters)) in enumerate(zip(groups, lines, strict=True)):
        given = [x for x in group if x is not None]
        assert (feature, int(voters)) == (f"é {i}", len(given))
        assert float(weight) == pytest.approx(voted(given), abs=0) if given else weight == ""


@pytest.mark.parametrize("line", [b"a\n", b"a\tNaN\n", b"a\tb\n", b"0\ta\t1\n"])
def test_the_vote_udf_refuses_a_bad_line(line):
    with pytest.raises(HivemixError, match="is not a feature"):
        vote_lines.vote_lines([line], io.BytesIO())
