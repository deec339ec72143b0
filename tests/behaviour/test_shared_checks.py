"""What every learner of the support table must do. `tests/nets` runs the nets through these."""

import functools

import numpy as np
import pytest

import hivemix
from orchestrator.support import LEARNERS, NETS
from tests.samples import assert_same, listings

ROWS, UNSEEN = listings(600), listings(300, seed=1)
OUTCOMES = {
    "binary": lambda rows: rows.price > 25,
    "multilabel": lambda rows: np.column_stack([rows.price > 25, rows.price < 15]),
    "multiclass": lambda rows: np.digitize(rows.price, [15, 30]),
    "regression": lambda rows: np.log(rows.price),
}


@pytest.fixture(scope="module", params=[name for name in LEARNERS if name not in NETS])
def learner(request):
    return request.param


@pytest.fixture(scope="module")
def model(learner):
    return fit(learner)


def fit(learner, rows=ROWS, task="binary", **options):
    options.setdefault("epochs", 3 if learner in NETS else 20)
    features, outcome = rows.drop(columns="price"), OUTCOMES[task](rows)
    return hivemix.train(features, outcome, task=task, learner=learner, text="title", **options)


def test_it_beats_a_constant_at_each_of_its_tasks(learner, model):
    for task in ("binary", *LEARNERS[learner].tasks):
        trained = model if task == "binary" else fit(learner, task=task)
        found = trained.evaluate(UNSEEN, OUTCOMES[task](UNSEEN))
        loss = "rmse" if task == "regression" else "logloss"
        assert found[loss] < 0.9 * found[f"constant_{loss}"], task


def test_it_is_saved_and_loaded(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = hivemix.load(tmp_path / "model")
    assert loaded.summary == model.summary
    assert loaded.predict(UNSEEN).tolist() == model.predict(UNSEEN).tolist()


def test_the_same_seed_gives_the_same_model(learner, model):
    assert fit(learner).predict(UNSEEN).tolist() == model.predict(UNSEEN).tolist()


def test_unseen_features_are_all_alike(model):
    rows = {"title": ["old zebra", "old yak", "old gold"], "shop": ["x", "y", "y"]}
    unseen, other, seen = model.predict(rows)
    assert unseen == pytest.approx(other, abs=1e-6)
    assert unseen < seen


def test_columns_are_scored_in_any_order(model):
    assert_same(model.predict(UNSEEN[UNSEEN.columns[::-1]]), model.predict(UNSEEN))


def test_empty_rows_are_learned_from_and_scored(learner):
    rows = ROWS.copy()
    rows.loc[::3, ["title", "shop"]] = None
    rows.loc[::3, "price"] = np.resize([99.0] * 9 + [1.0], 200)
    empty, cheap = fit(learner, rows).predict({"title": [None, "old"], "shop": [None, "b"]})
    assert cheap < 0.5 < empty < 1


def test_every_engine_gives_the_same_model(engine, learner):
    np.testing.assert_allclose(briefly(learner, engine), briefly(learner, "local"), atol=1e-6)


@functools.cache
def briefly(learner, engine):
    return fit(learner, ROWS[:90], shards=3, owners=2, epochs=4, engine=engine).predict(UNSEEN)
