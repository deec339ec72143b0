"""The other losses and the L1 penalty, against LIBLINEAR (in scikit-learn) and SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hivemix import HivemixError
from tests.samples import sparse_problem, vector_of, write_csv, write_libsvm, write_lines

# LIBLINEAR's L1 solver shuffles, and never reaches a finer tolerance.
FREE_BIAS = {"intercept_scaling": 300, "tol": 1e-7, "random_state": 0}


def uncalibrated(model, columns):
    link, vector = model.summary["calibration"], vector_of(model, columns)
    vector[-1] -= link["offset"]
    return vector / link["scale"]


@pytest.mark.parametrize(("shards", "owners"), [(1, 1), (5, 3)])
def test_hinge_matches_liblinear(train, tmp_path, shards, owners):
    x, y = sparse_problem()
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    model = train(path, learner="hinge", l2=4, shards=shards, owners=owners)
    oracle = LinearSVC(C=1 / 4, dual=False, **FREE_BIAS).fit(x, y)
    expected = np.append(oracle.coef_, oracle.intercept_)
    np.testing.assert_allclose(uncalibrated(model, 80), expected, atol=1e-4)


def test_ranking_minimises_the_loss_over_all_pairs_of_a_small_shard(train, tmp_path):
    x, y = sparse_problem(rows=300, columns=12)
    path, x = write_libsvm(tmp_path / "d.libsvm", x, y), x.toarray()
    differences = (x[y == 1, None] - x[y == 0]).reshape(-1, 12)

    def objective(w):
        loss = np.logaddexp(0, -differences @ w).sum() * 2 / 300 + 3 * w @ w / 2
        return loss, -differences.T @ expit(-differences @ w) * 2 / 300 + 3 * w

    expected = minimize(objective, np.zeros(12), jac=True, tol=1e-10).x
    model = train(path, learner="ranking", l2=3, shards=1, owners=2)
    np.testing.assert_allclose(uncalibrated(model, 12)[:-1], expected, atol=1e-4)


def test_ranking_weighs_pairs_by_their_counts(train, evaluate, tmp_path):
    random = np.random.default_rng(0)
    rates, ads = np.linspace(0.02, 0.2, 8), random.integers(8, size=4000)
    shown = random.zipf(1.8, 4000).clip(max=3000)
    rows = zip(ads, random.binomial(shown, rates[ads]), shown, strict=True)
    path = write_csv(tmp_path / "d.csv", "ad,clicks,shown", rows)
    options = {"clicks": "clicks", "impressions": "shown", "l2": 1, "shards": 3}
    ranking, logistic = (train(path, learner=name, **options) for name in ("ranking", "logistic"))
    best = evaluate(logistic, path)["auc"]  # with one column, that orders the ads by their rates
    assert evaluate(ranking, path)["auc"] == pytest.approx(best, abs=2e-3)


@pytest.mark.parametrize("learner", ["hinge", "ranking"])
@pytest.mark.parametrize("options", [{}, {"l2": 5, "epochs": 8}, {"sample_negatives": 0.5}])
def test_predictions_are_probabilities(train, evaluate, tmp_path, learner, options):
    x, y = sparse_problem(rows=6000, columns=20)
    path = write_libsvm(tmp_path / "d.libsvm", x[:3000], y[:3000])
    test = write_libsvm(tmp_path / "t.libsvm", x[3000:], y[3000:])
    found = evaluate(train(path, learner=learner, shards=2, **options), test)
    oracle = LogisticRegression().fit(x[:3000], y[:3000]).predict_proba(x[3000:])
    assert found["logloss"] < -1.02 * np.log(oracle[range(3000), y[3000:]]).mean()
    assert found["calibration"] == pytest.approx(1, abs=0.05)


def test_ranking_needs_pairs(train, tmp_path):
    path = write_lines(tmp_path / "d.vw", ["1 | a", "-1 | b", "-1 | a"])
    with pytest.raises(HivemixError, match="fewer --shards"):
        train(path, learner="ranking", shards=3)


@pytest.mark.parametrize(("l1", "shards", "owners"), [(0.5, 1, 1), (3, 4, 3)])
def test_l1_meets_the_conditions_of_an_optimum_and_leaves_out_its_zeros(
    train, tmp_path, l1, shards, owners
):
    x, y = sparse_problem()
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    model = train(path, l1=l1, l2=0, shards=shards, owners=owners)
    weights = vector_of(model, 80)
    slopes = x.T @ (expit(x @ weights[:-1] + weights[-1]) - y)
    used = weights[:-1] != 0
    np.testing.assert_allclose(slopes[used], -l1 * np.sign(weights[:-1][used]), atol=1e-4)
    assert np.abs(slopes[~used]).max() <= l1 + 1e-4
    assert len(model.weights) == used.sum() + 1 < 75


def test_l1_with_the_hinge_matches_liblinear(train, tmp_path):
    x, y = sparse_problem()
    model = train(write_libsvm(tmp_path / "d.libsvm", x, y), learner="hinge", l1=5, l2=0)
    oracle = LinearSVC(C=1 / 5, penalty="l1", dual=False, **FREE_BIAS).fit(x, y)
    expected = np.append(oracle.coef_, oracle.intercept_)
    np.testing.assert_allclose(uncalibrated(model, 80), expected, atol=1e-3)
    assert len(model.weights) == np.count_nonzero(expected) < 75
