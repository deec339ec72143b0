"""Our own parsers and kernels against slow, obvious versions."""

import math
import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import expit

from hivemix_core.errors import BadValueError
from hivemix_core.features import leaks
from hivemix_core.features.block import Block, BlockBuilder
from hivemix_core.features.cells import Cells
from hivemix_core.features.feature_arrays import array_terms
from hivemix_core.features.keys import KeyIndex, keys_of, split_by_owner
from hivemix_core.features.sparse_text import parse_lines, vw_tags
from hivemix_core.features.terms import TEXT, Terms, where_present
from hivemix_core.learners import holdout, passes
from hivemix_core.linear import loss_named
from tests.samples import rows_of

NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
numbers = st.from_regex(
    r"[-+]?([0-9]{1,25}\.?[0-9]{0,25}|\.[0-9]{1,9})([eE][-+]?[0-3]?[0-9])?", fullmatch=True
)
soup = st.lists(
    st.sampled_from([*"  ||::#'-.e01\t\0", "qid:", "ab", "é", "7:1", " 2:3", "x" * 31, "y" * 70])
).map("".join)


def cells(values):
    return Cells(pa.table({"c": values}), "c")


def slow_number(text):
    if not re.fullmatch(NUMBER, text) or abs(float(text)) > 1e15:
        raise ValueError(text)
    return float(text)


def slow_word(word, scale=1.0):
    name, colon, value = word.partition(":")
    value = slow_number(repr(scale * slow_number(value))) if colon else scale
    return name, value


def slow_vw(line):
    head, first, *others = line.split("|")
    fields = head.split()
    if fields and (fields[-1].startswith("'") or not head[-1].isspace()):
        fields.pop()
    if len(fields) > 2 or any(field.startswith("'") for field in fields):
        raise ValueError(head)
    importance = slow_number(fields[1]) if len(fields) == 2 else 1.0
    features = []
    for section in (first, *others):
        words = section.split()
        space, scale = slow_word(words.pop(0)) if section[:1].strip() else ("", 1.0)
        for name, value in (slow_word(word, scale) for word in words):
            if not name:
                raise ValueError(section)
            features.append((f"{space}^{name}" if space else name, value))
    if importance < 0:
        raise ValueError(head)
    return "".join(fields[:1]), importance, features


def slow_libsvm(line):
    words = line.partition("#")[0].split()
    label = words.pop(0) if words and ":" not in words[0] else ""
    words = [word for word in words if not word.startswith("qid:")]
    if not all(re.match("[0-9]+:", word) for word in words):
        raise ValueError(line)
    return label, 1.0, [slow_word(word) for word in words]


def check_against(slow, dialect, lines):
    try:
        expected = [slow(line.replace("\0", " ")) for line in lines]
    except ValueError:
        with pytest.raises(BadValueError):
            parse_lines(pa.array(lines, TEXT), dialect)
        return
    parsed = parse_lines(pa.array(lines, TEXT), dialect)
    assert parsed.labels.to_pylist() == [label for label, _, _ in expected]
    assert parsed.importances.tolist() == pytest.approx([weight for _, weight, _ in expected])
    for found, (_, _, features) in zip(rows_of(parsed.terms), expected, strict=True):
        assert [name for name, _ in found] == [name for name, _ in features]
        assert [value for _, value in found] == pytest.approx([value for _, value in features])


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "1 |", "-1 2 'a|n "]), soup).map("".join),
        min_size=1,
        max_size=3,
    )
)
def test_vw_text(lines):
    check_against(slow_vw, "vw", lines)


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "1 ", "0 3:"]), soup).map("".join), min_size=1, max_size=3
    )
)
def test_libsvm_text(lines):
    check_against(slow_libsvm, "libsvm", lines)


def test_a_long_namespace_over_many_short_features():
    for gap in " \0":
        check_against(slow_vw, "vw", ["1 |" + "n" * 300 + f"{gap}a b:2" * 500] * 3)


