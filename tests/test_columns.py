"""How columns become features."""

import unicodedata
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hivemix
from hivemix import HivemixError
from hivemix_core.features.doubts import doubts
from hivemix_core.features.executor import table_terms
from hivemix_core.features.inference import infer_recipe
from hivemix_core.features.recipe import Roles
from tests.samples import assert_same, rows_of, weights_of, write_lines

MOMENTS = [datetime(2024, 1, 5, 7, 30) + timedelta(hours=29 * i) for i in range(40)]


def features(column, scored=None, **roles):
    """The reading that the column gets, and each row's features."""
    table = pa.table({"c": column})
    recipe = infer_recipe(table, Roles(**roles), [])
    pieces = table_terms(table if scored is None else pa.table({"c": scored}), recipe)
    rows = zip(*map(rows_of, pieces), strict=True)
    return recipe.columns[0].reading, [
        dict(pair for piece in row for pair in piece) for row in rows
    ]


@pytest.mark.parametrize(
    ("column", "reading", "first"),
    [
        (["NA", "US"], "text", {"c#NA"}),
        ([True, None], "flag", {"c#true"}),
        (["No", "YES"], "flag", {"c#false"}),
        ([1.5, 2.0], "code", {"c#1.5"}),
        (list(range(16)), "code", {"c#0"}),
        (list(range(64)), "whole", {"c#0", "c@4#[-inf,16)", "c@32#[-inf,2)"}),
        ([None, *range(64)], "whole", {"c#"}),
        (
            ["1.07E19", *map(str, range(63))],
            "whole",
            {"c#10700000000000000000", "c@4#[48,inf)", "c@32#[62,inf)"},
        ),
        (["02134", *map(str, range(10000, 10064))], "text", {"c#02134"}),
        (["12e3", "a1f0", "bb01", *map(str, range(1000, 1020))], "text", {"c#12e3"}),
        ([i + 0.25 for i in range(64)], "decimal", {"c", "c@4#[-inf,15.8)", "c@32#[-inf,1.8)"}),
        ([None, *np.linspace(0, 1, 64)], "decimal", {"c#"}),
        (MOMENTS, "date", {"c@weekday#5", "c@hour#7", "c@day#5", "c@month#1"}),
        ([m.date() for m in MOMENTS], "date", {"c@weekday#5", "c@day#5", "c@month#1"}),
        ([m.time() for m in MOMENTS], "date", {"c@hour#7"}),
        ([None, *MOMENTS], "date", {"c#"}),
        ([[3, 9], [4]], "array", {"3", "9"}),
        (["[3, 9]", "[4]"], "array", {"3", "9"}),
        (["9.3.5", "9.3.4", "8.0.1", *(f"{i}.1" for i in range(20))], "text", {"c#9.3.5"}),
        (["guest"] * 9 + list(map(str, range(64))), "text", {"c#guest"}),
    ],
)
def test_readings_need_no_flags(column, reading, first):
    found, rows = features(column)
    assert (found, set(rows[0])) == (reading, first)


def test_decimals_are_not_taken_for_categories_because_of_a_common_word():
    with pytest.raises(HivemixError, match=r"'unknown' is not a number.*--categorical c"):
        features(["unknown"] * 99 + [f"{i}.5" for i in range(30)])


@pytest.mark.parametrize("negative", ["\u2212{}", "({})", "{}-", "$-{}", "(${})"])
def test_negatives_in_other_spellings_do_not_make_categories_of_numbers(negative):
    column = [(negative if i % 2 else "{}").format(i + 0.5) for i in range(64)]
    with pytest.raises(HivemixError, match=r"row 2, .*(negative number|with a unit)"):
        features([*column, "unknown"])


DECOMPOSED = unicodedata.normalize("NFD", "café")


@pytest.mark.parametrize(
    ("name", "column", "doubt"),
    [
        ("site", [DECOMPOSED, "日本", "b"], "Unicode NFD"),
        ("tags", [[DECOMPOSED], []], "Unicode NFD"),
        ("site", [DECOMPOSED, *["café"] * 20], None),
        ("order_date", [45300, None, 45400], "spreadsheet's dates"),
        ("created_at", np.linspace(45300, 45400, 50), "spreadsheet's dates"),
        ("salary", [45300, 45400], None),
        ("day", [1, 45300], None),
        ("embedding", ["[0.5, -0.25]", "[1 2]"], "printed vectors"),
        ("ids", ["[3, 9]", "[4]"], None),
    ],
)
def test_what_may_not_be_meant_is_doubted(name, column, doubt):
    sample = pa.table({name: column})
    found = doubts(sample, "table", infer_recipe(sample, Roles(), []))
    assert [doubt in text and repr(name) in text for text in found] == [True] * bool(doubt)


def test_flags_choose_one_reading():
    assert features(list(range(64)), categorical=["c"])[1][5] == {"c#5": 1}
    assert features([0, 0, 2, 2], numeric=["c"])[1][3]["c"] == 1


