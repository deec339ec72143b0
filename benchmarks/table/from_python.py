"""The lines that are calls in a running Python, on data that is already in memory."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import vowpalwabbit
from sklearn import linear_model, metrics
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import hivemix
from benchmarks import stack_peer, text_peer
from benchmarks.table.contest import Entry, Line
from benchmarks.table.files import Files
from benchmarks.table.from_the_shell import L2
from benchmarks.table.programs import calibrated, ftrl, log_loss

Rows = tuple[Any, Any]
_SINGLE_ROWS = 1000
# As Hivemall's users score: a row for each feature, joined to the weights, and grouped again.
_EXPLODED = """
SELECT id, 1 / (1 + exp(-sum(weight))) AS prediction
FROM (SELECT id, unnest(['(bias)', {features}]) AS feature FROM clicks)
JOIN '{model}' USING (feature) GROUP BY id"""


def training(files: Files) -> Iterator[Line]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    for shape, said, solvers in (
        ("clicks", "sparse matrix", ("liblinear", "newton-cg")),
        ("wide", "1,000 features a row", ("liblinear", "newton-cg")),
        ("reals", "50 decimals, dense", ("lbfgs", "newton-cholesky")),
        ("classes", "ten classes", ("newton-cg",)),
    ):
        (train, test), l2 = _matrices(files, shape), L2[shape]
        peers = [_theirs(f"scikit-learn `{s}`", _logistic(l2, s), train, test) for s in solvers]
        yield Line(f"{said}, `l2={l2}`", len(train[1]), _ours(train, test, l2=l2), peers)
        if shape != "clicks":
            continue
        rows = len(train[1])
        yield Line(f"{said}, no options", rows, _ours(train, test), peers)
        sgd = linear_model.SGDClassifier("log_loss", alpha=l2 / rows, max_iter=1, tol=None)
        sgd.set_params(learning_rate="constant", eta0=0.01)
        peer = _theirs("scikit-learn's SGD", sgd, train, test)
        yield Line(f"{said}, `epochs=1`", rows, _ours(train, test, epochs=1), [peer])
        svm = LinearSVC(C=1 / 400, dual=True, tol=1, intercept_scaling=3)
        ours = _ours(train, test, learner="hinge", l2=400)
        peer = _theirs("`LinearSVC`", svm, train, test)
        yield Line(f"{said}, `hinge`, `l2=400`", rows, ours, [peer])

    train, test = _frames(files, "clicks")
    encoded = make_pipeline(OneHotEncoder(handle_unknown="ignore"), _logistic(20, "liblinear"))
    ours = _ours(train, test, l2=20, categorical=list(train[0]))
    peer = _theirs("scikit-learn", encoded, train, test)
    yield Line("data frame, `l2=20`", len(train[1]), ours, [peer])

    train, test = ((x.fillna(""), np.log1p(y)) for x, y in _frames(files.fewer(4), "listings"))
    ours = _ours(train, test, task="regression", text=text_peer.TEXTS)
    peer = _theirs("scikit-learn", text_peer.ridge(), train, test)
    yield Line("listings, `ridge`", len(train[1]), ours, [peer])

    labels, *models = tables = [pd.read_csv(path) for path in files.predictions()]
    named = {f"m{i}": table for i, table in enumerate(models)}
    truth, *indexed = (table.set_index("id") for table in tables)
    peer = Entry("scikit-learn", lambda: stack_peer.stacked(indexed, truth), lambda pair: pair[1])
    for name in ("all", "linear"):
        work = partial(hivemix.stack, named, labels, stacker=name)
        ours = Entry("", work, partial(_cross_validated, name))
        yield Line(f"`stack`, five models, `{name}`", len(labels), ours, [peer])


def _cross_validated(name: str, stacker: hivemix.Stacker) -> float:
    return stacker.summary["stackers"][name]


def scoring(files: Files) -> Iterator[Line]:
    def line(work: str, x: Any, ours: Callable[[Any], Any], peer: Callable[[Any], Any]) -> Line:
        theirs = Entry("scikit-learn", partial(peer, x))
        return Line(work, x.shape[0], Entry("", partial(ours, x)), [theirs])

    sgd = linear_model.SGDClassifier("log_loss", max_iter=1, tol=None)
    for shape, said in (("clicks", "sparse matrix"), ("reals", "dense matrix")):
        (x, y), _ = _matrices(files, shape)
        model = hivemix.train(x, y, epochs=1)
        yield line(f"`predict`, {said}", x, model.predict, sgd.fit(x, y).predict_proba)

    ((frame, y), _), stored = _frames(files, "clicks"), files.out("model.parquet")
    model = hivemix.train(frame, y, epochs=1, categorical=list(frame), out=stored)
    encoded = make_pipeline(OneHotEncoder(handle_unknown="ignore"), sgd).fit(frame, y)

    def their_scores(rows: pd.DataFrame) -> tuple[float, float]:
        chances = encoded.predict_proba(rows)[:, 1]
        return metrics.log_loss(y, chances), metrics.roc_auc_score(y, chances)

    yield line("`predict`, data frame", frame, model.predict, encoded.predict_proba)
    yield line("`evaluate`, data frame", frame, partial(model.evaluate, label=y), their_scores)
    yield from _one_row(files, model, frame)

    with duckdb.connect() as database:
        database.from_df(frame.reset_index(names="id")).create("clicks")
        features = ", ".join(f"'{name}#' || \"{name}\"" for name in frame)
        queries = model.sql("clicks", "id"), _EXPLODED.format(features=features, model=stored)

        def result(query: str) -> Any:
            return database.query(query).to_arrow_table()

        ours, peer = (Entry("a query by hand", partial(result, query)) for query in queries)
        yield Line("`sql` in DuckDB", len(y), ours, [peer])


def _one_row(files: Files, model: hivemix.Model, frame: pd.DataFrame) -> Iterator[Line]:
    """The rows are those of the model's training."""
    data = files.train("clicks", "vw")
    learned = vowpalwabbit.Workspace(
        f"--quiet -b 24 --loss_function logistic {ftrl(0.1)} -d {data}"
    )
    with data.open() as text:
        lines = [next(text).partition(" ")[2].strip() for _ in range(_SINGLE_ROWS)]

    def each(name: str, predict: Callable[[Any], Any], rows: list[Any]) -> Entry:
        predict(rows[0])  # which indexes the weights
        return Entry(name, lambda: list(map(predict, rows)), calls=len(rows))

    peers = [each("VW", learned.predict, lines)]
    ours = each("", hivemix.train(data, epochs=1).predict_one, lines)
    yield Line("`predict_one`, a line of VW text", len(frame), ours, peers)
    ours = each("", model.predict_one, frame[:_SINGLE_ROWS].to_dict("records"))
    yield Line("`predict_one`, a dict", len(frame), ours, peers)