def test_vw_tags():
    lines = ["1 'x |a b", "1 2 y|a b", "'z| c", "1 | c", "1 2 |it's", "t|a", "1 'q|a|b"]
    assert vw_tags(pa.array(lines)).to_pylist() == ["x", "y", "z", "", "", "t", "q"]


@given(st.lists(numbers, min_size=1))
def test_numbers_are_read_and_spelled_without_losing_a_digit(texts):
    column = cells(texts)
    read = column.numbers()
    assert read.values.tolist() == pytest.approx(list(map(float, texts)), rel=1e-15, abs=0)
    for text, spelled in zip(texts, column.spelled("", read).to_pylist(), strict=True):
        if not re.match("0[0-9]", text):
            plain = format(Decimal(text), "f")
            plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
            assert spelled == (plain if Decimal(text) else "0")


@given(st.lists(st.text("0159..--+/:é", max_size=10), min_size=1))
def test_short_decimals_are_read_exactly(texts):
    expected = [float(text) if re.fullmatch(NUMBER, text) else math.nan for text in texts]
    np.testing.assert_array_equal(cells(texts).numbers().values, expected)


@given(
    st.lists(st.none() | st.integers(-(2**63), 2**63 - 1) | st.integers(-200, 10**9), min_size=2),
    st.sampled_from([pa.int8(), pa.uint32(), pa.int64()]),
)
@example([0, -(2**63), 2**63 - 1, 10**8, 10**16, 10**17 + 9], pa.int64())
def test_typed_integers_read_as_their_text_does(integers, kind):
    typed = pa.array(integers, pa.int64()).cast(kind, safe=False)[1:]
    texts = ["" if integer is None else str(integer) for integer in typed.to_pylist()]
    assert cells(typed).spelled("c#").to_pylist() == [f"c#{text}" for text in texts]
    np.testing.assert_equal(cells(typed).numbers(), cells(texts).numbers())


@given(st.lists(st.none() | st.text() | soup, min_size=1))
def test_any_text_is_a_number_or_not_and_keeps_its_spelling(texts):
    column = cells(pa.array(texts, pa.string()))
    texts = [(text or "").strip(" ") for text in texts]
    assert np.isnan(column.numbers().values).tolist() == [
        not re.fullmatch(NUMBER, t) for t in texts
    ]
    plain = [re.sub(r"\A([-+]?[0-9]+)\.0+\Z|\A\\N\Z", r"\1", text) for text in texts]
    assert column.spelled("é#").to_pylist() == [f"é#{text}" for text in plain]


@given(
    st.lists(st.none() | st.lists(st.none() | soup.map(lambda s: s.replace(" ", "_"))), min_size=1)
)
def test_hivemall_arrays(rows):
    column = cells(pa.array(rows, pa.list_(pa.string())))
    try:
        expected = [[slow_word(item) for item in row or [] if item is not None] for row in rows]
        readable = all(name for row in expected for name, _ in row)
    except ValueError:
        readable = False
    if readable:
        found = rows_of(array_terms(column))
        assert found == [[(name, pytest.approx(value)) for name, value in row] for row in expected]
    else:
        with pytest.raises(BadValueError, match="cannot read the feature"):
            array_terms(column)


@given(
    st.lists(
        st.lists(st.tuples(st.text("ab", max_size=3), st.sampled_from([1, 1, 1, -2]))), min_size=1
    ),
    st.integers(1, 5),
)
def test_a_block_holds_each_rows_features_once(rows, batch):
    builder = BlockBuilder(rows=1, keep_names=True)
    for start in range(0, len(rows), batch):
        pieces = []
        for half in (slice(0, None, 2), slice(1, None, 2)):
            some = [row[half] for row in rows[start : start + batch]]
            names = pa.array([name for row in some for name, _ in row], TEXT)
            values = np.array([value for row in some for _, value in row], np.float32)
            pieces.append(Terms(names, np.cumsum([0, *map(len, some)]), values))
        builder.add(pieces)
    block = builder.block()
    packed = rows_of(Terms(builder.names.array(), block.starts, block.values, block.ids))
    for found, row in zip(packed, rows, strict=True):
        expected = Counter()
        for name, value in row:
            expected[name] += value
        assert sorted(found) == sorted(expected.items())


