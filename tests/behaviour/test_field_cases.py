"""Faults that users have hit in other tools, each with the result that is right."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hivemix
from hivemix import HivemixError
from hivemix.cli import app
from hivemix_core.formats.table_text import read_rows
from tests.samples import (
    assert_learned_base,
    assert_same,
    base_rows,
    weights_of,
    write_csv,
    write_lines,
)


@pytest.fixture
def table(tmp_path):
    def write(rows, header="site,y", name="d.csv"):
        return write_csv(tmp_path / name, header, rows)

    return write


@pytest.fixture
def fitted(train, predict):
    """Predictions for the rows that a model was trained on."""

    def fit(path, **options):
        label = "y" if path.suffix in (".csv", ".parquet") else None
        return predict(train(path, label, **options), path)

    return fit


def with_prices(rows):
    prices = np.random.default_rng(0).uniform(1, 99, len(rows)).round(2).tolist()
    return [[site, price, y] for (site, y), price in zip(rows, prices, strict=True)]


def write_parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


@pytest.mark.parametrize(
    ("name", "line"), [("d.csv", "{},{}"), ("d.libsvm", "{1} {0}:1"), ("d.vw", "{1} |s {0}")]
)
def test_label_conventions(fitted, tmp_path, name, line):
    results = []
    for labels in (("0", "1"), ("-1", "1"), ("-1", "+1"), ("no", "Yes"), ("FALSE", "true")):
        lines = [line.format(site, labels[y]) for site, y in base_rows(1, 2)]
        results.append(fitted(write_lines(tmp_path / name, ["site,y"] * ("csv" in name) + lines)))
        assert_same(results[-1], results[0])
    assert_learned_base(results[0], lines)


@pytest.mark.parametrize("label", ["oops", "NaN", "", "2", "0.5"])
def test_an_unreadable_label_is_never_a_zero(train, table, label):
    rows = base_rows()
    rows[10] = ("a", label)
    with pytest.raises(HivemixError, match=f"d.csv, line 12, column 'y': '{label}' is not a label"):
        train(table(rows), "y")


@pytest.mark.parametrize(
    "names",
    [
        ("red shoe", "shoe red"),
        ("red shoe", "red_shoe"),
        ("slot:1", "slot:2"),
        ("x|y", "x_y"),
        ("0042", "042"),
        ("two\nlines", "a\ttab"),
        ("123456789012345678901234567890", "123456789012345678901234567891"),
    ],
)
def test_values_stay_distinct_and_keep_their_names(train, predict, table, names):
    path = table(base_rows(*names), "ad size:px,y")
    model = train(path, "y")
    assert set(weights_of(model)) == {"(bias)", *(f"ad size:px#{name}" for name in names)}
    assert_learned_base(predict(model, path), base_rows())


def test_a_repeated_feature_adds_up(fitted, tmp_path):
    for options in ({}, {"epochs": 1}):
        results = []
        for words in ("sale sale new", "sale:2 new"):
            lines = [f"1 |t {words}", "-1 |t old"] * 50
            results.append(fitted(write_lines(tmp_path / "d.vw", lines), **options))
            arrays = write_parquet(
                tmp_path / "d.parquet", f=[words.split(), ["old"]] * 50, y=[1, 0] * 50
            )
            results.append(fitted(arrays, **options))
        for result in results[1:]:
            assert_same(result, results[0])


def test_an_index_is_a_name_and_is_never_shifted(train, predict, tmp_path):
    model = train(write_lines(tmp_path / "d.libsvm", (f"{y} {i}:1" for i, y in base_rows(0, 1))))
    assert 0.1 <= predict(model, write_lines(tmp_path / "b.libsvm", ["0 1:1"]))[0] <= 0.3
    assert 0.7 <= predict(model, write_lines(tmp_path / "a.libsvm", ["0:1"]))[0] <= 0.9


@pytest.mark.parametrize("value", ["inf", "-Infinity", "1e999", "about 3"])
def test_a_bad_number_names_its_line_and_column(train, table, value):
    rows = with_prices(base_rows())
    rows[30][1] = value
    with pytest.raises(HivemixError, match=f"d.csv, line 32, column 'price': '{value}' is not a"):
        train(table(rows, "site,price,y"), "y")


@pytest.mark.parametrize("method", [{}, {"epochs": 1}, {"method": "ipm"}, {"method": "bagging"}])
def test_the_largest_values_give_an_error_or_a_finite_model(table, tmp_path, method):
    rows = [
        (s, (-1) ** i * 10.0 ** (i % 101), 10 ** (i % 16), y)
        for i, (s, y) in enumerate(base_rows())
    ]
    lines = (f"{y} {w} |s {s} x:{np.sign(x) * w}" for s, x, w, y in rows)
    csv, text = table(rows, "site,x,w,y"), write_lines(tmp_path / "d.vw", lines)
    for path, outcome in ((csv, {"label": "y", "weight": "w"}), (text, {})):
        try:
            model = hivemix.train(path, **outcome, **method)
        except HivemixError as error:
            assert "overflowed. Scale down" in str(error)
            continue
        figures = [*weights_of(model).values(), model.evaluate(path)["logloss"]]
        assert np.isfinite([*figures, *model.predict(path)]).all()


def test_every_spelling_of_a_missing_number_is_the_same(train, predict, fitted, table, tmp_path):
    def rows(missing):
        return [
            [s, p if i % 10 else missing, y] for i, (s, p, y) in enumerate(with_prices(base_rows()))
        ]

    path = table(rows(""), "site,price,y")
    model = train(path, "y")
    assert {"price", "price#"} <= set(weights_of(model))
    expected = predict(model, path)
    assert_learned_base(expected, rows(""))
    for missing in ("\\N", "NaN"):
        assert_same(fitted(table(rows(missing), "site,price,y")), expected)
    site, price, y = zip(*rows(None), strict=True)
    assert_same(
        fitted(write_parquet(tmp_path / "d.parquet", site=site, price=price, y=y)), expected
    )


def test_null_is_an_ordinary_word_and_a_null_feature_is_nothing(train, predict, tmp_path):
    site, y = zip(*base_rows("NULL", None), strict=True)
    model = train(write_parquet(tmp_path / "d.parquet", site=site, y=y), "y")
    assert set(weights_of(model)) == {"(bias)", "site#NULL", "site#"}
    arrays = [[f"{site}:1"] for site, _ in base_rows()]
    model = train(write_parquet(tmp_path / "d.parquet", f=arrays, y=y), "y")
    scores = predict(model, write_parquet(tmp_path / "s.parquet", f=[["a:1", None], ["a:1"], None]))
    assert scores[0] == scores[1] > scores[2]


def test_null_is_an_ordinary_word_in_what_hive_pipes_to_a_worker():
    (rows,) = read_rows(io.BytesIO(b"NULL\n\\N\n"), pa.schema({"site": pa.string()}))
    assert rows["site"].to_pylist() == ["NULL", None]


def test_an_unscaled_column_does_no_harm(fitted, table):
    sizes = np.random.default_rng(0).uniform(1e8, 2e9, 400)
    results = [
        fitted(
            table(
                [(*row, n) for row, n in zip(base_rows(), sizes / unit, strict=True)],
                "site,y,bytes",
            )
        )
        for unit in (1, 1e6)
    ]
    assert_learned_base(results[0], sizes)
    assert np.abs(results[0] - results[1]).max() <= 0.02


def test_large_ids_beside_a_null_keep_every_digit(engine, train, table, tmp_path):
    rows = [*base_rows(2**53, 2**53 + 1), (None, 1)]
    site, y = zip(*rows, strict=True)
    for path in (table(rows), write_parquet(tmp_path / "d.parquet", site=site, y=y)):
        train(path, "y").write_predictions(path, tmp_path / "out.csv", keep="site", engine=engine)
        written = pd.read_csv(tmp_path / "out.csv", dtype={"site": str})[:400]
        assert written.site.tolist() == list(map(str, site[:400]))
        assert_learned_base(written.prediction.to_numpy(), base_rows())


def test_an_id_is_one_category_however_it_is_written(train, predict, table, tmp_path):
    model = train(table(base_rows(42, 7)), "y")
    (expected,) = predict(model, table([[42]], "site"))
    floats = write_parquet(tmp_path / "d.parquet", site=[42.0, None])
    assert predict(model, floats)[0] == expected
    scores = predict(model, table([["42.0"], ["4.2E1"], [" 42 "], ["042"]], "site"))
    assert scores.tolist()[:3] == [expected] * 3
    assert scores[3] < expected


def test_leading_zeros_reach_the_output(table, tmp_path):
    path = table(rows := base_rows("0042", "042"))
    hivemix.train(path, "y").write_predictions(path, tmp_path / "out.csv", keep="site")
    assert list(pd.read_csv(tmp_path / "out.csv", dtype=str).site) == [site for site, _ in rows]


def test_a_row_with_too_many_fields_names_its_line(train, table):
    rows = base_rows("two\nlines", "b")
    line = 2 + 50 + sum(site != "b" for site, _ in rows[:50])
    rows[50] = ("b", 1, "extra")
    with pytest.raises(HivemixError, match=f"d.csv, line {line}: the row has 3 fields"):
        train(table(rows), "y")


@pytest.mark.parametrize("shards", [1, 2, 8])
@pytest.mark.parametrize("key", [lambda r: -r[1], lambda r: r[1], lambda r: r[0]])
def test_sorted_input_and_many_shards(train, predict, table, key, shards):
    sites = table([["a"], ["b"]], "site", "sites.csv")
    model = train(table(sorted(base_rows(), key=key)), "y", shards=shards)
    assert (found := predict(model, sites)) == pytest.approx([0.8, 0.2], abs=0.04)
    assert found == pytest.approx(hivemix.train(table(base_rows()), "y").predict(sites), abs=0.05)


def test_more_shards_than_workers(table):
    model = hivemix.train(path := table(base_rows()), "y", shards=8, threads=1)
    assert model.summary["shards"] == 8
    assert_learned_base(model.predict(path), base_rows())


@pytest.mark.usefixtures("scripts_on_spark_alone")
def test_files_of_one_class_each(train, predict, table):
    files = [table([r for r in base_rows() if r[1] == y], name=f"{y}.csv") for y in (0, 1)]
    sites = table([["a"], ["b"]], "site", "sites.csv")
    for options in ({}, {"epochs": 1}, {"method": "ipm", "epochs": 2}):
        split = predict(train(files, "y", shards=2, **options), sites)
        whole = hivemix.train(table(base_rows()), "y", shards=2, **options).predict(sites)
        assert split == pytest.approx(whole, abs=0.05)


def test_down_sampled_negatives_and_aggregated_rows(train, predict, table):
    rows = [("a", 1, 1)] * 100 + [("a", 0, 10)] * 90 + [("b", 1, 1)] * 20 + [("b", 0, 10)] * 98
    sampled = train(table(rows, "site,y,w"), "y", weight="w")
    counts = table([("a", 100, 1000), ("b", 20, 1000)], "site,c,n")
    for model in (sampled, train(counts, clicks="c", impressions="n")):
        a, b = predict(model, counts)
        assert 0.07 <= a <= 0.13
        assert 0.01 <= b <= 0.04
        assert model.summary["positive_rate"] == pytest.approx(0.06)


def test_columns_are_matched_by_name(train, predict, table):
    rows = [(site, "pc" if (i + y) % 3 else "phone", y) for i, (site, y) in enumerate(base_rows())]
    model = train(table(rows, "site,device,y"), "y")
    expected = predict(model, table([("a", "pc"), ("b", "phone")], "site,device"))
    assert_same(predict(model, table([("pc", "a"), ("phone", "b")], "Device,SITE")), expected)
    wide = table([("x", "pc", "a", ""), ("z", "phone", "b", "?")], "note,device,site,y")
    assert_same(predict(model, wide), expected)
    with pytest.raises(HivemixError, match="no column 'device'"):
        predict(model, table([("a", "pc")], "site,dev"))


def test_unseen_categories_lose_no_row(train, predict, table):
    a, c, d, b = predict(train(table(base_rows()), "y"), table("acdb", "site"))
    assert b < c == d < a


def test_tied_scores_count_half(train, evaluate, table):
    model = train(table(base_rows()), "y")
    for rows, shards in ((base_rows(), 1), (base_rows(), 7), (sorted(base_rows()), 3)):
        assert evaluate(model, table(rows), shards=shards)["auc"] == pytest.approx(0.8, abs=1e-9)
    assert evaluate(model, table([("a", 1), ("a", 1), ("a", 0), ("a", 0)]))["auc"] == 0.5


def test_a_cut_model_scores_nothing(table, tmp_path):
    hivemix.train(data := table(base_rows()), "y", out=(path := tmp_path / "m.parquet"))
    whole, out = path.read_bytes(), tmp_path / "p.csv"
    for length in (len(whole) // 2, len(whole) - 1, 0):
        path.write_bytes(whole[:length])
        for command in (["predict", "--out", str(out)], ["evaluate"]):
            with pytest.raises(HivemixError, match=r"m\.parquet is incomplete"):
                app([*command, str(path), str(data)], standalone_mode=False)
    assert not out.exists()


def test_five_rows_make_a_model(train, predict, table):
    model = train(table([("a", 1), ("a", 1), ("b", 0), ("b", 0), ("a", 0)]), "y", shards=8)
    a, b = predict(model, table("ab", "site"))
    assert a > b


def test_a_model_of_five_rows_loads_and_outlasts_a_failed_run(table, tmp_path):
    rows, path = [("a", 1), ("a", 1), ("b", 0), ("b", 0), ("a", 0)], tmp_path / "m.parquet"
    hivemix.train(table(rows), "y", out=path)
    before = path.read_bytes()
    with pytest.raises(HivemixError, match="not a label"):
        hivemix.train(table([*rows, ("b", "oops")]), "y", out=path)
    assert path.read_bytes() == before
    a, b = hivemix.load(path).predict(table("ab", "site"))
    assert a > b
