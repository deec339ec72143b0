"""Small data for tests."""

import csv
import random

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit


def base_rows(a="a", b="b"):
    """400 rows of (site, y): site a clicks 80% of the time, and site b 20%."""
    rows = [(a, 1)] * 160 + [(a, 0)] * 40 + [(b, 1)] * 40 + [(b, 0)] * 160
    random.Random(0).shuffle(rows)
    return rows


def write_csv(path, header, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header.split(","), *rows] if header else rows)
    return path


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def assert_learned_base(predictions, rows):
    """`rows` are the base's, under any names, in the order that was scored."""
    is_a = np.array([site == "a" for site, _ in base_rows()])
    assert len(predictions) == len(rows) == 400
    assert 0.7 <= predictions[is_a].mean() <= 0.9
    assert 0.1 <= predictions[~is_a].mean() <= 0.3


def assert_same(one, other):
    np.testing.assert_allclose(one, other, rtol=0, atol=1e-6)


def sparse_problem(rows=600, columns=80, seed=0):
    """Real values of mixed sizes, some columns common and most rare."""
    generator = np.random.default_rng(seed)
    present = generator.random((rows, columns)) < 0.7 / np.arange(1, columns + 1) ** 0.7
    x = sparse.csr_matrix(present * generator.normal(0.5, 1, (rows, columns)).round(3))
    y = generator.random(rows) < expit(x @ generator.normal(size=columns) - 1)
    return x, y.astype(int)


def write_libsvm(path, x, y):
    pairs = (zip(row.indices, row.data, strict=True) for row in x)
    features = (" ".join(f"{index}:{value}" for index, value in row) for row in pairs)
    return write_lines(path, (f"{label} {row}" for label, row in zip(y, features, strict=True)))


def weights_of(model):
    return dict(zip(*model.weights.to_pydict().values(), strict=True))


def vector_of(model, columns):
    """The weights of the features named 0, 1, 2, ..., and last the bias."""
    weights = weights_of(model)
    return np.array([*(weights.get(str(i), 0.0) for i in range(columns)), weights["(bias)"]])


def rows_of(terms):
    names = terms.names if terms.picks is None else terms.names.take(terms.picks)
    values = terms.values.tolist() or [1.0] * len(names)
    pairs = list(zip(names.to_pylist(), values, strict=True))
    return [pairs[a:b] for a, b in zip(terms.starts, terms.starts[1:], strict=False)]


def label_problem(rows=400, columns=40, labels=5, seed=0):
    """`sparse_problem`'s matrix, with a matrix of labels from common to rare, and with classes."""
    x, generator = sparse_problem(rows, columns, seed)[0], np.random.default_rng([seed, 1])
    margins = x @ generator.normal(size=(columns, labels)) - np.linspace(0, 3, labels)
    marks = generator.random(margins.shape) < expit(margins)
    return x, marks.astype(int), (margins + generator.gumbel(size=margins.shape)).argmax(axis=1)


def as_lists(marks):
    """As multi-label LIBSVM has them."""
    return [",".join(map(str, np.flatnonzero(row))) for row in marks]


def matrix_of(model, columns):
    """`vector_of` for each label."""
    weights = model.weights.to_pandas().pivot(index="label", columns="feature", values="weight")
    features = [*map(str, range(columns)), "(bias)"]
    return weights.reindex(index=model.labels, columns=features).fillna(0).to_numpy()


def listings(rows=400, seed=0):
    """Prices that depend on a word, on a pair of words, and on a category."""
    generator = np.random.default_rng(seed)
    words = ["red", "gold", "old", "new", "ring", "bag", "like", *(f"w{i}" for i in range(40))]
    chances = 1 / np.arange(3, len(words) + 3)
    lengths = generator.integers(0, 9, rows)
    titles = [" ".join(generator.choice(words, n, p=chances / chances.sum())) for n in lengths]
    shops = generator.choice(["a", "b", "c"], rows)
    worth = [1.2 * ("gold" in t) - 0.6 * ("old" in t.split()) + ("red red" in t) for t in titles]
    logs = 3 + np.array(worth) + 0.5 * (shops == "a") + generator.normal(0, 0.2, rows)
    return pd.DataFrame({"title": titles, "shop": shops, "price": np.expm1(logs).round(2)})
