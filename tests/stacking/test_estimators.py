import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import StackingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from hivemix import StackClassifier, StackRegressor
from tests.stacking.samples import fitted, problem


@pytest.mark.parametrize("estimator", [StackRegressor, StackClassifier])
def test_the_checks_of_scikit_learn(estimator):
    """Some give three classes a matrix that cannot be whole models' predictions."""
    results = check_estimator(estimator("linear", folds=2, threads=1), on_fail=None, on_skip=None)
    errors = [result["exception"] for result in results if result["status"] == "failed"]
    assert [e for e in errors if "each model must have" not in f"{e} {e.__cause__}"] == []
    assert len(errors) <= (len(results) // 3 if estimator is StackClassifier else 0)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_matrix_holds_the_models_side_by_side(task):
    predictions, targets = rows = problem(task)
    y = np.array(["ant", "bee", "cat"])[targets.argmax(1)] if task == "multiclass" else targets
    X, groups = np.hstack(predictions.transpose(2, 0, 1)), np.arange(400) % 7
    estimator = (StackRegressor if task == "regression" else StackClassifier)("avg,weights,linear")
    estimator.fit(X, y, groups=groups.astype(str))
    predict = getattr(estimator, "predict_proba", estimator.predict)
    expected = fitted(task, rows, groups=groups).blend.predict(predictions)
    assert predict(X) == pytest.approx(expected)
    assert predict(predictions) == pytest.approx(expected)
    assert (estimator.summary_["task"], estimator.summary_["groups"]) == (task, 7)


@pytest.mark.parametrize("classes", [2, 3])
def test_as_the_final_estimator_of_scikit_learns_stacking(classes):
    X, y = load_iris(return_X_y=True)
    y = np.maximum(y, 3 - classes)
    models = [("bayes", GaussianNB()), ("margins", LinearSVC(random_state=0))]
    stack = StackingClassifier(models, StackClassifier("linear")).fit(X[::2], y[::2])
    assert stack.score(X[1::2], y[1::2]) > 0.9
