"""The stackers that need no torch, on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error

from hivemix_core.stacking.blend import fit_plain
from hivemix_core.stacking.choice import choose
from hivemix_core.stacking.folds import deal
from hivemix_core.stacking.tasks import TASKS, Rows, task_of
from tests.stacking.samples import bibtex, fitted, problem

every_task = pytest.mark.parametrize("task", TASKS)


def oracle_score(task, predictions, targets):
    if task == "regression":
        return np.sqrt(mean_squared_error(targets, predictions))
    if task == "multiclass":
        return log_loss(targets.argmax(1), predictions)
    return np.mean([log_loss(y, p) for y, p in zip(targets.T, predictions.T, strict=True)])


def alone(task, name, rows):
    return fit_plain(TASKS[task], [name], TASKS[task].scale(rows), rows)


@every_task
def test_the_task_is_recognised_and_scored_as_scikit_learn_scores_it(task):
    predictions, targets = rows = problem(task)
    assert task_of(rows).name == task
    expected = oracle_score(task, predictions[..., 0], targets)
    assert TASKS[task].score(predictions[..., 0], targets) == pytest.approx(expected)


@every_task
def test_weights_are_the_optimum_that_scipy_finds(task):
    predictions, targets = rows = problem(task)
    predictions[..., 2] = predictions[::-1, :, 2].copy()  # a useless model
    best = minimize(
        lambda w: oracle_score(task, predictions @ (w / w.sum()), targets),
        np.full(3, 1 / 3),
        bounds=[(1e-9, 1)] * 3,
        tol=1e-12,
    ).x
    weights = alone(task, "weights", rows).plain["weights"]
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert weights == pytest.approx(best / best.sum(), abs=1e-3)


def test_linear_for_one_label_is_logistic_regression_on_logits():
    predictions, targets = rows = problem("binary", 5000, 1)
    oracle = LogisticRegression(C=1e9, tol=1e-9).fit(x := logit(predictions[:, 0]), targets[:, 0])
    ours = alone("binary", "linear", rows).predict(predictions)[:, 0]
    assert ours == pytest.approx(oracle.predict_proba(x)[:, 1], abs=1e-3)


def test_linear_gives_each_target_its_own_least_squares_in_any_units():
    predictions, _ = problem("regression", 3000, 2)
    noise = np.random.default_rng(0).normal(size=(3000, 2))
    targets = np.einsum("rlm,lm->rl", predictions, [[2, -1, 0], [0, 0.5, 1]]) + noise
    targets += [30, -70]
    units = np.array([1e-6, 1e9])
    rows = Rows(predictions * units[:, None], targets * units)
    ours = alone("regression", "linear", rows).predict(rows.predictions) / units
    for x, y, found in zip(predictions.transpose(1, 0, 2), targets.T, ours.T, strict=True):
        assert found == pytest.approx(LinearRegression().fit(x, y).predict(x), abs=0.01)


def test_linear_pools_rare_labels_better_than_a_regression_for_each():
    train, test = problem("binary", 60, 40), problem("binary", 2000, 40, seed=1)
    apart = [
        LogisticRegression()
        .fit(logit(train.predictions[:, i]), train.targets[:, i])
        .predict_proba(logit(test.predictions[:, i]))[:, 1]
        for i in range(40)
    ]
    ours = alone("binary", "linear", train).predict(test.predictions)
    score = TASKS["binary"].score
    assert score(ours, test.targets) < 0.96 * score(np.transpose(apart), test.targets)


@pytest.mark.filterwarnings("error")
@every_task
@pytest.mark.parametrize("flaw", ["certain", "twins", "constant", "one label", "perfect", "tiny"])
def test_degenerate_inputs_give_sound_predictions(task, flaw):
    predictions, targets = problem(task, 5 if flaw == "tiny" else 60)
    if flaw == "certain":
        predictions = (predictions == predictions.max(1, keepdims=True)) * 1.0
    elif flaw == "twins":
        predictions[:] = predictions[..., :1]
    elif flaw == "constant":
        predictions[:] = 1 / 3
    elif flaw == "one label":
        targets[:] = [1, 0, 0]
    elif flaw == "perfect":
        predictions[..., 0] = targets
    blend, out_of_fold = fitted(task, Rows(predictions, targets))
    for values in (blend.predict(predictions), *out_of_fold.values()):
        assert np.isfinite(values).all()
        assert task == "regression" or 0 <= values.min() <= values.max() <= 1
        assert task != "multiclass" or values.sum(1) == pytest.approx(1)


@given(st.lists(st.integers(0, 12), min_size=2, max_size=60), st.integers(2, 6), st.integers(0, 9))
def test_a_group_is_in_one_fold_and_no_fold_is_empty(groups, folds, seed):
    dealt = deal(np.array(groups), folds, np.random.default_rng(seed))
    assert len(set(zip(groups, dealt, strict=True))) == len(set(groups))
    assert set(dealt) == set(range(min(folds, len(set(groups)))))


@pytest.mark.parametrize("seed", range(4))
def test_no_label_has_a_part_in_the_predictions_for_its_group(seed):
    """Not even through the choice that `all` makes, which noise leaves open."""
    predictions, targets = problem("binary", 120, seed=seed)
    targets, groups = targets[::-1], np.arange(120) % 5
    flipped = np.where((inside := groups == 2)[:, None], 1 - targets, targets)
    before, after = (
        fitted("binary", Rows(predictions, y), groups=groups, seeds=2).out_of_fold
        for y in (targets, flipped)
    )
    assert list(before) == ["avg", "weights", "linear", "all"]
    assert all(np.array_equal(before[name][inside], after[name][inside]) for name in before)
    assert not np.allclose(before["linear"][~inside], after["linear"][~inside])


@every_task
def test_noise_shows_no_gain(task):
    random = np.random.default_rng(0)
    models = np.dstack([problem(task, 150, 8, seed).predictions for seed in range(1, 8)])
    targets = random.permutation(problem(task, 150, 8).targets)
    constant = TASKS[task].score(np.tile(targets.mean(0), (150, 1)), targets)
    for values in fitted(task, Rows(models, targets)).out_of_fold.values():
        assert TASKS[task].score(values, targets) > constant


def test_all_takes_those_that_help_and_is_not_swayed_by_luck():
    random = np.random.default_rng(0)
    truth = random.normal(size=(2000, 1))
    targets = (random.random(truth.shape) < expit(truth)) * 1.0

    def chosen(**noise):
        seen = {n: expit(truth + s * random.normal(size=truth.shape)) for n, s in noise.items()}
        return choose(TASKS["binary"], seen, targets, np.arange(2000))

    assert chosen(avg=9, weights=2, linear=2, mlp=0.6, gcn=0.6) == ("mlp", "gcn")
    assert chosen(avg=3, weights=0, linear=2) == ("weights",)
    narrow = [chosen(linear=0, mlp=0.01, cnn1d=0.01) for _ in range(20)]
    assert narrow.count(("linear",)) >= 12  # the least loss alone would pick it about 3 times


def test_seeds_change_the_folds_and_threads_change_nothing():
    rows = problem("binary")
    first, threaded, second, both = (
        fitted("binary", rows, **options).out_of_fold["linear"]
        for options in ({}, {"threads": 3}, {"seed": 1}, {"seeds": 2})
    )
    assert np.array_equal(first, threaded)
    assert not np.allclose(first, second)
    assert both == pytest.approx((first + second) / 2)


def test_on_bibtex(public_data):
    train, test = bibtex(public_data)
    scores = [
        TASKS["binary"].score(alone("binary", name, train).predict(test.predictions), test.targets)
        for name in ("avg", "weights", "linear")
    ]
    assert scores[:2] == pytest.approx([0.04305, 0.04197], abs=1e-5)
    assert scores[2] < 0.039


def test_a_start_from_a_sample_of_many_rows_ends_at_the_optimum():
    random = np.random.default_rng(0)
    truth = np.sort(random.normal(-1, 1.5, 80_000))
    margins = random.normal(truth, [[0.5], [1.0]]).T
    rows = Rows(expit(margins)[:, None], 1.0 * (random.random(80_000) < expit(truth))[:, None])
    oracle = LogisticRegression(C=np.inf, tol=1e-8).fit(margins, rows.targets[:, 0])
    (found,) = alone("binary", "linear", rows).plain["linear"]
    assert found == pytest.approx([*oracle.coef_[0], *oracle.intercept_], abs=1e-3)
    best = minimize(lambda w: log_loss(rows.targets, expit(margins) @ [*w, 1 - w[0]]), [0.5])
    assert alone("binary", "weights", rows).plain["weights"][0] == pytest.approx(best.x[0], 1e-3)