@given(
    st.lists(st.lists(st.none() | st.sampled_from([0, 1, 2]), min_size=4, max_size=4), min_size=1)
)
def test_columns_with_gaps_become_rows_in_their_order(columns):
    builder, pieces, expected = BlockBuilder(rows=1, keep_names=True), [], [[] for _ in range(4)]
    for place, column in enumerate(columns):
        names, picks = [f"{place}#{i}" for i in range(3)], np.array([i or 0 for i in column])
        terms = where_present(np.array([i is not None for i in column]), names, picks)
        value = place % 3 + 1
        values = np.full(terms.starts[-1] * (value > 1), value, np.float32)
        pieces.append(terms._replace(values=values, single=place != 3))
        for row, pick in zip(expected, column, strict=True):
            row += [] if pick is None else [(names[pick], value)]
    builder.add(pieces)
    builder.add(iter(pieces))
    starts, ids, values = builder.block()
    assert rows_of(Terms(builder.names.array(), starts, values, ids)) == expected * 2


@given(st.lists(st.none() | st.integers(0, 5), min_size=2), st.integers(0, 99))
def test_what_a_column_explains_by_leaving_each_row_out(column, seed):
    column = [*column, 0]
    goal = np.random.default_rng(seed).normal(size=len(column))
    groups = [value if value is None or column.count(value) > 1 else "once" for value in column]
    expected = 0
    for row, group in enumerate(groups):
        others = [goal[i] for i, other in enumerate(groups) if other == group and i != row]
        expected += goal[row] ** 2 - (goal[row] - sum(others) / max(len(others), 1)) ** 2
    present, picks = np.array([[v is not None for v in column], [v or 0 for v in column]])
    pieces = {"c": [where_present(present > 0, list("abcdef"), picks)]}
    for margin, found in ((-1e-6, True), (1e-6, False)):
        goals = leaks.Goals(goal[None], False, np.array([expected + margin]))
        assert any("column 'c'" in leak for leak in leaks.leaks(pieces, goals)) == found


def test_a_million_similar_names_get_distinct_ids_and_even_owners():
    names = [f"{'long/' * (i % 9)}user#{i}" for i in range(1_000_000)]
    keys, index = keys_of(pa.array(names, TEXT)), KeyIndex()
    ids, fresh = index.add(np.repeat(keys[:900_000], 2))
    assert (ids == np.repeat(np.arange(900_000), 2)).all()
    assert (fresh == 2 * np.arange(900_000)).all()
    assert (index.find(keys) == np.arange(1_000_000).clip(max=900_000)).all()
    assert [len(places) for places in split_by_owner(keys, 7)] == pytest.approx([1e6 / 7] * 7, 0.01)


@given(st.floats(-1e4, 1e4))
def test_the_logistic_loss_and_its_slope_at_any_margin(margin):
    block = Block(np.zeros(2, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32))
    miss = passes.Masses(np.zeros(1, np.float32), np.ones(1, np.float32))
    table = np.array([[margin, 0.0]])
    losses = loss_named("logistic").add_sums(block, table, passes.GRADIENT, miss, miss, [0])
    assert losses[0, 0] == pytest.approx(np.logaddexp(0, margin), rel=1e-12, abs=1e-300)
    assert table[0, 1] == pytest.approx(expit(margin), rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("count", [1, 30, 5000])
def test_a_row_of_many_events_is_held_out_as_that_many_rows_would_be(count):
    events = np.full(20_000, float(count))
    held = holdout.held_out(events, events, np.arange(20_000, dtype=np.uint32), 0, 5)
    np.testing.assert_allclose(held.sum(axis=0), count, rtol=1e-6)
    np.testing.assert_allclose(held.mean(axis=1), count / 5, rtol=0.05)
    np.testing.assert_allclose(held.std(axis=1), math.sqrt(count * 0.2 * 0.8), rtol=0.05)
