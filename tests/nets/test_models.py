"""The nets through the API that users call."""

import numpy as np
import pandas as pd
import pytest
import safetensors

import hivemix
from hivemix import HivemixClassifier, HivemixError
from orchestrator.engines.local import machine
from tests.samples import listings
from tests.test_stored import NETS, assert_predicts_as_it_did

TEXT = {"label": "price", "log_target": True, "text": "title"}


@pytest.mark.parametrize("learner", ["mlp", "cnn", "gru"])
def test_a_stored_net_predicts_prices(learner, tmp_path):
    model = hivemix.train(listings(800), **TEXT, learner=learner, shards=3, out=tmp_path / "model")
    loaded, unseen = hivemix.load(tmp_path / "model"), listings(seed=1)
    result = loaded.evaluate(unseen)
    assert result["rmsle"] < 0.6 * result["constant_rmsle"]
    np.testing.assert_allclose(loaded.predict(unseen, shards=4), model.predict(unseen), rtol=1e-4)
    strange = loaded.predict({"title": ["未知", None, "ring " * 5000], "shop": ["z", None, "a"]})
    assert np.isfinite(strange).all()
    with safetensors.safe_open(tmp_path / "model", "np") as file:
        assert any("by_feature" in name for name in file.keys())  # noqa: SIM118


def test_seeds_are_the_mean_of_single_nets():
    options, unseen = TEXT | {"learner": "mlp", "epochs": 2, "shards": 1}, listings(seed=1)
    singles = [hivemix.train(listings(), **options, seed=n).margins(unseen) for n in (4, 5, 6)]
    together = hivemix.train(listings(), **options, seed=4, seeds=3, threads=2)
    assert np.abs(singles[0] - singles[1]).max() > 1e-3
    np.testing.assert_allclose(together.margins(unseen), np.mean(singles, 0), atol=1e-4)


def test_out_of_fold_predictions_owe_nothing_to_their_rows(tmp_path):
    rows = listings().assign(noise=np.random.default_rng(5).normal(size=400))
    rows["title"] = [f"id{i} {title}" for i, title in enumerate(rows.title)]
    rows["price"] = np.expm1(np.log1p(rows.price) + 0.4 * rows.noise.clip(-3, 3))
    options = {"learner": "mlp", "ignore": "noise", "seeds": 2, "folds": 2, "shards": 3}
    hivemix.train(rows, **TEXT, **options, epochs=8, oof=tmp_path / "oof.csv")
    predicted = np.log1p(pd.read_csv(tmp_path / "oof.csv").prediction)
    assert np.corrcoef(predicted, np.log1p(listings().price))[0, 1] > 0.5
    assert abs(np.corrcoef(predicted, rows.noise)[0, 1]) < 0.15


def test_the_classifier_takes_a_net():
    seen, unseen = listings(800), listings(seed=1)
    columns = ["title", "shop"]
    fitted = HivemixClassifier(learner="mlp", text="title").fit(seen[columns], seen.price > 40)
    assert fitted.score(unseen[columns], unseen.price > 40) > 0.8
    assert not hasattr(fitted, "coef_")


def test_sizes_are_checked():
    with pytest.raises(HivemixError, match="--layers lists whole numbers"):
        hivemix.train(listings(), **TEXT, learner="mlp", layers="64,wide")


def test_a_net_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 50_000_000)
    with pytest.raises(HivemixError, match=r"first layer for \d+ features.*--min-count"):
        hivemix.train(listings(), **TEXT, learner="mlp", layers=8192, memory="1GB")


def test_spark_trains_seeds_as_tasks_and_scores_a_blend(java, tmp_path):
    from orchestrator.engines import open_engine

    options = TEXT | {"learner": "ridge,mlp", "seeds": 2, "epochs": 3, "folds": 2, "shards": 2}
    listings().to_csv(data := tmp_path / "d.csv", index=False)
    with open_engine("spark", conf={"spark.master": "local[2]"}) as spark:
        spark.is_for_the_client = lambda stage, _: (
            stage not in ("train_nets", "score_nets", "blend")
        )
        hivemix.train(data, **options, engine=spark, out=tmp_path / "model")
        found = hivemix.load(tmp_path / "model", engine=spark).predict(data, engine=spark)
    np.testing.assert_allclose(found, hivemix.train(data, **options).predict(data), rtol=1e-3)


@pytest.mark.parametrize("name", NETS)
def test_a_net_that_a_release_stored_predicts_as_it_did(name):
    assert_predicts_as_it_did(name)
