"""Dates, printed arrays and words against slow and obvious parsers."""

import json
import re
from contextlib import suppress
from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from hivemix import HivemixError
from hivemix_core.features.dates import date_parts
from hivemix_core.features.feature_arrays import array_terms
from hivemix_core.features.recipe import Column
from hivemix_core.features.words import word_terms
from tests.fuzz.soups import assert_agree, fewer, soup_of, spoiled
from tests.samples import rows_of
from tests.test_parsers import cells, slow_word

moments = st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1))
DAYS = {"%Y-%m-%d": None, "%d.%m.%Y": None, "%b %d, %Y": None, "%d/%m/%Y": True, "%m/%d/%y": False}
CLOCKS = ["", " %H:%M", "T%H:%M:%S.%fZ", " %H:%M:%S+09:00", " %I:%M:%S %p"]


@given(moments, st.sampled_from(list(DAYS)), st.sampled_from(CLOCKS))
def test_dates_are_read_as_they_were_written(moment, day, clock):
    (parts,) = date_parts(cells([moment.strftime(day + clock)]), DAYS[day]).tolist()
    assert parts == [moment.month, moment.day, moment.isoweekday(), moment.hour if clock else -1]


@fewer
@given(spoiled(moments.map("{:%Y-%m-%d %H:%M}".format), *"09-:/ é\0"))
def test_a_spoiled_date_is_refused_or_read_as_it_stands(text):
    with suppress(HivemixError):
        (parts,) = date_parts(cells([text]), None).tolist()
        year, month, day, *clock = map(int, re.findall(r"\d+", text))
        assert parts == [month, day, datetime(year, month, day).isoweekday(), [*clock, -1][0]]


def words_of(texts):
    terms, _ = word_terms(cells(texts), Column("c", "words", weighting="sequence"))
    return [[name.removeprefix("c@word#") for name, _ in row] for row in rows_of(terms)]


@given(st.lists(soup_of(*"aZé7 ,-\n\0日の", "x" * 40), min_size=1, max_size=3), st.text())
def test_words(texts, anything):
    *found, _ = words_of([*texts, anything])
    assert found == [re.findall("[a-zé7]+|[日の]", text.lower()) for text in texts]


def features_of(texts):
    return rows_of(array_terms(cells(texts)))


items = st.lists(st.none() | soup_of(*"aé,'\"\\]\n", "x" * 40).map("f{}:2".format), max_size=3)


@given(st.lists(spoiled(items.map(json.dumps), *'",[]{', '],"x":[', "\\u"), max_size=2))
def test_arrays_printed_as_json(texts):
    def slow(texts):
        rows = [json.loads(text) if text.strip(" ") else [] for text in texts]
        if not all(type(row) is list and {*map(type, row)} <= {str, type(None)} for row in rows):
            raise ValueError(texts)
        rows = [[slow_word(item) for item in row if item is not None] for row in rows]
        if not all(name.encode() for row in rows for name, _ in row):
            raise ValueError(texts)
        return rows

    assert_agree(slow, features_of, ['["a"]', *texts])


@given(st.lists(st.lists(soup_of(*"aé, '\\]").map("f{}g".format), max_size=3), min_size=1))
def test_arrays_printed_by_python_are_read_right_or_refused(rows):
    try:
        assert features_of(list(map(repr, rows))) == [[(name, 1) for name in r] for r in rows]
    except HivemixError:
        assert re.search(r"[,'\\]", "".join(map("".join, rows)))
