"""The factorization machine, against a slow one and on planted interactions."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.metrics import log_loss

import hivemix
from hivemix import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.features.keys import keys_of
from hivemix_core.features.recipe import Roles
from hivemix_core.features.targets import Target
from hivemix_core.features.terms import TEXT
from hivemix_core.formats.source import Source
from hivemix_core.learners import losses
from hivemix_core.learners.factors import Learner, Units, first_machine
from hivemix_core.learners.passes import Masses
from orchestrator import machines, scheduler
from orchestrator.engines import open_engine
from orchestrator.job import Job
from orchestrator.options import Options
from orchestrator.progress import Progress
from orchestrator.state import State
from orchestrator.workspace import Workspace
from tests.factor_samples import as_features, ratings, slow_margins
from tests.samples import sparse_problem

TRAIN, TEST = ratings(2000), ratings(1000, seed=1)
UNITS = Units(typical_weight=1, typical_mass=1, row_size=1, curvature=1, noise=1)
NOISE = 2  # of a rating


def fit_ratings(rows=TRAIN, **options):
    given = {"task": "regression", "ignore": "taste,liked", "learner": "fm"} | options
    return hivemix.train(rows, "rating", **given)


@pytest.fixture(scope="module")
def model():
    return fit_ratings()


@pytest.mark.parametrize("loss", [losses.LOGISTIC, losses.SQUARED])
@pytest.mark.parametrize("rank", [1, 16, 21])
def test_a_small_step_follows_the_gradient_of_explicit_pairs(loss, rank):
    machine = np.random.default_rng(rank).normal(0, 0.3, (5, rank + 1)).astype("f4")
    row, linear, (positives, negatives) = {1: 0.5, 3: -2.0, 4: 1.0}, 0.25, (0.5, 1.5)

    def margin_of(flat):
        v, w = flat.reshape(machine.shape)[:, :-1], flat.reshape(machine.shape)[:, -1]
        pairs = (v[j] @ v[k] * row[j] * row[k] for j, k in itertools.combinations(row, 2))
        return w[0] + sum(w[j] * x for j, x in row.items()) + sum(pairs)

    def loss_of(flat):
        margin = linear + margin_of(flat)
        if loss == losses.SQUARED:
            return (margin - 0.25) ** 2
        return positives * np.logaddexp(0, -margin) + negatives * np.logaddexp(0, margin)

    block = Block(np.array([0, 3]), np.array([*row], "u4"), np.array([*row.values()], "f4"))
    learner, rows, flat = Learner(machine, np.ones(5), UNITS), np.zeros(1, "u4"), machine.ravel()
    assert learner.margins(block, rows) == pytest.approx([margin_of(flat)], abs=1e-5)
    outcomes = np.float32([linear]), Masses(np.float32([positives]), np.float32([negatives]))
    before = learner.learn(block, rows, *outcomes, loss=loss, rate=1e-4, penalty=0.0)
    assert before == pytest.approx(loss_of(flat), rel=1e-4)
    gradient = approx_fprime(flat.astype(float), loss_of).reshape(machine.shape)
    step = (machine - learner.machine()) / 1e-4
    np.testing.assert_allclose(step[:, :-1], gradient[:, :-1], rtol=0.02, atol=2e-3)
    np.testing.assert_allclose(step[:, -1], 0.04 * gradient[:, -1], rtol=0.02, atol=2e-3)


def test_first_factors_depend_on_the_name_and_the_seed_alone():
    keys = keys_of(pa.array([f"f{i}" for i in range(3000)], TEXT))
    first = first_machine(keys, 0, 8, UNITS)[:, :-1]
    assert (first_machine(keys[::-7].copy(), 0, 8, UNITS)[:, :-1] == first[::-7]).all()
    both = np.hstack([first, first_machine(keys, 1, 8, UNITS)[:, :-1]])
    np.testing.assert_allclose(np.corrcoef(both.T), np.eye(16), atol=0.07)


def test_planted_pairs_are_learned_and_rare_features_get_no_factors(model):
    assert model.evaluate(TEST)["rmse"] < 1.1 * NOISE
    assert model.summary["validation"]["rmse"] == pytest.approx(NOISE, rel=0.1)
    assert fit_ratings(learner="ridge").evaluate(TEST)["rmse"] > 5 * NOISE
    weights = model.weights.to_pandas()
    assert list(weights.factors.notna()) == list(weights.feature.str.match("user|item"))
    assert model.summary["features_with_factors"] == 24


def test_a_stored_model_scores_as_explicit_pairs_do(model, tmp_path):
    model.save(tmp_path / "m.parquet")
    stored = hivemix.load(tmp_path / "m.parquet")
    assert (stored.weights, stored.settings["factors"]) == (model.weights, {"rank": 16})
    expected = slow_margins(model, as_features(TEST))
    np.testing.assert_allclose(stored.predict(TEST, shards=3), expected, rtol=1e-9)


def test_labels_and_their_counts_come_near_the_planted_chances():
    best, rows = (
        log_loss(TEST.liked, expit(1.5 * TEST.taste - 0.5)),
        TRAIN[["user", "item", "liked"]],
    )
    by_row = hivemix.train(rows, "liked", learner="fm")
    counts = rows.groupby(["user", "item"]).liked.agg(["sum", "size"]).reset_index()
    by_count = hivemix.train(counts, clicks="sum", impressions="size", learner="fm")
    for each in (by_row, by_count):
        assert log_loss(TEST.liked, each.predict(TEST)) < best + 0.02


@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
def test_a_product_of_values_is_learned_in_any_unit(unit):
    x = np.random.default_rng(0).normal(size=(600, 3))
    y, rows = x[:, 0] * x[:, 1], sparse.csr_matrix(x * unit)
    model = hivemix.train(rows[:400], y[:400], task="regression", learner="fm")
    assert np.std(model.predict(rows[400:]) - y[400:]) < 0.1
    values = [{str(j): np.float32(x) for j, x in enumerate(row)} for row in rows[:9].toarray()]
    np.testing.assert_allclose(model.predict(rows[:9]), slow_margins(model, values), atol=1e-5)


def test_the_unit_of_the_rows_weights_does_not_matter(model):
    heavy = fit_ratings(weight=np.full(len(TRAIN), 1000))
    np.testing.assert_allclose(heavy.predict(TEST), model.predict(TEST), atol=0.2)


def test_words_pair_with_a_category_on_training_and_validation_rows():
    def titled(rows):
        return rows.assign(item=rows.item + " for sale", visit="-")

    model = fit_ratings(titled(TRAIN), text="item", validation=titled(TEST))
    assert model.summary["validation"]["kind"] == "validation"
    rmse = model.evaluate(titled(TEST))["rmse"]
    assert rmse == pytest.approx(model.summary["validation"]["rmse"], rel=1e-4)
    assert rmse < 1.2 * NOISE


def test_with_no_interactions_it_is_the_linear_model():
    x, y = sparse_problem()
    linear, machine = (hivemix.train(x, y, learner=name, l2=1) for name in ("logistic", "fm"))
    assert machine.summary["features_with_factors"] == 0
    np.testing.assert_allclose(machine.predict(x), linear.predict(x), atol=1e-3)


@pytest.mark.parametrize("rows", [1, 5, 80])
def test_a_few_rows_do_no_worse_than_ridge(rows):
    ridge, machine = (fit_ratings(TRAIN[:rows], learner=name) for name in ("ridge", "fm"))
    assert machine.evaluate(TEST)["rmse"] <= 1.02 * ridge.evaluate(TEST)["rmse"]


def test_seeds_are_stored_as_one_machine_with_their_mean_margin():
    rows = TRAIN[:80]  # with none held out, every seed takes the same steps alone or together
    single = [fit_ratings(rows, rank=3, seed=seed).predict(TEST) for seed in (4, 5, 6)]
    assert np.std(single[0] - single[1]) > 0.01
    together = fit_ratings(rows, rank=3, seed=4, seeds=3)
    assert together.settings["factors"] == {"rank": 9}
    np.testing.assert_allclose(together.predict(TEST), np.mean(single, axis=0), atol=1e-3)


@pytest.mark.parametrize("teams", [1, 12])
def test_many_shards_do_as_well(teams, monkeypatch):
    monkeypatch.setattr(machines, "_teams", lambda *_: teams)
    model = fit_ratings(TRAIN.sort_values("user"), shards=12, owners=3, l2=20)
    assert model.evaluate(TEST)["rmse"] < 1.1 * NOISE


def test_only_the_most_frequent_features_get_factors_when_memory_is_short():
    with open_engine("local") as engine:
        engine.task_memory = 40_000
        assert 2 <= fit_ratings(engine=engine).summary["features_with_factors"] < 24


def test_out_of_fold_predictions_have_not_seen_their_rows(tmp_path):
    rows = TRAIN.assign(rating=TRAIN.rating + np.random.default_rng(0).normal(0, 6, len(TRAIN)))
    model = fit_ratings(rows, oof=tmp_path / "oof.csv", folds=3, seeds=2)
    unseen = np.std(pd.read_csv(tmp_path / "oof.csv").prediction - rows.rating)
    assert unseen == pytest.approx(model.summary["out_of_fold"]["rmse"], rel=1e-2)
    assert model.evaluate(rows)["rmse"] < np.hypot(6, NOISE) < unseen < 7


def test_a_blend_follows_the_machine():
    assert fit_ratings(learner="ridge,fm").evaluate(TEST)["rmse"] < 1.1 * NOISE


def test_a_run_that_repeats_every_epoch_from_json_ends_the_same():
    rows, options = TRAIN[["user", "item", "liked"]], {"learner": "fm", "l2": 5, "epochs": 4}
    job = Job(Source(rows), Target("liked"), Roles(), Options(**options))
    with open_engine("local") as engine:
        state = scheduler.first_epoch(Workspace(engine, {}), job, Progress())
        while not state.done:
            Workspace(engine, state.relations).sweep()
            stored = state.to_json()
            scheduler.next_epoch(engine, state)
            scheduler.next_epoch(engine, state := State.from_json(stored))
        weights, _ = scheduler.export(engine, state)
    assert weights == hivemix.train(rows, "liked", **options).weights


@pytest.mark.parametrize("fault", [[1.0], [np.nan] * 16, [None] * 16])
def test_damaged_factors_are_refused(model, tmp_path, fault):
    factors = [each and fault for each in model.weights["factors"].to_pylist()]
    weights = model.weights.set_column(2, "factors", pa.array(factors, pa.list_(pa.float32())))
    (damaged := hivemix.Model(weights, model.settings)).save(tmp_path / "m.parquet")
    for use in (lambda: damaged.predict(TEST), lambda: hivemix.load(tmp_path / "m.parquet")):
        with pytest.raises(HivemixError, match="factors are not 16 numbers"):
            use()


def test_neither_factors_nor_words_are_exported_to_hivemall(model, tmp_path):
    with pytest.raises(HivemixError, match="has factors"):
        hivemix.export_model(model, tmp_path / "m.csv")
    with pytest.raises(HivemixError, match="splits 'item' into words"):
        hivemix.export_model(fit_ratings(learner="ridge", text="item"), tmp_path / "m.csv")


def test_it_beats_the_linear_models_on_public_data(public_data):
    train, test = (public_data / "bank_marketing" / f"{part}.csv.gz" for part in ("train", "test"))
    assert hivemix.train(train, "y", learner="fm").evaluate(test)["logloss"] < 0.22  # from 0.229
    train, test = (public_data / "mercari" / f"{part}.tsv.gz" for part in ("train", "test"))
    roles = {"log_target": True, "text": "name,item_description", "ignore": "train_id"}
    model = hivemix.train(train, "price", learner="fm", l2=2, **roles)
    assert model.evaluate(test)["rmsle"] < 0.571  # scikit-learn's tuned ridge
