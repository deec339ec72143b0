import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils.estimator_checks import check_estimator
from typer.testing import CliRunner

import hivemix
from hivemix import HivemixError, HivemixRegressor
from hivemix.cli import app
from tests.samples import listings, sparse_problem, vector_of, write_csv, write_libsvm

TEXT = {"label": "price", "log_target": True, "text": "title"}


@pytest.fixture(scope="module")
def problem():
    x, _ = sparse_problem()
    random = np.random.default_rng(1)
    return x, 50 + x @ random.normal(size=80) + random.normal(size=600), random.uniform(0, 3, 600)


@settings(max_examples=8)
@given(st.sampled_from([1e-6, 1, 1e9]), st.sampled_from([0, -1e6]), st.sampled_from([0.1, 30]))
def test_ridge_is_scikit_learns_in_any_unit(problem, unit, origin, l2):
    x, y, weights = problem
    y = (y + origin) * unit / 10
    oracle = Ridge(alpha=l2).fit(x.toarray(), y, weights)
    model = hivemix.train(x, y, weight=weights, learner="ridge", l2=l2, shards=2)
    expected = [*oracle.coef_, oracle.intercept_]
    np.testing.assert_allclose(vector_of(model, 80), expected, rtol=0, atol=1e-3 * unit)


def test_binary_ridge_ranks_as_scikit_learns():
    x, y = sparse_problem()
    model = hivemix.train(x, y, learner="ridge", l2=3)
    oracle = RidgeClassifier(alpha=3).fit(x.toarray(), y)
    assert np.corrcoef(model.margins(x), oracle.decision_function(x))[0, 1] > 0.99999
    assert model.predict(x).mean() == pytest.approx(y.mean(), abs=0.02)


def test_the_chosen_l2_is_near_the_best_and_one_epoch_learns(problem, tmp_path):
    x, y, _ = problem
    path = write_libsvm(tmp_path / "d.libsvm", x[:400], y[:400])
    best = min(
        metrics.root_mean_squared_error(y[400:], Ridge(l2).fit(x[:400], y[:400]).predict(x[400:]))
        for l2 in (0.1, 0.3, 1, 3, 10)
    )
    assert hivemix.train(path).evaluate(x[400:], y[400:])["rmse"] < 1.02 * best
    hurried = hivemix.train(path, epochs=1).evaluate(x[400:], y[400:])
    assert hurried["rmse"] < 0.9 * hurried["constant_rmse"]


def test_the_errors_are_scikit_learns_in_all_and_by_group():
    rows = listings().assign(w=np.arange(400) % 4)
    model = hivemix.train(rows, "price", text="title", weight="w", task="regression")
    rows.loc[1, "price"], rows.loc[2, "price"] = 0, 1e14  # far outside what training saw
    rows["predicted"], result = model.predict(rows), model.evaluate(rows, by="shop", shards=3)
    for found, some in [
        (result, rows),
        *zip(result["groups"], dict(list(rows.groupby("shop"))).values(), strict=True),
    ]:
        pair, weights = (some.price, some.predicted), {"sample_weight": some.w}
        rmsle = metrics.root_mean_squared_log_error(some.price, some.predicted.clip(0), **weights)
        assert found["rmsle"] == pytest.approx(rmsle)
        assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair, **weights))
        assert found["mae"] == pytest.approx(metrics.mean_absolute_error(*pair, **weights))
    assert model.evaluate(rows.assign(price=-rows.price))["rmsle"] is None


def test_out_of_fold_predictions_are_those_of_models_without_their_groups(problem, tmp_path):
    (x, y, _), groups = problem, np.arange(600) % 3
    out = tmp_path / "oof.parquet"
    model = hivemix.train(x, y, log_target=True, l2=2, oof=out, folds=3, group=groups)
    expected = np.empty(600)
    for held in (groups == group for group in range(3)):
        oracle = Ridge(alpha=2).fit(x[~held].toarray(), np.log1p(y[~held]))
        expected[held] = np.expm1(oracle.predict(x[held].toarray()))
    np.testing.assert_allclose(pd.read_parquet(out).prediction, expected, rtol=1e-4)
    rmsle = metrics.root_mean_squared_log_error(y, expected)
    assert model.summary["out_of_fold"]["rmsle"] == pytest.approx(rmsle, 1e-3)


