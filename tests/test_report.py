"""The report's figures against scikit-learn and NumPy, and what its page says."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve
from typer.testing import CliRunner

import hivemix
from hivemix import HivemixError
from hivemix.cli import app
from hivemix.report.charts import Axis
from hivemix.report.page import short_name
from hivemix_core import residuals
from hivemix_core.feature_origins import origins_of
from hivemix_core.features.recipe import Column, Recipe
from tests.contribution_samples import (
    MARKUP,
    contributions_in,
    machine,
    marked_up_report,
    matrix_model,
    shares_in,
    shares_of,
)
from tests.ensembles import ensemble_like
from tests.samples import label_problem, matrix_of, sparse_problem, weights_of, write_lines
from tests.test_stored import ROWS, STORED


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags = "", set()
        self.feed(re.sub(r"(?s)<style>.*?</style>", "", source := path.read_text(), count=1))
        assert not re.search(r'[" ,M]-?(nan|inf)[" ,%]|>-?nan|None', source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def dense_rows(count):
    random = np.random.default_rng(1)
    x = random.normal(size=(count, 80)) * (random.random((count, 80)) < 0.2)
    return x, (random.random(count) < matrix_model().predict(x) ** 2).astype(int)


@pytest.mark.parametrize("weighted", [False, True])
def test_roc_and_lift_of_few_rows_are_exact(weighted):
    x, y = sparse_problem()  # with ties
    weights = np.arange(len(y)) % 3 + 0.5 if weighted else np.ones(len(y))
    (curves,) = matrix_model().evaluate(x, y, weight=weights, details=True, shards=3)["curves"]
    scores, ranking = matrix_model().predict(x), curves["ranking"]
    expected = roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    names = "false_positive_rate", "true_positive_rate", "threshold"
    np.testing.assert_allclose([ranking[name] for name in names], np.array(expected)[:, 1:], 1e-6)
    above = [np.average(y, weights=weights * (scores >= t)) for t in ranking["threshold"]]
    np.testing.assert_allclose(ranking["lift"], np.divide(above, np.average(y, weights=weights)))


def test_the_curves_of_many_rows_have_few_points_and_all_are_on_the_true_curve():
    x, y = dense_rows(30_000)
    (curves,) = matrix_model().evaluate(x, y, details=True, shards=5, threads=3)["curves"]
    scores, ranking = matrix_model().predict(x), curves["ranking"]
    *rates, thresholds = roc_curve(y, scores, drop_intermediate=False)
    places = np.searchsorted(-thresholds, np.negative(ranking["threshold"]))
    assert len(places) < 2100 and places[-1] == len(thresholds) - 1
    for name, rate in zip(("false_positive_rate", "true_positive_rate"), rates, strict=True):
        np.testing.assert_allclose(ranking[name], rate[places], atol=1e-12)
        assert np.diff(ranking[name]).max() < 0.005
    observed, predicted = calibration_curve(y, scores, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(curves["calibration"]["observed"], observed, atol=0.005)
    np.testing.assert_allclose(curves["calibration"]["predicted"], predicted, atol=0.005)


def test_calibration_of_few_rows_is_exact():
    x, y = dense_rows(500)
    found = matrix_model().evaluate(x, y, details=True, shards=2)["curves"][0]["calibration"]
    expected = calibration_curve(y, matrix_model().predict(x), n_bins=10, strategy="quantile")
    np.testing.assert_allclose([found["observed"], found["predicted"]], expected)


@pytest.mark.parametrize("labels", [3, 8])
def test_few_labels_have_a_curve_each_and_many_are_pooled(labels):
    x, marks, _ = label_problem(120, labels=labels)
    model = hivemix.train(x, marks, l2=1, epochs=4)
    results, scores = model.evaluate(x, marks, details=True, shards=2), model.predict(x)
    pairs = (
        zip(marks.T, scores.T, strict=True) if labels == 3 else [(marks.ravel(), scores.ravel())]
    )
    for curve, (y, some) in zip(results["curves"], pairs, strict=True):
        expected = roc_curve(y, some, drop_intermediate=False)[1][1:]
        np.testing.assert_allclose(curve["ranking"]["true_positive_rate"], expected)
    if labels == 8:
        observed, _ = calibration_curve(y, some, n_bins=10)
        np.testing.assert_allclose(curve["calibration"]["observed"], observed)
    weights = matrix_of(model, 40)[:, :-1]
    spreads = np.abs(weights) * x.toarray().std(axis=0)
    label, feature = np.unravel_index(spreads.argmax(), spreads.shape)
    first = results["features"][0]
    assert (first["label"], first["feature"]) == (str(label), str(feature))
    assert (first["weight"], first["spread"]) == pytest.approx(
        (weights[label, feature], spreads.max())
    )


@pytest.fixture(scope="module")
def crossed(log):
    return hivemix.train(log, "y", ignore="id,w", cross="ad,day", l2=1, epochs=4)


def parts_of(model, log):
    """Each column's contribution to each row, going by a pattern for its names."""
    patterns = {"ad & day": "ad#.*&day#.*", "ad": "ad#[^&]*", "day": "day#.*", "price": "price.*"}
    rows = contributions_in(model.explain(log, 9))
    return {
        column: [sum(v for k, v in row.items() if re.fullmatch(pattern, k, re.S)) for row in rows]
        for column, pattern in patterns.items()
    }