def test_decimals_are_standardised_clipped_and_bucketed_evenly():
    values = np.random.default_rng(0).lognormal(size=3200)
    _, rows = features(values)
    standard = [row["c"] for row in rows]
    assert (np.mean(standard), np.std(standard)) == pytest.approx((0, 1), abs=1e-4)
    assert set(pd.Series([n for row in rows for n in row if "@32" in n]).value_counts()) == {100}
    assert features(values, scored=[1e20])[1][0]["c"] == max(standard)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M+09:00", "%Y/%m/%d %H:%M"),
        *("%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"),
    ],
)
def test_date_spellings_read_the_same(spelling):
    assert features([moment.strftime(spelling) for moment in MOMENTS]) == features(MOMENTS)


def test_an_ambiguous_date_order_is_never_guessed():
    dates = ["01/02/2024", "03/04/2024"]
    with pytest.raises(HivemixError, match="--day-first or --month-first"):
        features(dates)
    assert "c@month#2" in features(dates, day_first=True)[1][0]
    assert "c@month#1" in features(dates, day_first=False)[1][0]
    with pytest.raises(HivemixError, match="'01/02/2024' is not a date"):
        features(MOMENTS, scored=dates)


@pytest.mark.parametrize(
    "column",
    [
        [["é#x", "b:2"], [], None],
        ['["\\u00e9#x","b:2",null]', "[]", ""],
        ["[é#x, b:2]", "[]", "\\N"],
        ["['é#x', 'b:2']", "[]", None],
        pa.array([[("é#x", 1), ("b", 2)], [], None], pa.map_(pa.string(), pa.int8())),
    ],
)
def test_feature_arrays_typed_or_printed(column):
    assert features(column) == ("array", [{"é#x": 1, "b": 2}, {}, {}])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"f": [["a"], ["a", "city:Osaka"]]}, {}, "row 2, column 'f': cannot read the feature"),
        ({"f": ['["a"]', '["a", b]']}, {}, "row 2, column 'f': .* not a JSON array"),
        ({"f": ["['a']", "['a' 'b']"]}, {}, "row 2, column 'f': .* as JSON"),
        ({"f": [{"a": 1}, {"a": 2}]}, {}, "column 'f' holds struct.*--ignore"),
        ({"f": ["1", "x"]}, {"numeric": "f"}, "row 2, column 'f': 'x' is not a number"),
        ({"f": "ab", "w": [1, -1]}, {"weight": "w"}, "row 2, column 'w': '-1' is not a weight"),
        ({"f": "ab", "w": [None, 1]}, {"weight": "w"}, "row 1, column 'w': '' is not a weight"),
        ({"f": "ab"}, {"cross": "f,y"}, "--cross needs feature columns, and 'y'"),
        ({"f": "ab"}, {"cross": "f"}, "two or more"),
        ({"f": "ab"}, {"categorical": "Y"}, "spell each column one way"),
        ({"f": "ab"}, {"ignore": "g"}, "no column 'g'"),
        ({"f": "ab"}, {"categorical": "f", "numeric": "f"}, "both categorical and numeric"),
    ],
)
def test_bad_columns_name_the_cause(columns, options, message):
    table = {name: list(values) for name, values in columns.items()} | {"y": [0, 1]}
    with pytest.raises(HivemixError, match=message):
        hivemix.train(table, "y", **options)


@pytest.mark.parametrize(("clicks", "message"), [(9, "more clicks than"), (0.5, "not a count")])
def test_bad_counts(clicks, message):
    with pytest.raises(HivemixError, match=f"row 2, column 'c': .*{message}"):
        hivemix.train({"f": ["a", "b"], "c": [1, clicks], "n": [5, 5]}, clicks="c", impressions="n")


def test_a_cross_learns_what_its_columns_cannot():
    log = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 2)), columns=["a", "b"])
    log["y"] = log.a ^ log.b
    assert hivemix.train(log, "y").evaluate(log)["logloss"] > 0.6
    assert hivemix.train(log, "y", cross=["a", "b"]).evaluate(log)["logloss"] < 0.05


def test_vw_namespaces_are_crossed_and_ignored_like_columns(tmp_path):
    lines = ["1 |u a b:2 |ad x:3 y |id 1", "0 |u a |id 2", "0 |ad y |u b", "1 |id 3"]
    by_hand = [
        "1 |u a b:2 |ad x:3 y | u^a&ad^x:3 u^a&ad^y u^b&ad^x:6 u^b&ad^y:2",
        *("0 |u a", "0 |ad y |u b | u^b&ad^y", "1 |"),
    ]
    path, spelled_out = (
        write_lines(tmp_path / "d.vw", lines),
        write_lines(tmp_path / "e.vw", by_hand),
    )
    model, expected = hivemix.train(path, cross="u,ad", ignore="id"), hivemix.train(spelled_out)
    assert weights_of(model) == pytest.approx(weights_of(expected))
    assert_same(model.predict(path), expected.predict(spelled_out))
    with pytest.raises(HivemixError, match="no namespace 'user'"):
        hivemix.train(path, cross="user,ad")
    with pytest.raises(HivemixError, match="carry their own labels"):
        hivemix.train(path, weight="w")
