"""The defaults on rows that are long or hold small values, and on enough terms to cut corners."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import hivemix
from hivemix_core.features.targets import Outcomes
from hivemix_core.learners.bagging import Bagging


def one_hot(rows, columns, values, spread):
    """Training and test rows, with one of so many values in each column."""
    random = np.random.default_rng(0)
    codes = (values ** random.random((2 * rows, columns))).astype(int) - 1
    ids = (codes + values * np.arange(columns)).ravel()
    x = sparse.csr_matrix((np.ones(len(ids)), ids, np.arange(0, len(ids) + 1, columns)))
    margins = x @ random.normal(0, spread, x.shape[1])
    y = random.random(2 * rows) < expit(margins - margins.mean())
    return (x[:rows], y[:rows]), (x[rows:], y[rows:])


@pytest.mark.parametrize(("columns", "unit", "worse_rate"), [(1500, 1, 0.0126), (20, 0.25, 0.1)])
def test_one_epoch_suits_its_rate_to_the_rows(columns, unit, worse_rate):
    (x, y), (test_x, test_y) = one_hot(3000, columns, 8, 2 / columns**0.5)
    ours, worse = (
        hivemix.train(x * unit, y, epochs=1, shards=1, learning_rate=rate).evaluate(
            test_x * unit, test_y
        )
        for rate in (None, worse_rate)
    )
    assert ours["logloss"] < min(worse["logloss"], ours["constant_logloss"])


def test_the_search_finds_the_strong_penalty_of_long_rows_in_few_passes():
    train, test = one_hot(2000, 800, 20, 0.04)
    model = hivemix.train(*train)
    oracle = min(
        log_loss(test[1], LogisticRegression(C=1 / l2).fit(*train).predict_proba(test[0]))
        for l2 in (200, 600, 1800)
    )
    assert model.evaluate(*test)["logloss"] < 1.005 * oracle
    assert model.summary["epochs"] < 30


def test_a_large_member_of_a_bag_is_near_its_optimum():
    (x, y), _ = one_hot(160_000, 20, 300, 0.3)
    model = hivemix.train(x, y, method="bagging", shards=1, bags=1, l2=10)
    drawn, _ = Bagging(0, 1, 1.0, 1, 0.1, 1.0).sample(0, Outcomes(np.float32(y), np.float32(~y)))
    times = np.sum(drawn, axis=0)
    oracle = LogisticRegression(C=0.1, solver="newton-cg").fit(x, y, times)
    ours, best = (
        log_loss(y, chances, sample_weight=times)
        for chances in (model.predict(x), oracle.predict_proba(x))
    )
    assert ours == pytest.approx(best, rel=1e-3)
    assert model.summary["epochs"] <= 5


def test_a_matrix_gives_one_model_whatever_the_type_of_its_indices():
    (x, y), _ = one_hot(500, 10, 40, 0.5)
    wide = x.copy()
    wide.indices, wide.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    assert x.indices.dtype == np.int32
    assert hivemix.train(x, y, l2=1).weights == hivemix.train(wide, y, l2=1).weights