def test_shares_are_covariances_with_the_margin(crossed, log):
    results = crossed.evaluate(log, weight="w", details=True, shards=3)
    parts = parts_of(crossed, log)
    assert shares_in(results) == pytest.approx(shares_of(parts, log.w))
    spread = np.sqrt(np.cov(parts["ad"], aweights=log.w, bias=True))
    assert results["columns"][0] == {
        "column": "ad",
        "share": pytest.approx(shares_in(results)["ad"]),
        "spread": pytest.approx(spread),
    }


def test_a_column_that_is_the_same_in_every_row_has_no_share(crossed, log):
    shares = shares_in(results := crossed.evaluate(log, details=True, fix={"price": 3}))
    assert results["columns"][-1]["spread"] == 0
    assert shares["price"] == pytest.approx(0, abs=1e-9) and sum(shares.values()) == pytest.approx(
        1
    )


def test_an_ensemble_has_the_shares_of_its_mean_weights(crossed, log):
    ensemble = ensemble_like(crossed, 5, "vote")
    means = (ensemble.weights.to_pandas().groupby("feature").weight.sum() / 5).reset_index()
    mean = hivemix.Model(pa.table(means), crossed.settings)
    found = shares_in(ensemble.evaluate(log, details=True, shards=2))
    assert found == pytest.approx(shares_of(parts_of(mean, log)))


def test_the_shares_of_classes_are_pooled():
    rows = ROWS[["shop", "dear", "title"]].fillna("")
    model = hivemix.train(rows, "shop", task="multiclass", l2=1, epochs=4)
    weights = model.weights.to_pandas().pivot(index="feature", columns="label", values="weight")
    parts = {}
    for column in ("dear", "title"):
        each = weights.reindex(f"{column}#" + rows[column].astype(str)).fillna(0)
        parts[column] = (each - each.mean()).to_numpy().ravel()
    assert shares_in(model.evaluate(rows, details=True, shards=2)) == pytest.approx(
        shares_of(parts)
    )


def test_the_strongest_features_of_an_fm_count_their_pairs():
    (x, y), (model, *_) = sparse_problem(), machine()
    each = pd.DataFrame(contributions_in(model.explain(x, 80)))
    expected = each.fillna(0).std(ddof=0).nlargest(20)
    found = pd.DataFrame(model.evaluate(x, y, details=True, shards=3)["features"])
    assert list(found.feature) == list(expected.index)
    np.testing.assert_allclose(found.spread, expected)
    np.testing.assert_allclose(found.present, each.notna().mean()[expected.index], atol=0.002)
    assert list(found.weight) == [model.weights["weight"][int(f)].as_py() for f in found.feature]


def test_namespaces_are_the_columns_of_vw_text(tmp_path):
    rows = [(i % 3, i % 5, i % 2) for i in range(90)]
    lines = [f"{int(a + b > 3)} |u x{a} |v y{b} | z{c}" for a, b, c in rows]
    model = hivemix.train(path := write_lines(tmp_path / "d.vw", lines), cross="u,v", l2=1)
    names = {"u": "u^x{0}", "v": "v^y{1}", "(no namespace)": "z{2}", "u & v": "u^x{0}&v^y{1}"}
    weights = weights_of(model)
    parts = {k: [weights.get(name.format(*row), 0) for row in rows] for k, name in names.items()}
    assert shares_in(model.report(path, tmp_path / "r.html")) == pytest.approx(shares_of(parts))


def test_awkward_names_find_their_columns():
    columns = [Column(name, "text") for name in ("a", "a#b", "x@y", "é (1)")]
    columns += [Column("n", "decimal", {"4": []}), Column("at", "date"), Column("tags", "array")]
    recipe = Recipe(columns, [["é (1)", "at", "a"], ["é (1)", "at"], ["tags", "n"]])
    expected = {"a#": "a", "a#c#d": "a", "a#b#c": "a#b", "x@y#1": "x@y", "a#R&D": "a", "n": "n"}
    expected |= {"n@4#[1,2)": "n", "at@hour#3": "at", "sale": "tags", "gender#M": "gender"}
    expected |= {"é (1)#\n&at@weekday#1": "é (1) & at", "é (1)#1&at#&a#2": "é (1) & at & a"}
    expected |= {"sale&n@4#[1,2)": "tags & n"}
    names = pa.array(list(expected), pa.large_string())
    found = origins_of(names, {"layout": "table", "recipe": recipe.to_plain()})
    assert found.to_pylist() == list(expected.values())


