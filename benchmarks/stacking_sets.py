"""Base models' predictions on public and generated data, written as `hivemix stack` reads them."""

import gzip
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import datasets, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

Split = tuple[Any, Any]  # features and targets
Set = tuple[Split, Split, Mapping[str, Any]]


def _libsvm(folder: Path, **options: Any) -> list[Split]:
    with (
        gzip.open(folder / "train.libsvm.gz") as train,
        gzip.open(folder / "test.libsvm.gz") as test,
    ):
        loaded = datasets.load_svmlight_files([train, test], **options)
    return [(loaded[i].toarray(), loaded[i + 1]) for i in (0, 2)]


def yeast(data: Path) -> Set:
    """14 labels, 4 models."""
    columns = MultiLabelBinarizer(classes=range(14))
    splits = _libsvm(data / "yeast", multilabel=True)
    train, test = ((x, columns.fit_transform(y)) for x, y in splits)
    models = {
        "logistic": OneVsRestClassifier(linear_model.LogisticRegression()),
        "trees": ensemble.ExtraTreesClassifier(100, min_samples_leaf=2, random_state=0),
        "knn": neighbors.KNeighborsClassifier(20),
        "bayes": OneVsRestClassifier(naive_bayes.GaussianNB()),
    }
    return train, test, models


def a9a(data: Path) -> Set:
    """One label, 4 models."""
    train, test = ((x, (y > 0).astype(int)) for x, y in _libsvm(data / "a9a"))
    models = {
        "logistic": linear_model.LogisticRegression(C=0.1),
        "boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
        "forest": ensemble.RandomForestClassifier(30, min_samples_leaf=5, random_state=0),
        "bayes": naive_bayes.BernoulliNB(),
    }
    return train, test, models


def digits(data: Path) -> Set:
    """10 classes, 3 models. The data comes with scikit-learn."""
    x, y = datasets.load_digits(return_X_y=True)
    tested = np.arange(len(y)) % 3 == 0
    models = {
        "logistic": linear_model.LogisticRegression(),
        "forest": ensemble.RandomForestClassifier(random_state=0),
        "mlp": neural_network.MLPClassifier(max_iter=60, random_state=0),
    }
    return (x[~tested] / 16, y[~tested]), (x[tested] / 16, y[tested]), models


def mercari(data: Path) -> Set:
    """log(1 + price), 3 models."""
    frames = [
        pd.read_csv(data / "mercari" / f"{part}.tsv.gz", sep="\t", dtype=str).fillna("")
        for part in ("train", "test")
    ]
    words = make_column_transformer(
        *(
            (TfidfVectorizer(token_pattern=r"\w+", min_df=2), name)
            for name in frames[0].columns.drop(["train_id", "price"])
        )
    ).fit(frames[0])
    train, test = ((words.transform(rows), np.log1p(rows.price.astype(float))) for rows in frames)
    models = {
        "ridge": linear_model.Ridge(3),
        "svr": svm.LinearSVR(C=0.3, random_state=0),
        "knn": neighbors.KNeighborsRegressor(15, metric="cosine", weights="distance"),
    }
    return train, test, models


SETS = {each.__name__: each for each in (yeast, a9a, digits, mercari)}


def write_set(name: str, data: Path, folder: Path) -> None:
    (x, y), (test_x, test_y), models = SETS[name](data)
    folds = KFold(5, shuffle=True, random_state=0)
    tables = {"train.labels": y, "test.labels": test_y}
    if name == "digits":
        tables = {key: np.eye(10, dtype=int)[classes] for key, classes in tables.items()}
    for model_name, model in models.items():
        method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
        for part, values in (
            ("train", cross_val_predict(model, x, y, cv=folds, method=method)),
            ("test", getattr(model.fit(x, y), method)(test_x)),
        ):
            if isinstance(values, list):  # both classes' probabilities, for each label
                values = np.column_stack([both[:, 1] for both in values])
            tables[f"{part}.{model_name}"] = values[:, 1] if values.shape[1:] == (2,) else values
    _write(tables, folder)


def write_generated(rows: int, labels: int, models: int, folder: Path) -> None:
    """Models that see each label's log odds through noise of their own."""
    random = np.random.default_rng(0)
    truth = random.normal(-3, 1.5, (rows, labels))
    tables = {"train.labels": (random.random(truth.shape) < expit(truth)).astype(int)}
    for model in range(models):
        tables[f"train.m{model}"] = expit(random.normal(truth, 0.5 + model / 4)).round(6)
    _write(tables, folder)


def _write(tables: Mapping[str, Any], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for key, values in tables.items():
        table = pd.DataFrame(np.asarray(values)).add_prefix("y")
        table.to_csv(folder / f"{key}.csv", index_label="id")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # a base model need not have converged
    name, *given, out = sys.argv[1:]
    if name == "generated":
        rows, labels, models = map(int, given)
        write_generated(rows, labels, models, Path(out))
    else:
        write_set(name, Path(given[0]), Path(out))
