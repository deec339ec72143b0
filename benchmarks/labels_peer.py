"""Fit scikit-learn's one-vs-rest LIBLINEAR to multi-label LIBSVM, and store the weights.

    python labels_peer.py TRAIN OUT.npy SETTINGS C [C ...]

Of several C, the best on a fifth of the rows is chosen, and then fitted to all of them.
"""

import json
import sys
from typing import Any

import joblib  # type: ignore[import-untyped]
import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer


def read(path: Any, labels: int | None = None, columns: int | None = None) -> tuple[Any, Any]:
    x, lists = load_svmlight_file(str(path), multilabel=True, zero_based=True, n_features=columns)
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    return x, MultiLabelBinarizer(classes=labels and range(labels)).fit_transform(lists)


def fitted(x: Any, y: Any, c: float, settings: dict[str, Any]) -> Any:
    """A row for each label: its weights, and last its bias."""
    one = LogisticRegression(solver="liblinear", C=c, random_state=0, **settings)
    with joblib.parallel_config("threading"):  # LIBLINEAR frees the GIL, and processes start slowly
        models = OneVsRestClassifier(one, n_jobs=-1).fit(x, y).estimators_
    return np.array([np.append(model.coef_, model.intercept_) for model in models])


def log_loss(weights: Any, x: Any, y: Any) -> float:
    margins = x @ weights[:, :-1].T + weights[:, -1]
    return float(np.mean(np.logaddexp(0, margins) - y * margins))


def main(train: str, out: str, settings_text: str, *candidates: str) -> None:
    (x, y), settings = read(train), json.loads(settings_text)
    held = np.arange(len(y)) % 5 == 0

    def held_loss(c: float) -> float:
        return log_loss(fitted(x[~held], y[~held], c, settings), x[held], y[held])

    best = min(map(float, candidates), key=held_loss) if candidates[1:] else float(candidates[0])
    np.save(out, fitted(x, y, best, settings))


if __name__ == "__main__":
    main(*sys.argv[1:])
