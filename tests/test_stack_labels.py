"""The example that goes from multi-label LIBSVM to a stacked result."""

import gzip

import pandas as pd
import pytest

import hivemix
from examples.stack_labels import run
from tests.samples import as_lists, label_problem, write_libsvm


def test_the_stack_is_as_good_as_the_models_that_feed_it(tmp_path):
    x, marks, _ = label_problem(rows=1200, labels=4)
    for part, rows in (("train", slice(800)), ("test", slice(800, None))):
        plain = write_libsvm(tmp_path / part, x[rows], as_lists(marks[rows]))
        (tmp_path / f"{part}.libsvm.gz").write_bytes(gzip.compress(plain.read_bytes()))
    losses = run(tmp_path, tmp_path / "out", "weights")
    stacked = pd.read_parquet(tmp_path / "out" / "stacked.parquet")
    assert (list(stacked), len(stacked)) == (["row", "0", "1", "2", "3"], 400)
    found = hivemix.load(tmp_path / "out" / "model.logistic.parquet").evaluate(plain)
    assert losses["logistic"] == pytest.approx(found["logloss"], abs=1e-6)
    assert losses.pop("stacked") < 1.01 * min(losses.values()) < found["constant_logloss"]
