import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tests.samples import as_lists, label_problem, write_libsvm


def test_each_label_gets_its_own_logistic_regression(train, evaluate, tmp_path):
    x, marks, _ = label_problem(labels=3)
    path = write_libsvm(tmp_path / "d.libsvm", x, as_lists(marks))
    model = train(path, l2=3, epochs=12, shards=3, owners=2)
    exact = LogisticRegression(C=1 / 3, tol=1e-8)
    expected = [log_loss(y, exact.fit(x, y).predict_proba(x)) for y in marks.T]
    found = evaluate(model, path, shards=2)["labels"]
    assert [label["logloss"] for label in found] == pytest.approx(expected, abs=1e-3)
