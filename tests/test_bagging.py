"""Bagging's members against LIBLINEAR (in scikit-learn), and their mixes against plain SQL."""

import duckdb
import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import hivemix
from hivemix_core.features.targets import Outcomes
from hivemix_core.learners.bagging import Bagging
from tests.samples import sparse_problem, weights_of

X, Y = sparse_problem()


def bagged(mix, **options):
    return hivemix.train(X, Y, method="bagging", mix=mix, **options)


def sample(modelid, positives, negatives):
    outcomes = Outcomes(np.float32(positives), np.float32(negatives))
    return Bagging(0, 1, 1.0, 1, 0.1, 1.0).sample(modelid, outcomes)


def test_each_member_is_liblinears_fit_to_its_sample():
    members = bagged("prediction-avg", shards=1, bags=3, l2=2).weights.to_pandas()
    assert set(members.modelid) == {0, 1, 2}
    for modelid, member in members.groupby("modelid"):
        rows = np.arange(600).repeat(np.sum(sample(modelid, Y, 1 - Y)[0], axis=0).astype(int))
        oracle = LogisticRegression(C=1 / 2, solver="liblinear", intercept_scaling=300, tol=1e-10)
        oracle.fit(X[rows], Y[rows])
        expected = {str(i): weight for i, weight in enumerate(oracle.coef_[0]) if weight}
        expected["(bias)"] = oracle.intercept_[0]
        assert dict(zip(member.feature, member.weight, strict=True)) == pytest.approx(
            expected, abs=3e-4
        )


def test_a_sample_draws_events_with_replacement():
    (_, drawn), (_, left_out) = sample(0, np.zeros(20_000), np.ones(20_000))
    assert (drawn.mean(), drawn.var(), left_out.mean()) == pytest.approx((1, 1, np.exp(-1)), 0.03)
    assert not (drawn * left_out).any()
    (clicks, _), _ = sample(0, np.full(20_000, 50), np.zeros(20_000))
    assert (clicks.mean(), clicks.var()) == pytest.approx((50, 50), 0.03)


@pytest.mark.parametrize("options", [{}, {"epochs": 1}])
@pytest.mark.parametrize(
    ("mix", "aggregate"),
    [
        ("avg", "avg(weight)"),
        (
            "vote",
            "if(sum(sign(weight)) > 0, avg(weight) FILTER (weight > 0),"
            " avg(weight) FILTER (weight < 0))",
        ),
    ],
)
def test_the_model_mixes(mix, aggregate, options):
    options = options | {"shards": 6, "bags": 2, "owners": 3}
    members = duckdb.from_arrow(bagged("prediction-avg", **options).weights)
    expected = dict(members.aggregate(f"feature, {aggregate}").fetchall())
    assert weights_of(bagged(mix, **options)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("mix", ["avg", "vote", "evidence", "prediction-avg", "prediction-vote"])
@pytest.mark.parametrize("shards", [None, 600])
def test_every_mix_learns_and_survives_samples_of_one_class(mix, shards):
    model = bagged(mix, shards=shards)
    assert np.isfinite(model.margins(X)).all()
    assert model.summary["validation"]["kind"] == "out-of-bag"
    if not shards:
        assert model.summary["models"] == (1 if mix == "evidence" else 10)
        assert model.evaluate(X, Y)["auc"] > 0.75


def test_the_out_of_bag_loss_shows_no_gain_on_noise():
    labels = np.random.default_rng(0).random(600) < expit(0)
    validation = hivemix.train(X, labels, method="bagging", l2=1).summary["validation"]
    assert validation["logloss"] > validation["constant_logloss"]
