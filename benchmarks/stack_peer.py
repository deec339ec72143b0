"""Stack with scikit-learn: a logistic regression on the models' logits, scored by five folds.

    python -m benchmarks.stack_peer OUT.csv LABELS.csv MODEL.csv [MODEL.csv ...]

It prints the cross-validated log loss, and writes its predictions for the same files.
"""

import sys
from typing import Any

import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict


def logits(models: list[pd.DataFrame]) -> Any:
    return logit(pd.concat(models, axis=1).clip(1e-7, 1 - 1e-7))


def stacked(models: list[pd.DataFrame], labels: pd.DataFrame) -> tuple[Any, float]:
    x, y = logits(models).loc[labels.index].to_numpy(), labels.iloc[:, 0].to_numpy()
    stacker = LogisticRegression(solver="newton-cholesky")
    loss = log_loss(y, cross_val_predict(stacker, x, y, cv=5, method="predict_proba"))
    return stacker.fit(x, y), loss


def _read(paths: list[str]) -> list[pd.DataFrame]:
    return [pd.read_csv(path, engine="pyarrow").set_index("id") for path in paths]


if __name__ == "__main__":
    out, truth, *paths = sys.argv[1:]
    fitted, loss = stacked(_read(paths), *_read([truth]))
    test = logits(_read(paths))
    pd.Series(fitted.predict_proba(test.to_numpy())[:, 1], test.index).to_csv(out)
    print(loss)
