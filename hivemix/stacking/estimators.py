"""Stackers as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from hivemix.stacking.fitting import Fitting
from hivemix_core.jit import Array
from hivemix_core.stacking.tasks import TASKS, Rows


class _Stack(BaseEstimator):
    def __init__(
        self,
        stacker: Any = "all",
        *,
        folds: int = 5,
        seeds: int = 1,
        seed: int = 0,
        threads: int | None = None,
        progress: bool = False,
    ) -> None:
        self.stacker = stacker
        self.folds = folds
        self.seeds = seeds
        self.seed = seed
        self.threads = threads
        self.progress = progress

    def _checked(self, X: Any, y: Any) -> tuple[Array, Array]:
        options = {"dtype": np.float64, "multi_output": True, "ensure_min_samples": 2}
        return validate_data(self, _side_by_side(X), y, **options)

    def _checked_later(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, _side_by_side(X), reset=False, dtype=np.float64)

    def _by_label(self, X: Array) -> Array:
        if X.shape[1] % self.n_labels_:
            raise ValueError(
                f"X has {X.shape[1]} columns, and each model must have {self.n_labels_}: one for "
                "each label or class."
            )
        return np.ascontiguousarray(X.reshape(len(X), -1, self.n_labels_).mT)

    def _fit(self, task: str, predictions: Array, targets: Array, groups: Any) -> Self:
        check_consistent_length(targets, groups)
        if groups is not None:
            groups = np.unique(column_or_1d(groups), return_inverse=True)[1]
        fitting = Fitting(self.stacker, self.folds, self.seeds, self.seed, self.threads)
        rows = Rows(predictions, targets.astype(np.float64))
        models = [str(number) for number in range(predictions.shape[2])]
        self.blend_, self.summary_ = fitting.fit(TASKS[task], rows, groups, models, self.progress)
        return self

    n_labels_: int


class StackRegressor(RegressorMixin, _Stack):
    """Combines predictions of one or more numbers. The parameters are those of `hivemix.stack`.

    `X` has each model's columns side by side, as `np.hstack` leaves them.

    >>> X, y = [[1, 4], [2, 1], [3, 8], [4, 2], [5, 5]], [2.5, 1.5, 5.5, 3, 5]
    >>> StackRegressor("linear").fit(X, y).predict([[10, 20]]).round(2).tolist()
    [15.0]
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = self._checked(X, y)
        targets, self._row_shape = y.reshape(len(y), -1), y.shape[1:]
        self.n_labels_ = targets.shape[1]
        return self._fit("regression", self._by_label(X), targets, groups)

    def predict(self, X: Any) -> Array:
        predictions = self._by_label(self._checked_later(X))
        return self.blend_.predict(predictions).reshape(-1, *self._row_shape)


class StackClassifier(ClassifierMixin, _Stack):
    """Combines probabilities. The parameters are those of `hivemix.stack`.

    `y` holds classes, or is a 0/1 matrix of labels. `X` has each model's columns side by side: one
    for each class or label, but for two classes only the second's. A column that leaves [0, 1] in
    `fit` is taken for log odds, such as a `decision_function` gives.

    >>> X, y = [[0.1, 0.3], [0.9, 0.7]] * 3, ["no", "yes"] * 3
    >>> StackClassifier("avg").fit(X, y).predict_proba([[0.7, 0.9]]).round(2).tolist()
    [[0.2, 0.8]]
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = self._checked(X, y)
        check_classification_targets(y)
        self._has_labels = type_of_target(y) == "multilabel-indicator"
        if self._has_labels:
            self.classes_, targets = np.arange(y.shape[1]), y > 0
        else:
            self.classes_, classes = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            if len(self.classes_) < 2:
                raise ValueError("y has only one class.")
            targets = classes[:, None] == np.arange(len(self.classes_) == 2, len(self.classes_))
        self.n_labels_ = targets.shape[1]
        self._task = "binary" if self._has_labels or self.n_labels_ == 1 else "multiclass"
        self._are_margins = ((X < 0) | (X > 1)).any(0)
        return self._fit(self._task, self._chances(X), targets, groups)

    def predict_proba(self, X: Any) -> Array:
        given = self._chances(self._checked_later(X))
        chances = self.blend_.predict(given)
        return np.hstack([1 - chances, chances]) if self.n_labels_ == 1 else chances

    def predict(self, X: Any) -> Array:
        chances = self.predict_proba(X)
        return (chances > 0.5).astype(int) if self._has_labels else self.classes_[chances.argmax(1)]

    def _chances(self, X: Array) -> Array:
        chances = self._by_label(np.where(self._are_margins, expit(X), X.clip(0, 1)))
        if self._task == "multiclass":
            chances += np.finfo(float).tiny
            chances /= chances.sum(1, keepdims=True)
        return chances


def _side_by_side(X: Any) -> Any:
    """An array of `(rows, labels, models)` is welcome too."""
    return X.mT.reshape(len(X), -1) if isinstance(X, np.ndarray) and X.ndim == 3 else X
