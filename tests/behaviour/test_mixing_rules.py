"""Bagging and the vote give the same models on every engine, whichever plan it runs."""

from collections import defaultdict

import pytest

import hivemix
from orchestrator.support import ENGINES
from tests.samples import weights_of
from tests.voting import mixed_weights

OPTIONS = {"label": "y", "weight": "w", "shards": 2}  # a row's id is a feature that a bag can miss
BAGGING = OPTIONS | {"method": "bagging", "bags": 2}


def members_of(model):
    members = defaultdict(dict)
    for row in model.weights.to_pylist():
        members[row["modelid"]][row["feature"]] = row["weight"]
    return [members[modelid] for modelid in range(len(members))]


def test_a_bagged_model_is_the_vote_of_its_members(train, log):
    local = hivemix.train(log, mix="prediction-avg", **BAGGING)
    model = train(log, mix="vote", **BAGGING)
    assert weights_of(model) == pytest.approx(mixed_weights(members_of(local), "vote"), abs=1e-5)
    # The packed plan also counts a bucket that no row falls in.
    assert len(weights_of(model)) < local.summary["features"] - 1 <= model.summary["features"]
    assert model.summary["features"] <= local.summary["features"]
    assert model.summary["validation"] == pytest.approx(local.summary["validation"], abs=1e-5)
    assert (model.summary["models"], model.summary["converged"]) == (4, True)


def test_an_ensemble_of_sgd_learners_keeps_its_members(train, log):
    options = BAGGING | {"mix": "prediction-vote", "epochs": 1}
    found, expected = members_of(train(log, **options)), members_of(hivemix.train(log, **options))
    assert found == [pytest.approx(member, abs=1e-5) for member in expected]


def test_ipm_mixes_by_the_vote(train, log):
    options = OPTIONS | {"method": "ipm", "epochs": 1, "ignore": "id"}
    log = log.assign(w=log.w * 1e7)  # which Java writes with an exponent
    expected = weights_of(hivemix.train(log, mix="vote", **options))
    assert weights_of(train(log, mix="vote", **options)) == pytest.approx(expected, abs=1e-5)
    assert expected != pytest.approx(weights_of(hivemix.train(log, **options)), abs=1e-3)


def test_a_dry_run_prints_the_scripts(engine, train, log):
    bagging = train(log, mix="vote", dry_run=True, **BAGGING)
    ipm = train(log, mix="vote", dry_run=True, method="ipm", epochs=1, **OPTIONS)
    if ENGINES[engine.name].relational:
        assert "-bags=2" in bagging
        assert "-epoch=1" in ipm
        assert all("sign(weight)" in text or "MIX='\"'\"'vote" in text for text in (bagging, ipm))
    else:
        assert "no script to read" in bagging
