"""Real data: the defaults against tuned LIBLINEAR, and fixed `l2` against scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_files
from sklearn.linear_model import LogisticRegression

import hivemix

OPTIONS = {
    "kdd12_click": {"label": "click", "ignore": "impression"},
    "criteo": {"label": "c1"},
    "avazu": {"label": "click", "ignore": "id"},
    "bank_marketing": {"label": "y"},
    "a9a": {},
    "w8a": {},
    "rcv1": {},
}


def gap_to_liblinear(folder, name, engine, **options):
    peer = json.loads((folder / "scores.json").read_text())["sets"][name]
    model = hivemix.train(folder / name / "train.*", engine=engine, **OPTIONS[name], **options)
    result = model.evaluate(folder / name / "test.*", engine=engine)
    assert (model.summary["rows"], result["rows"]) == (peer["train_rows"], peer["test_rows"])
    assert result["constant_logloss"] == pytest.approx(peer["constant"]["log_loss"], abs=1e-4)
    return result["logloss"] / peer["liblinear_tuned"]["log_loss"] - 1


@pytest.mark.parametrize(("name", "options"), [("kdd12_click", {"epochs": 9}), ("a9a", {})])
def test_no_tuning_beats_tuned_liblinear(engine, public_data, name, options):
    assert gap_to_liblinear(public_data, name, engine, **options) < 0


def test_defaults_are_near_tuned_liblinear_on_every_set_and_no_worse_on_average(public_data):
    gaps = [gap_to_liblinear(public_data, name, "local") for name in OPTIONS]
    assert max(gaps) <= 0.01
    assert np.mean(gaps) <= 0


def test_a9a_reaches_the_optimum(train, predict, public_data):
    paths = [public_data / "a9a" / f"{name}.libsvm.gz" for name in ("train", "test")]
    x, y, test_x, _ = load_svmlight_files(paths)
    oracle = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-10).fit(x, y)
    found = predict(train(paths[0], l2=10, shards=16, owners=3), paths[1])
    np.testing.assert_allclose(found, oracle.predict_proba(test_x)[:, 1], atol=2e-3)


def test_shards_and_row_order_do_not_move_the_auc(public_data, tmp_path):
    shuffled, test = (public_data / "kdd12_click" / f"{name}.csv.gz" for name in ("train", "test"))
    in_order = tmp_path / "sorted.csv"
    pd.read_csv(shuffled, dtype=str).sort_values(["click", "ad_id"]).to_csv(in_order, index=False)
    runs = [(shuffled, 1), (shuffled, 256), (in_order, 1), (in_order, 256)]
    models = [hivemix.train(path, shards=n, **OPTIONS["kdd12_click"]) for path, n in runs]
    assert np.ptp([model.evaluate(test)["auc"] for model in models]) < 0.001
