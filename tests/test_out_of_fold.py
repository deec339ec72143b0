"""`train --oof`, and the files of test predictions and of labels that go with it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

import hivemix
from hivemix import HivemixError
from hivemix_core.learners.holdout import folds_of
from tests.piped_engine import PipedEngine
from tests.samples import as_lists, label_problem, write_libsvm

X, MARKS, CLASSES = label_problem()
OUTCOMES = {"binary": MARKS[:, 0], "multilabel": MARKS, "multiclass": CLASSES}


def out_of_fold(tmp_path, *arguments, **options):
    model = hivemix.train(*arguments, oof=tmp_path / "oof.parquet", **options)
    return model, pd.read_parquet(tmp_path / "oof.parquet")


@pytest.mark.parametrize("task", OUTCOMES)
@pytest.mark.parametrize("grouped", [False, True])
def test_each_row_is_predicted_by_the_optimum_without_its_fold(tmp_path, task, grouped):
    y, exact = OUTCOMES[task], LogisticRegression(C=1 / 2, tol=1e-8)
    folds = np.arange(400) // 140 if grouped else folds_of(np.arange(400, dtype="u4"), 0, 3, None)
    options = {"task": task, "l2": 2, "folds": 3, "shards": 3, "group": folds if grouped else None}
    model, found = out_of_fold(tmp_path, X, y, **options)
    exact = OneVsRestClassifier(exact) if task == "multilabel" else exact
    expected = cross_val_predict(
        exact, X, y, groups=folds, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    assert list(found) == ["row", *(model.labels or ["prediction"])]
    assert list(found.pop("row")) == list(range(400))
    np.testing.assert_allclose(found, expected[:, -found.shape[1] :], atol=2e-3)
    loss = log_loss(y.ravel(), expected.ravel() if task == "multilabel" else expected)
    assert model.summary["out_of_fold"] == {"folds": 3, "logloss": pytest.approx(loss, abs=1e-3)}


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("binary", {}),
        ("binary", {"epochs": 4, "l2": 0.1}),
        ("binary", {"learner": "hinge", "l2": 0.1}),
        ("binary", {"l1": 0.1, "l2": 0.1, "min_count": 2}),
        ("multilabel", {"l2": 0.1}),
        ("multilabel", {"learner": "ranking", "l2": 0.1}),
    ],
)
def test_noise_shows_no_gain_and_the_model_is_unchanged(tmp_path, task, options):
    random = np.random.default_rng(0)
    x = random.random((400, 400)) < 0.03
    y = random.integers(0, 2, 400 if task == "binary" else (400, 3))
    model, found = out_of_fold(tmp_path, x, y, **options)
    assert roc_auc_score(y, model.margins(x)) > 0.8
    assert roc_auc_score(y, found.iloc[:, 1:]) < 0.58
    assert model.summary["out_of_fold"]["logloss"] > 0.68
    assert model.weights.equals(hivemix.train(x, y, **options).weights)


def test_a_rows_own_labels_do_not_set_its_calibration(tmp_path):
    """With nothing else to go by, the calibration is the rate in the other folds."""
    y, days = np.repeat([1, 0, 1, 0], [10, 90, 60, 40]), np.arange(200) // 100
    options = {"learner": "hinge", "l2": 1, "folds": 2, "group": days}
    _, found = out_of_fold(tmp_path, np.zeros((200, 1)), np.column_stack([y, 1 - y]), **options)
    np.testing.assert_allclose(found.iloc[[0, -1], 1:], [[0.6, 0.4], [0.1, 0.9]], atol=0.02)


@pytest.mark.parametrize("users", [40, 1500])
def test_a_group_never_straddles_folds(tmp_path, users):
    """Each user's rows share a label, which only another row of theirs could give away."""
    user = np.random.default_rng(0).permutation(np.arange(3000) % users)
    data = pd.DataFrame({"user": [f"u{number}" for number in user], "y": user % 2})
    _, leaky = out_of_fold(tmp_path, data, "y", l2=1)
    model, honest = out_of_fold(tmp_path, data, "y", group="user", shards=3)
    assert roc_auc_score(data.y, leaky.prediction) > 0.9
    assert honest.prediction.round(5).nunique() <= 5
    assert model.summary["validation"]["logloss"] > 0.68


