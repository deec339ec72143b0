"""hivemix as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from hivemix.training import train
from hivemix_core.features.terms import BIAS
from hivemix_core.jit import Array


class HivemixClassifier(ClassifierMixin, BaseEstimator):
    """A binary linear classifier. The parameters are those of `hivemix.train`.

    A matrix's columns are used as they are. A data frame's become features as a file's do, so it
    may hold text, ids, dates and missing values. `model_` is the fitted `hivemix.Model`.

    >>> X, y = [[0.0], [1.0], [2.0], [3.0]], ["no", "no", "yes", "yes"]
    >>> HivemixClassifier().fit(X, y).predict([[0.5], [2.5]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        *,
        l2: float | None = None,
        l1: float | None = None,
        learner: str = "logistic",
        method: str = "lbfgs",
        mix: str | None = None,
        bags: int | None = None,
        min_count: int | None = None,
        sample_negatives: float | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        categorical: Any = (),
        numeric: Any = (),
        cross: Any = (),
        shards: int | None = None,
        threads: int | None = None,
        seed: int = 0,
    ) -> None:
        self.l2 = l2
        self.l1 = l1
        self.learner = learner
        self.method = method
        self.mix = mix
        self.bags = bags
        self.min_count = min_count
        self.sample_negatives = sample_negatives
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.categorical = categorical
        self.numeric = numeric
        self.cross = cross
        self.shards = shards
        self.threads = threads
        self.seed = seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = self._checked(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        if (kind := type_of_target(y)) != "binary":
            raise ValueError(f"Only binary classification is supported. The target is {kind}.")
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64)
            if not sample_weight.any():
                raise ValueError("Every sample weight is zero.")
        check_consistent_length(X, y, sample_weight)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.model_ = train(X, labels, weight=sample_weight, **self.get_params())
        self.l2_, self.n_iter_ = self.model_.summary["l2"], self.model_.summary["epochs"]
        return self

    @property
    def intercept_(self) -> Array:
        return np.array([self.model_.bias])

    @property
    def coef_(self) -> Array:
        """A weight for each column of a matrix. For a data frame, see `model_.weights`."""
        if self.model_.settings["layout"] != "matrix":
            raise AttributeError("a model of a data frame has named features: see model_.weights")
        if "ensemble" in self.model_.settings:
            raise AttributeError("an ensemble has many weights for a column: see model_.weights")
        names, weights = (column.to_numpy() for column in self.model_.weights.columns)
        coefficients = np.zeros((1, self.n_features_in_))
        coefficients[0, names[names != BIAS].astype(int)] = weights[names != BIAS]
        return coefficients

    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.margins(self._checked(X, reset=False), threads=self.threads)

    def predict_proba(self, X: Any) -> Array:
        margins = self.decision_function(X)
        return expit(np.column_stack([-margins, margins]))

    def predict(self, X: Any) -> Array:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def _checked(self, X: Any, reset: bool) -> Any:
        names = getattr(X, "column_names", getattr(X, "columns", None))
        is_frame = names is not None and all(isinstance(name, str) for name in names)
        as_table = is_frame if reset else self.model_.settings["layout"] == "table"
        if not as_table:
            return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        X = X if is_frame else check_array(X, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X if is_frame else dict(zip(self.feature_names_in_, X.T, strict=True))
