"""hivemix as scikit-learn estimators."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import issparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data

from hivemix.tensor_model import TensorModel
from hivemix.training import train
from hivemix_core.features.terms import BIAS
from hivemix_core.jit import Array
from orchestrator.support import LINEAR, TASK_LEARNERS

_LARGEST_MARGIN = 700.0  # whose exponential is still finite


# scikit-learn reads the parameters from the signature of `__init__`, which `dataclass` writes.
@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):
    l2: float | None = None
    l1: float | None = None
    min_count: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    categorical: Any = ()
    numeric: Any = ()
    cross: Any = ()
    shards: int | None = None
    threads: int | None = None
    seed: int = 0
    text: Any = ()
    weighting: Any = None
    max_words: int | None = None
    seeds: int | None = None
    rank: int | None = None
    layers: Any = None
    embedding: int | None = None
    filters: int | None = None
    filter_width: int | None = None
    units: Any = None
    batch_size: int | None = None
    dropout: float | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, y: Any, task: str, sample_weight: Any) -> Self:
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64)
            if not sample_weight.any():
                raise ValueError("Every sample weight is zero.")
        check_consistent_length(X, y, sample_weight)
        self.model_ = train(X, y, task=task, weight=sample_weight, **self.get_params())
        summary = self.model_.summary
        self.l2_, self.n_iter_ = summary.get("l2"), summary.get("epochs", 1)
        return self

    def _coefficients(self) -> Array:
        if self.model_.settings["learner"] not in LINEAR:
            raise AttributeError("only a linear model has one weight for a column")
        if self.model_.settings["layout"] != "matrix":
            raise AttributeError("a model of a data frame has named features: see model_.weights")
        if "ensemble" in self.model_.settings:
            raise AttributeError("an ensemble has many weights for a column: see model_.weights")
        weights = self.model_.weights.filter(pc.field("feature") != BIAS)
        labels = self.model_.labels
        rows = weights["label"].cast(pa.int64()).to_numpy() if labels else 0
        coefficients = np.zeros((len(labels) or 1, self.n_features_in_))
        coefficients[rows, weights["feature"].cast(pa.int64()).to_numpy()] = weights["weight"]
        return coefficients

    def _bias(self) -> Any:
        if isinstance(self.model_, TensorModel):
            raise AttributeError("a net or a blend has no one intercept")
        return self.model_.bias

    def _margins(self, X: Any) -> Array:
        """Scoring a matrix checks its values, and sooner than scikit-learn would."""
        if (
            hasattr(self, "model_")
            and not hasattr(self, "feature_names_in_")
            and (type(X) is np.ndarray or issparse(X))
            and X.shape[1:] == (self.n_features_in_,)
            and (margins := self.model_._margins_in_process(X, None, self.threads)) is not None
        ):
            return margins
        check_is_fitted(self)
        return self.model_.margins(self._checked(X, reset=False), threads=self.threads)

    def _checked(self, X: Any, reset: bool) -> Any:
        names = getattr(X, "column_names", getattr(X, "columns", None))
        is_frame = names is not None and all(isinstance(name, str) for name in names)
        as_table = is_frame if reset else self.model_.settings["layout"] == "table"
        if not as_table:
            return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        X = X if is_frame else check_array(X, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X if is_frame else dict(zip(self.feature_names_in_, X.T, strict=True))


@dataclass(kw_only=True, eq=False, repr=False)
class HivemixClassifier(ClassifierMixin, _Estimator):
    """A classifier, by default linear. The parameters are those of `hivemix.train`.

    `y` holds two classes or more, or is a matrix of 0 and 1 with a column for each label.

    A matrix's columns are used as they are. A data frame's become features as a file's do, so it
    may hold text, ids, dates and missing values. `model_` is the fitted `hivemix.Model`.

    >>> X, y = [[0.0], [1.0], [2.0], [3.0]], ["no", "no", "yes", "yes"]
    >>> HivemixClassifier().fit(X, y).predict([[0.5], [2.5]]).tolist()
    ['no', 'yes']
    """

    learner: Any = "logistic"
    method: str = "lbfgs"
    mix: str | None = None
    bags: int | None = None
    sample_negatives: float | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        of_many = self.method == "lbfgs" and self.epochs not in (1, 2) and not self.sample_negatives
        tags.classifier_tags.multi_class = of_many and self.learner in TASK_LEARNERS["multiclass"]
        tags.classifier_tags.multi_label = of_many and self.learner in TASK_LEARNERS["multilabel"]
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = self._checked(X, reset=True)
        return self._fit(X, *self._outcome(y), sample_weight)

    @property
    def intercept_(self) -> Array:
        return np.atleast_1d(self._bias())

    @property
    def coef_(self) -> Array:
        """For each class or label, a weight for each column of a matrix. See also `model_`."""
        return self._coefficients()

    def decision_function(self, X: Any) -> Array:
        return self._margins(X)

    def predict_proba(self, X: Any) -> Array:
        margins = self.decision_function(X)
        if self._task == "multiclass":
            return softmax(margins, axis=1)
        return _both_chances(margins) if self._task == "binary" else expit(margins)

    def predict(self, X: Any) -> Array:
        margins = self.decision_function(X)
        if self._task == "multiclass":
            return self.classes_[margins.argmax(axis=1)]
        marks = (margins > 0).astype(int)
        return self.classes_[marks] if self._task == "binary" else marks

    @property
    def _task(self) -> str:
        return self.model_.summary.get("task", "binary")

    def _outcome(self, y: Any) -> tuple[Array, str]:
        """`y` as `train` takes it, and its task. Labels and classes are named by their places."""
        tags = self.__sklearn_tags__().classifier_tags
        if y is not None and is_multilabel(y) and tags.multi_label:
            y = check_array(y, accept_sparse="csr", dtype=None, input_name="y")
            self.classes_ = np.arange(y.shape[1])
            return y, "multilabel"
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2 and not tags.multi_class:
            raise ValueError(
                "Only binary classification is supported with these parameters. The target is "
                "multiclass."
            )
        return places, "multiclass" if len(self.classes_) > 2 else "binary"


@dataclass(kw_only=True, eq=False, repr=False)
class HivemixRegressor(RegressorMixin, _Estimator):
    """A regressor, by default ridge. It takes data and parameters as `HivemixClassifier` does.

    >>> X, y = [[0.0], [1.0], [2.0], [3.0]], [1.0, 3.0, 5.0, 7.0]
    >>> HivemixRegressor(l2=0).fit(X, y).predict([[10.0]]).round(3).tolist()
    [21.0]
    """

    learner: Any = "ridge"
    log_target: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = self._checked(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        return self._fit(X, y, "regression", sample_weight)

    @property
    def intercept_(self) -> float:
        return self._bias()

    @property
    def coef_(self) -> Array:
        """A weight for each column of a matrix. See also `model_`."""
        return self._coefficients()[0]

    def predict(self, X: Any) -> Array:
        margins = self._margins(X)
        return self.model_._outcome.predictions(margins)


def _both_chances(margins: Array) -> Array:
    """From one exponential, and with no subtraction, which would lose a small chance."""
    odds = np.exp(margins.clip(-_LARGEST_MARGIN, _LARGEST_MARGIN))
    chances = np.empty((len(odds), 2))
    np.multiply(odds, np.divide(1, 1 + odds, out=chances[:, 0]), out=chances[:, 1])
    return chances
