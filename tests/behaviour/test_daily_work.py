"""Warm starts, validation, rare features and sampled negatives."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import hivemix
from hivemix import HivemixError
from tests.samples import sparse_problem, vector_of, weights_of, write_libsvm


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """A file of three days' clicks, whose users are many and mostly rare."""
    random, rows = np.random.default_rng(0), 9000
    log = pd.DataFrame(
        {"day": np.repeat([1, 2, 3], rows // 3), "ad": random.integers(30, size=rows)}
    )
    log["user"] = random.zipf(1.2, rows) % 5000
    odds = random.normal(size=30)[log.ad] + random.normal(0, 0.5, 5000)[log.user] - 2
    log["click"] = (random.random(rows) < expit(odds)).astype(int)
    log["ad"], log["user"] = "a" + log.ad.astype(str), "u" + log.user.astype(str)
    log.to_csv(path := tmp_path_factory.mktemp("days") / "log.csv", index=False)
    return path


COLUMNS = {"label": "click", "ignore": "day"}


def test_a_start_is_what_the_penalty_pulls_towards(train, tmp_path):
    x, y = sparse_problem()
    yesterday = hivemix.train(write_libsvm(tmp_path / "1.libsvm", x[:400, :70], y[:400]), l2=1)
    old, today = vector_of(yesterday, 80), x[400:].toarray() * (np.arange(80) % 7 > 0)
    rows = np.column_stack([today, np.ones(200)])

    def objective(w):
        moved, margins = np.append((w - old)[:-1], 0), rows @ w
        loss = np.sum(np.logaddexp(0, margins) - y[400:] * margins) + 5 * moved @ moved / 2
        return loss, rows.T @ (expit(margins) - y[400:]) + 5 * moved

    path = write_libsvm(tmp_path / "2.libsvm", type(x)(today), y[400:])
    found = vector_of(train(path, start=yesterday, l2=5, shards=3, owners=2), 80)
    np.testing.assert_allclose(found, minimize(objective, old, jac=True, tol=1e-10).x, atol=1e-4)
    assert found[7] == pytest.approx(old[7]) != 0  # which today lacks


@pytest.mark.parametrize(
    "options", [{}, {"epochs": 1}, {"method": "ipm", "epochs": 2}, {"sample_negatives": 0.5}]
)
def test_a_start_keeps_what_yesterday_taught(train, days, tmp_path, options):
    model = tmp_path / "model.parquet"
    hivemix.train(days, where="day = 1", out=model, **COLUMNS)
    today = "day = 2 AND ad < 'a22'"  # when only half of the ads ran
    warm = train(days, where=today, start=model, out=model, **options)  # and its label
    cold = hivemix.train(days, where=today, **COLUMNS, **options)
    scores = [each.evaluate(days, where="day = 3") for each in (warm, cold)]
    assert scores[0]["logloss"] < 0.98 * scores[1]["logloss"]
    assert scores[0]["calibration"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "options", [{}, {"l2": 1e-3}, {"epochs": 1}, {"learner": "hinge"}, {"sample_negatives": 0.5}]
)
def test_the_validation_loss_is_that_of_the_model(train, days, options):
    split = {"where": "day < 3", "validation_where": "day = 3", "shards": 2, "owners": 3}
    model = train(days, **split, **COLUMNS, **options)
    reported, found = model.summary["validation"], model.evaluate(days, where="day = 3")
    assert (reported["kind"], reported["rows"]) == ("validation", 3000)
    assert reported["logloss"] == pytest.approx(found["logloss"], 1e-3)
    assert reported["constant_logloss"] == pytest.approx(found["constant_logloss"])


@pytest.mark.parametrize("options", [{"l2": 1e-3}, {"method": "ipm", "learning_rate": 2}])
def test_validation_stops_early_at_the_best_epoch(train, days, options):
    model = train(
        days, where="day < 3", validation_where="day = 3", epochs=99, **COLUMNS, **options
    )
    history = model.settings["history"]
    losses = [entry["validation_loss"] for entry in history if "validation_loss" in entry]
    assert model.summary["stopped_early"]
    assert len(history) < 15
    assert model.evaluate(days, where="day = 3")["logloss"] == pytest.approx(min(losses))
    assert min(losses) < losses[-1] - 1e-3


def test_validation_chooses_l2(train, tmp_path):
    """Later rows that follow the earlier ones only faintly want a stronger penalty."""
    x, y = sparse_problem(rows=4000)
    noisy = np.where(np.arange(2000) % 3, np.random.default_rng(0).permutation(y[2000:]), y[2000:])
    path = write_libsvm(tmp_path / "d.libsvm", x[:2000], y[:2000])
    later = write_libsvm(tmp_path / "v.libsvm", x[2000:], noisy)
    fits = (LogisticRegression(C=1 / l2).fit(x[:2000], y[:2000]) for l2 in np.logspace(-1, 4, 16))
    best = min(-np.log(fit.predict_proba(x[2000:])[range(2000), noisy]).mean() for fit in fits)
    model = train(path, validation=later)
    assert model.summary["l2"] > 20 * hivemix.train(path).summary["l2"]
    assert model.evaluate(later)["logloss"] < best * 1.002


@pytest.mark.parametrize(("shards", "owners"), [(1, 1), (6, 3)])
def test_rare_features_are_dropped_before_learning(train, tmp_path, shards, owners):
    x, y = sparse_problem()
    common = np.flatnonzero(x.getnnz(axis=0) >= 30)
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    model = train(path, min_count=30, l2=2, shards=shards, owners=owners)
    oracle = LogisticRegression(C=1 / 2, tol=1e-10).fit(x[:, common], y)
    expected = dict(zip(map(str, common), oracle.coef_[0], strict=True))
    assert 10 < model.summary["features"] == len(common) < 70
    assert weights_of(model) == pytest.approx(expected | {"(bias)": oracle.intercept_[0]}, abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"epochs": 1}, {"method": "bagging", "bags": 3}])
def test_sampled_negatives_leave_the_rate_right(train, tmp_path, options):
    random = np.random.default_rng(0)
    log = pd.DataFrame(
        {"ad": random.choice(["a", "b"], 30_000), "n": random.integers(1, 4, 30_000)}
    )
    log["clicks"] = random.binomial(log.n, np.where(log.ad == "a", 0.1, 0.02))
    log.to_csv(path := tmp_path / "d.csv", index=False)
    model = train(path, clicks="clicks", impressions="n", sample_negatives=0.2, l2=0.01, **options)
    totals = log.groupby("ad").sum()
    assert model.predict({"ad": ["a", "b"]}) == pytest.approx(totals.clicks / totals.n, rel=0.08)
    assert model.summary["rows"] == 30_000
    assert model.summary["positive_rate"] == pytest.approx(log.clicks.sum() / log.n.sum(), rel=0.03)


def test_options_that_contradict_the_start_are_refused(train, days):
    start = hivemix.train(days, epochs=1, **COLUMNS)
    for options in ({"cross": "ad,user"}, {"ignore": "user"}, {"numeric": "day"}):
        with pytest.raises(HivemixError, match="--start keeps that model's features"):
            train(days, "click", start=start, **options)
