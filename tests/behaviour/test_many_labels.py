import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from tests.samples import as_lists, label_problem, write_libsvm


def test_each_label_gets_its_own_logistic_regression(train, evaluate, tmp_path):
    x, marks, _ = label_problem(labels=3)
    path = write_libsvm(tmp_path / "d.libsvm", x, as_lists(marks))
    model = train(path, l2=3, epochs=12, shards=3, owners=2)
    exact = LogisticRegression(C=1 / 3, tol=1e-8)
    expected = [log_loss(y, exact.fit(x, y).predict_proba(x)) for y in marks.T]
    found = evaluate(model, path, shards=2)["labels"]
    assert [label["logloss"] for label in found] == pytest.approx(expected, abs=1e-3)


def test_classes_are_predicted_out_of_fold(train, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"id": [f"r{i}" for i in range(300)], "day": np.arange(300) % 2})
    rows["site"] = random.choice(["a", "b", "c"], 300)
    rows["y"] = np.where(random.random(300) < 0.5, rows.site, random.choice(["a", "b", "c"], 300))
    rows.to_csv(path := tmp_path / "d.csv", index=False)
    folds = {"oof": tmp_path / "oof.csv", "id": "id", "group": "day", "folds": 2}
    train(path, "y", ignore="day", l2=2, epochs=9, shards=2, **folds)
    found, exact = pd.read_csv(folds["oof"]), LogisticRegression(C=1 / 2, tol=1e-8)
    how = {"groups": rows.day, "cv": LeaveOneGroupOut(), "method": "predict_proba"}
    expected = cross_val_predict(exact, pd.get_dummies(rows.site), rows.y, **how)
    assert (list(found), list(found.id)) == (["id", "a", "b", "c"], list(rows.id))
    np.testing.assert_allclose(found[["a", "b", "c"]], expected, atol=2e-3)
