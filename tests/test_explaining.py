"""Each row's contributions, against plain NumPy."""

import csv
import itertools

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hivemix
from hivemix import HivemixError
from tests.contribution_samples import contributions_in, machine, matrix_model
from tests.samples import label_problem, matrix_of, sparse_problem, vector_of, write_csv
from tests.test_stored import ROWS, STORED


@pytest.mark.parametrize("top", [1, 3, 90])
def test_the_largest_are_listed_in_order_and_the_rest_makes_up_the_margin(top):
    x, _ = sparse_problem()
    *weights, bias = vector_of(model := matrix_model(), 80)
    table = model.explain(x, top, shards=3)
    for row, found in zip(x.toarray() * weights, contributions_in(table), strict=True):
        largest = [i for i in np.argsort(-np.abs(row))[:top] if row[i]]
        assert list(found) == list(map(str, largest))
        np.testing.assert_allclose(list(found.values()), row[largest], 1e-6)
    parts = table.to_pandas().filter(regex="bias|contribution|rest")
    assert (parts.explain_bias == bias).all()
    np.testing.assert_allclose(parts.sum(axis=1), model.margins(x), atol=1e-12)
    np.testing.assert_allclose(table["prediction"], model.predict(x), 1e-6)
    assert top < 90 or not parts.explain_rest.any()


def test_features_that_the_model_lacks_are_not_listed():
    model = hivemix.train(ROWS[["shop", "dear"]], "dear", l2=1)
    known, unknown = contributions_in(model.explain({"shop": ["a", "new"]}))
    assert (list(known), unknown) == (["shop#a"], {})


def test_each_feature_of_an_fm_takes_half_of_its_pairs():
    x, _ = sparse_problem(100)
    model, weights, factors = machine()
    table = model.explain(x, 80, shards=2)
    for row, found in zip(x.toarray(), contributions_in(table), strict=True):
        expected = {i: weights[i] * row[i] for i in np.flatnonzero(row)}
        for i, j in itertools.permutations(list(expected), 2):
            expected[i] += factors[i] @ factors[j] * row[i] * row[j] / 2
        assert found == pytest.approx({str(i): v for i, v in expected.items()}, abs=1e-5)
    parts = table.to_pandas().filter(regex="bias|contribution")
    np.testing.assert_allclose(parts.sum(axis=1), model.margins(x), atol=1e-10)


@pytest.mark.parametrize("outcome", [1, 2], ids=["labels", "classes"])
def test_of_many_labels_the_likeliest_is_explained(outcome):
    x, y = (problem := label_problem())[0], problem[outcome]
    task = "multiclass" if y.ndim == 1 else None
    model = hivemix.train(x, y, task=task, l2=1, epochs=4)
    weights, table = matrix_of(model, 40), model.explain(x, 40, shards=2)
    likeliest = model.margins(x).argmax(axis=1)
    assert table["explain_label"].to_pylist() == [model.labels[i] for i in likeliest]
    np.testing.assert_allclose(table["explain_bias"], weights[likeliest, -1])
    for row, found in zip(
        x.toarray() * weights[likeliest, :-1], contributions_in(table), strict=True
    ):
        assert found == pytest.approx({str(i): row[i] for i in np.flatnonzero(row)}, 1e-6)


def test_a_regression_on_text_adds_up_to_the_log_of_its_prediction():
    table = hivemix.load(STORED / "ridge.parquet").explain(ROWS, 2).to_pandas()
    margins = table.filter(regex="bias|contribution|rest").sum(axis=1)
    np.testing.assert_allclose(np.expm1(margins), table.prediction)
    assert table.explain_feature_1.str.startswith("title@word#").any()


def test_a_fixed_column_contributes_as_it_is_scored():
    rows = contributions_in(
        hivemix.load(STORED / "linear.parquet").explain(ROWS, 50, fix={"shop": "b"})
    )
    assert {name for row in rows for name in row if name.startswith("shop")} == {"shop#b"}


def test_names_that_a_spreadsheet_would_run_stay_text(tmp_path):
    data = write_csv(tmp_path / "d.csv", "=sum,y", [('a,"b', 1), ("c", 0)] * 20)
    model = hivemix.train(data, "y", l2=1)
    model.write_predictions(data, out := tmp_path / "out.csv", "row", explain=2)
    header, first, *_ = csv.reader(out.open())
    assert header[:4] == ["row", "prediction", "explain_bias", "explain_feature_1"]
    assert (first[3], first[5:]) == ("'=sum#a,\"b", ["", "", "0"])
    model.write_predictions(data, exact := tmp_path / "out.parquet", "row", explain=2)
    assert pq.read_table(exact) == model.explain(data, 2, "row")
    assert pd.read_parquet(exact).explain_feature_1[0] == '=sum#a,"b'


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ensemble.parquet", {}, "an ensemble: its margin is not a sum"),
        ("blend.safetensors", {}, "a blend: its margin"),
        ("mlp.safetensors", {}, "a net: its margin"),
        ("linear.parquet", {"actual": True}, "nothing for --explain to do"),
        ("linear.parquet", {"explain": 1001}, "from 1 to 1,000 contributions, not 1001"),
        ("linear.parquet", {"explain": 2.5}, "not 2.5"),
        ("linear.parquet", {"keep": "explain_rest"}, "cannot keep a column named 'explain_rest'"),
    ],
)
def test_what_has_no_meaning_is_refused(name, options, message, tmp_path):
    model, out = hivemix.load(STORED / name), tmp_path / "out.csv"
    with pytest.raises(HivemixError, match=message):
        model.write_predictions(ROWS.assign(explain_rest=1), out, **{"explain": True} | options)
    assert not out.exists()