@pytest.mark.parametrize(
    ("labels", "options", "task"),
    [
        (np.arange(200) / 8, {}, "regression"),
        (np.arange(200) % 5, {}, "multiclass"),
        (np.arange(200) % 5, {"learner": "ridge"}, "regression"),
        (np.arange(200) % 2, {"learner": "ridge"}, None),
        (np.arange(200) % 2, {"task": "regression"}, "regression"),
        (np.arange(200), {"log_target": True}, "regression"),
        (np.full(200, 7.5), {"task": "regression"}, "regression"),
    ],
)
def test_the_task_follows_from_the_label_and_the_learner(labels, options, task):
    model = hivemix.train({"x": np.arange(200) % 10}, labels, l2=1, **options)
    assert model.summary.get("task") == task
    assert np.isfinite(model.predict({"x": [3, 77]})).all()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 1] * 50 + [2], {"learner": "ridge"}, "line 102.*'2' is not a label"),
        ([1, 2] * 50, {"learner": "ridge"}, "--task regression"),
        (range(300), {}, "--task multiclass.*--task regression"),
        ([*range(50), ""], {"learner": "ridge"}, "line 52.*Every row needs one"),
        ([*range(50), "ask"], {"learner": "ridge"}, "line 52.*'ask' is not a number"),
        ([*range(50), "inf"], {"task": "regression"}, "line 52.*not a finite"),
        ([*range(50), -1], {"log_target": True}, "line 52.*below 0"),
        (
            [*range(50), 1225],
            {"log_target": True, "shards": 3},
            "1225 is the sum of all the others",
        ),
        (range(50), {"log_target": True, "task": "binary"}, "is for regression"),
        (range(50), {"task": "regression", "learner": "hinge"}, "no learner 'hinge'"),
        (range(50), {"task": "regression", "method": "ipm"}, "--method lbfgs"),
        (range(50), {"task": "regression", "sample_negatives": 0.5}, "does not go with"),
        (range(50), {"task": "regression", "rank": 4}, "goes with --learner fm"),
    ],
)
def test_labels_and_options_that_are_refused(tmp_path, labels, options, message):
    path = write_csv(tmp_path / "d.csv", "x,y", [("a", label) for label in labels])
    with pytest.raises(HivemixError, match=message):
        hivemix.train(path, "y", **options)


def test_a_start_must_predict_the_same_thing():
    rows = listings()
    model = hivemix.train(rows, "price", task="regression", l2=1)
    with pytest.raises(HivemixError, match="predicts a number, and this one the log of a number"):
        hivemix.train(rows, "price", log_target=True, start=model)


def test_the_commands(tmp_path, monkeypatch):
    def run(command):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        return result.stdout

    monkeypatch.chdir(tmp_path)
    (rows := listings()).to_csv("d.tsv", sep="\t", index=False)
    said = run("train d.tsv --label price --log-target --text title --out model")
    assert "learner ridge" in said and "RMSLE 0." in said
    run("predict model d.tsv --out p.csv")
    rmsle = metrics.root_mean_squared_log_error(rows.price, pd.read_csv("p.csv").prediction)
    assert json.loads(run("evaluate model d.tsv --json"))["rmsle"] == pytest.approx(rmsle)
    assert f"RMSLE  {rmsle:.6g}" in run("evaluate model d.tsv --by shop")
    assert "title@word#gold\n" in run("inspect model --top 3")
    run("predict model d.tsv --actual --out p.csv")
    assert pd.read_csv("p.csv").prediction.tolist() == rows.price.tolist()


def test_the_estimator_keeps_scikit_learns_conventions():
    check_estimator(HivemixRegressor(l2=1.0), on_skip=None)
    rows = listings()
    fitted = HivemixRegressor(text="title", log_target=True).fit(
        rows[["title", "shop"]], rows.price
    )
    assert fitted.score(rows[["title", "shop"]], rows.price) > 0.7
