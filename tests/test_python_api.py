import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import hivemix
from hivemix import HivemixClassifier, HivemixError
from tests.samples import assert_same, base_rows, sparse_problem, write_libsvm


@pytest.fixture
def frame():
    frame = pd.DataFrame(base_rows(), columns=["site", "y"])
    random = np.random.default_rng(0)
    frame["price"] = pd.Series(random.uniform(size=400)).mask(frame.index % 9 == 0)
    frame["user"] = pd.Series(random.integers(50, size=400)).mask(frame.index % 7 == 0)
    frame["kind"] = pd.Categorical(random.choice(["x", "y"], 400))
    frame["mobile"] = random.random(400) < 0.5
    frame["mixed"] = [1, "one", None, 2**70] * 100
    frame["at"] = pd.date_range("2024-01-01", periods=400, freq="5h", tz="Asia/Tokyo")
    return frame


def test_a_frame_a_table_and_their_files_give_one_model(frame, tmp_path):
    frame.to_csv(tmp_path / "d.csv")
    typed = frame.astype({"mixed": "string"}).set_axis(frame.index[::-1].tolist())
    typed.to_parquet(tmp_path / "d.parquet")
    table = pa.Table.from_pandas(typed, preserve_index=False)
    expected = hivemix.train(frame, "y").predict(frame)
    for data in (table, table.to_reader(), str(tmp_path / "d.csv"), tmp_path / "d.parquet"):
        assert_same(hivemix.train(data, "y").predict(frame), expected)
    model = hivemix.train(frame.drop(columns="y"), frame.y == 1)
    assert_same(model.predict(tmp_path / "d.csv"), expected)


def test_matrices_and_libsvm_text_give_one_model(tmp_path):
    x, y = sparse_problem()
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    expected = hivemix.train(path)
    for matrix in (x, x.tocsc(), x.toarray()):
        assert_same(hivemix.train(matrix, y).predict(path), expected.predict(matrix))
    assert expected.evaluate(x, y) == pytest.approx(expected.evaluate(path))
    with pytest.raises(HivemixError, match="carry their own labels and weights"):
        expected.evaluate(path, weight="w")
    with pytest.raises(HivemixError, match="trained on libsvm data, so it cannot score table"):
        expected.predict({"0": [1.0]})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.eye(2), {}, "name the outcome"),
        (np.eye(2), {"label": [1, 0, 1]}, "3 values for 2 rows"),
        (np.eye(2), {"label": np.ones((2, 2, 2))}, "one-dimensional"),
        (np.array([[1], [np.inf]]), {"label": [1, 0]}, "row 2, .* not a finite number"),
        (np.ones(2), {"label": [1, 0]}, "two dimensions"),
        (7, {}, "cannot read a int"),
        ("absent.csv", {}, "no data file at absent.csv"),
        (np.eye(2), {"label": [1, 0], "l2": -1}, "--l2"),
        (np.eye(2), {"label": [1, 0], "l2": float("nan")}, "--l2"),
        (np.eye(2), {"label": [1, 0], "epochs": 0}, "--epochs"),
        (np.eye(2), {"label": [1, 0], "method": "magic"}, "Choose from: lbfgs, ipm"),
        (np.eye(2), {"label": [1, 0], "engine": "abacus"}, "Choose from: local"),
        (np.eye(2), {"label": [1, 0], "memory": "lots"}, "--memory"),
        (np.eye(2), {"label": [1, 0], "clicks": [1, 0]}, "take the place of --label"),
        (np.eye(2), {"clicks": [1, 0]}, "go together"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(HivemixError, match=message):
        hivemix.train(data, **options)


def test_kept_text_stays_text_in_a_spreadsheet(tmp_path):
    notes = ["=1+1", "@x", "-2+cmd|' /c'!A0", "-5", "-id_7", "0042", 'a,"b"\nc']
    model = hivemix.train({"site": ["a", "b"], "y": [1, 0]}, "y")
    rows = {"site": ["a"] * len(notes), "=note": notes}
    model.write_predictions(rows, tmp_path / "out.csv", keep=["=note"])
    model.write_predictions(rows, tmp_path / "out.parquet", keep=["=note"])
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)["'=note"].tolist()
    assert written == [f"'{note}" for note in notes[:3]] + notes[3:]
    assert pd.read_parquet(tmp_path / "out.parquet")["=note"].tolist() == notes


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_estimator_passes_scikit_learns_checks():
    statuses = [result["status"] for result in check_estimator(HivemixClassifier())]
    assert statuses.count("passed") > 50


def test_the_estimator_has_scikit_learns_coefficients():
    x, y = sparse_problem()
    ours = HivemixClassifier(l2=4).fit(x, y)
    theirs = LogisticRegression(C=1 / 4, tol=1e-10, max_iter=1000).fit(x, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


def test_the_estimator_takes_a_raw_frame(frame):
    labels = frame.pop("y").map({0: "miss", 1: "click"})
    assert cross_val_score(HivemixClassifier(), frame, labels, cv=2).mean() > 0.75