def _logistic(l2: float, solver: str) -> Any:
    dual = {"dual": True, "tol": 1, "intercept_scaling": 3} if solver == "liblinear" else {}
    return linear_model.LogisticRegression(C=1 / l2, solver=solver, **dual)


def _ours(train: Rows, test: Rows, **options: Any) -> Entry:
    def loss(model: hivemix.Model) -> float:
        scores = model.evaluate(*test)
        return scores.get("logloss", scores.get("rmse"))  # type: ignore[return-value]

    return Entry("", lambda: hivemix.train(*train, **options), loss)


def _theirs(name: str, estimator: Any, train: Rows, test: Rows) -> Entry:
    def loss(fitted: Any) -> float:
        x, y = test
        if hasattr(fitted, "predict_proba"):
            return metrics.log_loss(y, fitted.predict_proba(x))
        if hasattr(fitted, "decision_function"):
            return log_loss(calibrated(fitted.decision_function(x)[:, None], y), y)
        return metrics.root_mean_squared_error(y, fitted.predict(x))

    return Entry(name, lambda: estimator.fit(*train), loss)


def _frames(files: Files, shape: str) -> tuple[Rows, Rows]:
    label = files.label(shape)
    train, test = (
        pq.read_table(of(shape, "parquet")).to_pandas() for of in (files.train, files.test)
    )
    return (train, train.pop(label).to_numpy()), (test, test.pop(label).to_numpy())


def _matrices(files: Files, shape: str) -> tuple[Rows, Rows]:
    if shape == "reals":
        train, test = ((np.ascontiguousarray(x), y) for x, y in _frames(files, shape))
        return train, test
    (x, y), (test_x, test_y) = _frames(files, shape)
    encoder = OneHotEncoder(handle_unknown="ignore").fit(x)
    return (encoder.transform(x), y), (encoder.transform(test_x), test_y)