def test_ids_groups_and_predictions_cross_a_pipe(tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"id": [f"r{i}" for i in range(300)], "day": np.arange(300) % 2})
    rows["site"] = random.choice(["a", "b", "c"], 300)
    rows["y"] = np.where(random.random(300) < 0.5, rows.site, random.choice(["a", "b", "c"], 300))
    rows.to_csv(path := tmp_path / "d.csv", index=False)
    folds = {"oof": tmp_path / "oof.csv", "id": "id", "group": "day", "folds": 2}
    with PipedEngine() as piped:
        hivemix.train(path, "y", ignore="day", l2=2, epochs=6, shards=2, engine=piped, **folds)
    found, exact = pd.read_csv(folds["oof"]), LogisticRegression(C=1 / 2, tol=1e-8)
    how = {"groups": rows.day, "cv": LeaveOneGroupOut(), "method": "predict_proba"}
    expected = cross_val_predict(exact, pd.get_dummies(rows.site), rows.y, **how)
    assert (list(found), list(found.id)) == (["id", "a", "b", "c"], list(rows.id))
    np.testing.assert_allclose(found[["a", "b", "c"]], expected, atol=2e-3)


def test_few_groups_fill_the_folds_evenly():
    sizes = [50, 30, 20, 20, 10, 10, 10]
    ids = np.repeat(np.arange(7, dtype="u4"), sizes)
    for seed in range(5):
        assert list(np.bincount(folds_of(ids, seed, 3, [list(range(7)), sizes]))) == [50] * 3


def test_ids_are_kept_as_written_and_are_no_feature(tmp_path, log):
    rows = log.assign(id=[f"{number:05}" for number in log.id], shown=3).query("day < 9")
    options = {"clicks": "y", "impressions": "shown", "weight": "w", "id": "id", "shards": 2}
    model, found = out_of_fold(tmp_path, rows, validation=rows, l2=5, **options)
    assert list(found.id) == list(rows.id)
    assert "id" not in [column["name"] for column in model.settings["recipe"]["columns"]]
    assert found.prediction.mean() == pytest.approx(rows.y.mean() / 3, abs=0.02)


@pytest.mark.parametrize("task", OUTCOMES)
@pytest.mark.parametrize("layout", ["libsvm", "csv"])
def test_predictions_and_labels_are_written_in_the_same_form(tmp_path, task, layout):
    y, label = as_lists(MARKS) if task == "multilabel" else OUTCOMES[task], None
    path = write_libsvm(tmp_path / "d.libsvm", X, y)
    if layout == "csv":
        rows = pd.DataFrame({"site": np.arange(400) % 3, "y": y, "w": np.arange(400) % 2})
        rows.to_csv(path := tmp_path / "d.csv", index=False)
        label = "y"
    model, held = out_of_fold(tmp_path, path, label, task=task, weight=label and "w", epochs=5)
    model.write_predictions(path, tmp_path / "p.csv", keep="row", shards=3)
    model.write_predictions(path, tmp_path / "y.csv", keep="row", actual=True, shards=3)
    predicted, actual = (pd.read_csv(tmp_path / name, index_col=0) for name in ("p.csv", "y.csv"))
    for frame in (predicted, actual):
        assert frame.reset_index().columns.equals(held.columns)
        assert list(frame.index) == list(held.row)
    marks = np.eye(5)[CLASSES] if task == "multiclass" else OUTCOMES[task].reshape(400, -1)
    assert np.array_equal(actual, marks)
    np.testing.assert_allclose(predicted, model.predict(path).reshape(400, -1), rtol=1e-6)


def test_a_real_column_named_row_is_never_taken_for_the_numbers(tmp_path, log):
    rows = log[["ad", "y"]].assign(row=log.id[::-1].to_numpy())
    with pytest.raises(HivemixError, match="has a column 'row'"):
        out_of_fold(tmp_path, rows, "y")
    model, held = out_of_fold(tmp_path, rows, "y", id="row", epochs=3)
    model.write_predictions(rows, tmp_path / "p.csv", keep="row")
    assert list(held.row) == list(pd.read_csv(tmp_path / "p.csv").row) == list(rows.row)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bagging"}, "--oof goes with --method lbfgs"),
        ({"epochs": 1}, "--oof needs --epochs 3"),
        ({"sample_negatives": 0.5}, "--sample-negatives does not go with --oof"),
        ({"folds": 1}, "--folds is a whole number from 2"),
        ({"group": "w"}, "--group needs 5 groups or more, and finds 4"),
        ({"group": "nobody"}, "has no column 'nobody'"),
        ({"id": "y"}, "is the outcome"),
        ({"out": "oof.csv"}, "name the same place"),
        ({"oof": "oof.csv.gz"}, "predictions are .csv"),
        ({"oof": None, "folds": 3}, "--folds goes with --oof"),
        ({"oof": None, "id": "id"}, "--id goes with --oof"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, monkeypatch, log, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HivemixError, match=message):
        hivemix.train(log, "y", **{"oof": "oof.csv", "out": "m.parquet"} | options)
    assert not list(tmp_path.iterdir())
