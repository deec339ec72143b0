import numpy as np
import pandas as pd
import pytest

import hivemix
from orchestrator import machines, tables
from orchestrator.sql.names import Name
from tests.databases import fresh_name
from tests.factor_samples import as_features, ratings, slow_margins

OPTIONS = {"task": "regression", "ignore": "taste,liked", "learner": "fm", "l2": 20, "epochs": 3}


@pytest.fixture
def path(tmp_path):
    ratings(1000).to_csv(path := tmp_path / "ratings.csv", index=False)
    return path


def test_two_teams_learn_planted_pairs(engine, train, predict, path, monkeypatch):
    monkeypatch.setattr(machines, "_teams", lambda *_: 2)
    options = OPTIONS | {"shards": 3, "owners": 2, "folds": 2}
    model = train(path, "rating", oof=(oof := path.with_name("oof.csv")), **options)
    rows, found = pd.read_csv(path), predict(model, path, shards=2)
    np.testing.assert_allclose(found, slow_margins(model, as_features(rows)), rtol=1e-9)
    assert np.std(pd.read_csv(oof).prediction - rows.rating) < 4  # a linear model's is 13
    local = hivemix.train(path, "rating", oof=oof, **options)
    np.testing.assert_allclose(found, local.predict(path), rtol=1e-6)


@pytest.mark.tables
def test_a_table_keeps_the_factors(engine, path):
    model = hivemix.train(path, "rating", **OPTIONS)
    assert 0 < model.weights["factors"].null_count < len(model.weights)
    model.save(name := fresh_name(), engine=engine)
    try:
        stored = hivemix.load(name, engine=engine)
        assert stored.weights.sort_by("feature") == model.weights.sort_by("feature")
        np.testing.assert_allclose(stored.predict(path), model.predict(path), rtol=1e-9)
    finally:
        tables.drop(engine, Name((name,)))
