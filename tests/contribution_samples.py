"""Models whose contributions are easy to work out, and the shares that those make."""

import functools

import numpy as np
import pandas as pd
import pyarrow as pa

import hivemix
from hivemix_core.model_file import FACTORS_SCHEMA
from tests.samples import sparse_problem

MARKUP = """"'></svg><script>alert(1)</script><img src=x onerror=alert(2)>&amp;"""


@functools.cache
def matrix_model():
    return hivemix.train(*sparse_problem(), l2=1, epochs=4)


def machine():
    """An fm for `sparse_problem`, with its weights and factors. Every third feature has none."""
    random, has_factors = np.random.default_rng(0), np.arange(80) % 3 > 0
    weights, factors = random.normal(size=80), random.normal(size=(80, 3)) * has_factors[:, None]
    lists = [list(row) if row.any() else None for row in factors]
    columns = [[*map(str, range(80)), "(bias)"], [*weights, -1], [*lists, None]]
    settings = matrix_model().settings | {"factors": {"rank": 3}}
    return hivemix.Model(pa.table(columns, schema=FACTORS_SCHEMA), settings), weights, factors


def contributions_in(table):
    """For each row of an explanation, the contributions by name, as they are listed."""
    places = range(1, sum("_feature_" in name for name in table.column_names) + 1)
    pairs = [(f"explain_feature_{i}", f"explain_contribution_{i}") for i in places]
    return [{row[a]: row[b] for a, b in pairs if row[a] is not None} for row in table.to_pylist()]


def shares_of(parts, weights=None):
    """From each column's contribution to each row."""
    covariances = np.cov(list(parts.values()), aweights=weights, bias=True)
    return dict(zip(parts, covariances.sum(axis=1) / covariances.sum(), strict=True))


def shares_in(results):
    return {column["column"]: column["share"] for column in results["columns"]}


def marked_up_report(folder):
    """A page on which a column, a value, a class and the files have markup in their names."""
    column, classes = f"column{MARKUP}", [f"class{MARKUP}", "other", "third"]
    rows = [(value, name) for value in (f"value{MARKUP}", "x" * 500) for name in classes] * 9
    rows += [(f"value{MARKUP}", classes[0])] * 9
    pd.DataFrame(rows, columns=[column, "y"]).to_csv(data := folder / "<b>rows.csv", index=False)
    model = hivemix.train(data, "y", task="multiclass", l2=1, epochs=3, out=folder / "<b>model")
    model.report(data, page := folder / "page.html", where="y <> '</title><b>'")
    return page
