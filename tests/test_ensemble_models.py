"""Scoring and storing ensembles, against plain Python and pandas."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logit, logsumexp

import hivemix
from hivemix import HivemixError
from orchestrator import packing
from orchestrator.engines import open_engine
from tests.databases import fresh_name
from tests.ensembles import ensemble_like, ensemble_predictions
from tests.piped_engine import PipedEngine
from tests.samples import assert_same, sparse_problem

X, Y = sparse_problem(rows=150)
ROWS = [dict(zip(map(str, row.indices), row.data, strict=True)) for row in X]


@pytest.fixture(scope="module")
def single():
    return hivemix.train(X[:100], Y[:100], epochs=1)


def of_biases(single, biases, mix, modelids=None):
    count = len(biases)
    weights = {"modelid": modelids or range(count), "feature": ["(bias)"] * count, "weight": biases}
    settings = single.settings | {"ensemble": {"models": count, "mix": mix}}
    return hivemix.Model(pa.table(weights), settings)


@pytest.mark.parametrize("mix", ["avg", "vote"])
@pytest.mark.parametrize(("models", "owners"), [(1, 1), (2, 3), (13, 200), (600, 2)])
def test_predictions_match_plain_python(single, monkeypatch, models, owners, mix):
    monkeypatch.setattr(packing, "choose_owners", lambda *_: owners)
    ensemble = ensemble_like(single, models, mix)
    assert_same(ensemble.predict(X, shards=owners % 2 + 1), ensemble_predictions(ensemble, ROWS))


def test_bagging_gives_an_ensemble_that_is_stored_and_scored(tmp_path):
    options = {"method": "bagging", "mix": "prediction-vote", "shards": 2, "bags": 3, "l2": 1}
    hivemix.train(X, Y, out=tmp_path / "m.parquet", **options)
    ensemble = hivemix.load(tmp_path / "m.parquet")
    assert ensemble.settings["ensemble"] == {"models": 6, "mix": "vote"}
    assert_same(ensemble.predict(X), ensemble_predictions(ensemble, ROWS))


def test_lists_cross_a_pipe(single, monkeypatch):
    monkeypatch.setattr(packing, "choose_owners", lambda *_: 2)
    ensemble = ensemble_like(single, 9, "vote")
    with PipedEngine() as piped:
        assert_same(ensemble.predict(X, engine=piped), ensemble_predictions(ensemble, ROWS))


@pytest.mark.parametrize(
    ("chances", "expected"),
    [([0.6, 0.8, 0.1], 0.7), ([0.9, 0.2], 0.2), ([0.5, 0.5, 0.9], 0.9), ([0.5, 0.5], 0.5)],
)
def test_a_tie_goes_below_one_half_and_a_model_at_it_has_no_vote(single, chances, expected):
    assert_same(of_biases(single, logit(chances), "vote").predict(X[:1]), [expected])


@pytest.mark.parametrize("mix", ["avg", "vote"])
@pytest.mark.parametrize("sign", [1, -1])
def test_margins_keep_their_precision_far_from_zero(single, mix, sign):
    margins = of_biases(single, sign * np.array([50.0, 60, 9000]), mix).margins(X[:1])
    assert margins == pytest.approx([sign * (np.log(3) - logsumexp([-50, -60]))])


@pytest.mark.parametrize("modelids", [[0, 2], [-1, 0]])
def test_a_modelid_that_is_not_the_ensembles_is_refused(single, modelids):
    with pytest.raises(HivemixError, match="modelid outside 0 to 1"):
        of_biases(single, [1.0, 2.0], "avg", modelids).predict(X)


def assert_is(stored, ensemble):
    frame = ensemble.weights.to_pandas()
    means = frame.groupby("feature").weight.sum() / frame.modelid.nunique()
    assert stored.bias == pytest.approx(means.pop("(bias)"))
    strongest = stored.strongest(3).to_pydict()
    assert strongest["feature"] == means.abs().nlargest(3).index.tolist()
    assert strongest["weight"] == pytest.approx(means[strongest["feature"]].tolist())
    order = [("modelid", "ascending"), ("feature", "ascending")]
    assert stored.weights.sort_by(order).equals(ensemble.weights.sort_by(order))
    assert stored.settings == ensemble.settings


def test_a_file_holds_the_whole_ensemble(single, tmp_path):
    (ensemble := ensemble_like(single, 7, "avg")).save(tmp_path / "m.parquet")
    assert_is(hivemix.load(tmp_path / "m.parquet"), ensemble)


@pytest.mark.parametrize("name", ["spark", "hive"])
def test_a_table_holds_the_whole_ensemble(request, single, name):
    ensemble, table = ensemble_like(single, 7, "avg"), fresh_name()
    with open_engine(request.getfixturevalue({"hive": "hive_url"}.get(name, name))) as engine:
        ensemble.save(table, engine=engine)
        assert_is(hivemix.load(table, engine=engine), ensemble)