def test_residuals_are_on_the_scale_that_was_fitted(monkeypatch):
    model, weights = hivemix.load(STORED / "ridge.parquet"), np.arange(len(ROWS)) % 3
    found = model.evaluate(ROWS, weight=weights, details=True, shards=3)["residuals"]
    errors = np.log1p(ROWS.price) - model.margins(ROWS)
    np.testing.assert_allclose(
        sorted(found["points"]["residual"]), sorted(errors[weights > 0]), atol=1e-6
    )
    masses, _ = np.histogram(errors, found["histogram"]["edges"], weights=weights)
    np.testing.assert_allclose(found["histogram"]["shares"], masses / weights.sum())
    means = found["calibration"]
    gaps = np.subtract(means["observed"], means["predicted"])
    assert gaps @ means["weight"] == pytest.approx(errors @ weights)
    monkeypatch.setattr(residuals, "SAMPLE_ROWS", 30)
    assert model.evaluate(ROWS, details=True, shards=3)["residuals"]["rows"] == 30


@pytest.mark.parametrize(
    ("name", "where", "says"),
    [
        ("linear.parquet", None, ["ROC", "Lift", "Calibration", "Loss by epoch", "shop#"]),
        ("linear.parquet", "dear = 1", ["where dear = 1", "none for one class"]),
        ("ridge.parquet", None, ["Residuals", "log(1 + y)", "do not apply", "title@word#"]),
        ("ridge.parquet", "price = 20.07", ["nothing to share", "contribution varies"]),
        ("labels.parquet", "dear = 0", ["the same in every row", "for label sold"]),
        ("classes.parquet", None, ["Accuracy", "among 3 classes"]),
        ("ensemble.parquet", None, ["One epoch", "mean of the models' log odds"]),
        ("fm.parquet", None, ["half of each pair", "the factors, on all rows"]),
        ("blend.safetensors", None, ["none has a share", "Loss by epoch: ridge binary"]),
    ],
)
def test_each_kind_of_model_has_its_page(name, where, says, tmp_path):
    model = hivemix.load(STORED / name)
    results = model.report(STORED / "rows.csv", out := tmp_path / "r.html", where=where)
    plain = model.evaluate(STORED / "rows.csv", where=where)
    assert plain.items() <= json.loads(json.dumps(results, allow_nan=False)).items()
    text = Page(out).text
    assert [words for words in [name, "rows.csv", *says] if words not in text] == []


def test_a_hivemall_model_has_shares_for_its_fields_and_no_epochs(tmp_path):
    dump = write_lines(tmp_path / "dump.tsv", ["0\t-1", "sex#m\t2", "sex#f\t0.5", "age\t0.25"])
    rows = {"features": [["sex#m", "age:4"], ["sex#f", "age:2"]] * 2, "y": [1, 0, 0, 0]}
    results = hivemix.import_model(dump).report(rows, out := tmp_path / "r.html", "y")
    assert shares_in(results) == pytest.approx({"sex": 0.75, "features": 0.25})
    assert "trained elsewhere" in Page(out).text


def test_names_stay_text(tmp_path):
    page = Page(marked_up_report(tmp_path))
    assert not page.tags & {"script", "img", "b"}
    assert all(f"{role}{MARKUP}" in page.text for role in ("column", "value", "class"))


@pytest.mark.parametrize("url", ["s3a://key:se/cr?et@bucket/day=1?token=x", "hdfs://host/day=1/"])
def test_a_url_is_named_by_its_last_part(url):
    assert short_name(url) == "day=1"


def test_the_page_replaces_no_input(tmp_path):
    ROWS.to_csv(data := tmp_path / "rows.csv", index=False)
    (model := hivemix.load(STORED / "linear.parquet")).save(stored := tmp_path / "model")
    for out, message in (
        (data, "an input"),
        (stored, "an input"),
        ("hdfs:///r.html", "local file"),
    ):
        with pytest.raises(HivemixError, match=message):
            model.report(data, out)


def test_the_commands(tmp_path):
    def run(command, *options):
        inputs = STORED / "linear.parquet", STORED / "rows.csv"
        arguments = map(str, [command, *inputs, *options])
        return CliRunner().invoke(app, list(arguments), catch_exceptions=False).stdout

    out = tmp_path / "r.html"
    assert run("report", "--out", out, "--by", "shop") == f"Wrote {out}, about 120 rows.\n"
    assert "Groups" in Page(out).text
    assert json.loads(run("report", "--out", out, "--json")).keys() >= {"out", "auc", "columns"}
    assert run("predict", "--explain").split("\n")[0].endswith("_5,explain_rest")
    assert run("predict", "--top", 2).split("\n")[0].endswith("_2,explain_rest")
    assert json.loads(run("predict", "--out", out, "--json")) == {"out": str(out), "rows": 120}
    with pytest.raises(HivemixError, match="--json needs --out"):
        run("predict", "--json")


@settings(max_examples=60)
@given(st.lists(st.floats(-1e15, 1e15).filter(lambda v: not 0 < abs(v) < 1e-40), min_size=1))
def test_an_axis_holds_its_values_and_its_ticks_differ(values):
    axis = Axis("", values)
    assert all(0 <= axis.place(value, 0, 300) <= 300 for value in values)
    assert 2 <= len(set(map(axis.spelled, axis.ticks))) == len(axis.ticks) <= 8
