"""Predictions against plain SQL, and metrics against scikit-learn."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import hivemix
from hivemix import HivemixError
from tests.ensembles import ensemble_like, ensemble_predictions
from tests.samples import assert_same


@pytest.fixture(scope="module")
def log():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"id": range(900), "day": random.integers(1, 15, 900)})
    log["ad"], log["user"] = random.choice(list("abcdef"), 900), random.zipf(1.6, 900).astype(str)
    log["user"] = "u" + log.user
    log["shown"], log["w"] = random.integers(1, 30, 900), random.integers(1, 5, 900) / 4
    log["clicked"] = random.binomial(log.shown, np.where(log.ad < "c", 0.3, 0.1))
    return log


@pytest.fixture(scope="module")
def path(log, tmp_path_factory):
    path = tmp_path_factory.mktemp("scoring") / "log.csv"
    log.to_csv(path, index=False)
    return path


COLUMNS = {"clicks": "clicked", "impressions": "shown", "weight": "w", "ignore": "id,day"}


@pytest.fixture(scope="module")
def model(engine, path):
    return hivemix.train(path, where="day <= 7", engine=engine, **COLUMNS)


@pytest.mark.parametrize("shards", [1, 5])
def test_predictions_match_a_sql_join_to_the_model_file(predict, model, path, tmp_path, shards):
    model.save(tmp_path / "model.parquet")
    query = """
        WITH terms AS (
            SELECT id, unnest(['(bias)', 'ad#' || ad, 'user#' || "user"]) AS feature
            FROM read_csv(?)
        )
        SELECT 1 / (1 + exp(-sum(weight))) FROM terms LEFT JOIN read_parquet(?) USING (feature)
        GROUP BY id ORDER BY id
    """
    expected = duckdb.execute(query, [str(path), str(tmp_path / "model.parquet")]).fetchall()
    assert_same(predict(model, path, shards=shards), np.ravel(expected))


@pytest.mark.parametrize("shards", [1, 2, 9])
def test_metrics_are_weighted_by_impressions(predict, evaluate, model, log, path, shards):
    scores, labels = np.tile(predict(model, path), 2), [1] * 900 + [0] * 900
    weight = np.concatenate([log.w * log.clicked, log.w * (log.shown - log.clicked)])
    result = evaluate(model, path, shards=shards)
    assert (result["rows"], result["weight"]) == (900, weight.sum())
    assert result["auc"] == pytest.approx(
        roc_auc_score(labels, scores, sample_weight=weight), 1e-12
    )
    assert result["logloss"] == pytest.approx(log_loss(labels, scores, sample_weight=weight), 1e-6)


def test_where_equals_filtering_the_file_first(train, predict, model, log, path, tmp_path):
    log[log.day <= 7].to_csv(tmp_path / "week.csv", index=False)
    assert model.summary["rows"] == (log.day <= 7).sum()
    assert_same(predict(train(tmp_path / "week.csv", **COLUMNS), path), predict(model, path))
    wanted = (log.day > 9) & (log.ad != "a")
    assert_same(predict(model, path, where="DAY > 9 AND ad <> 'a'"), predict(model, path)[wanted])


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_written_predictions_are_in_input_order(engine, predict, model, path, tmp_path, name):
    out = tmp_path / name
    assert model.write_predictions(path, out, keep="id,AD", shards=4, engine=engine) == 900
    written = pd.read_csv(out) if name.endswith("csv") else pd.read_parquet(out)
    assert list(written) == ["id", "AD", "prediction"]
    assert written.id.astype(int).tolist() == list(range(900))
    assert_same(written.prediction, predict(model, path))


def test_a_test_set_need_not_have_the_training_weights(evaluate, model, log, tmp_path):
    log.drop(columns="w").to_csv(tmp_path / "full.csv", index=False)
    assert evaluate(model, tmp_path / "full.csv")["weight"] == log.shown.sum()
    with pytest.raises(HivemixError, match="no column 'w'"):
        evaluate(model, tmp_path / "full.csv", weight="w")


def test_one_class_has_a_loss_but_no_auc(evaluate, model, path):
    result = evaluate(model, path, where="clicked = 0")
    assert result["auc"] is None
    assert result["logloss"] > 0


def figures_of(log, predictions):
    """By scikit-learn, over each row as its clicks and its other impressions."""
    scores, labels = np.tile(predictions, 2), np.repeat([1, 0], len(log))
    weight = np.concatenate([log.w * log.clicked, log.w * (log.shown - log.clicked)])
    rate, predicted = (np.average(each, weights=weight) for each in (labels, scores))
    loss = log_loss(labels, scores, sample_weight=weight)
    return {
        "rows": len(log),
        "weight": weight.sum(),
        "positive_rate": rate,
        "predicted_rate": predicted,
        "logloss": loss,
        "normalised_entropy": loss / log_loss(labels, scores * 0 + rate, sample_weight=weight),
        "calibration": predicted / rate,
    }


@pytest.mark.parametrize(("by", "shards"), [("ad", 3), ("DAY", 1)])
def test_groups_see_the_real_column_while_it_is_fixed(
    predict, evaluate, model, log, path, tmp_path, by, shards
):
    result = evaluate(model, path, by=by, fix={"ad": "b"}, shards=shards)
    log.assign(ad="b").to_csv(tmp_path / "b.csv", index=False)
    predictions = predict(model, tmp_path / "b.csv")
    whole = figures_of(log, predictions)
    assert {name: result[name] for name in whole} == pytest.approx(whole, 1e-6)
    for group, (value, rows) in zip(result["groups"], log.groupby(by.lower()), strict=True):
        assert group.pop("value") == str(value)
        assert group == pytest.approx(figures_of(rows, predictions[rows.index]), 1e-6)


def test_a_fixed_column_need_not_be_there(predict, model, log, tmp_path):
    log.assign(ad="b").to_csv(tmp_path / "b.csv", index=False)
    log.drop(columns="ad").to_csv(tmp_path / "none.csv", index=False)
    fixed = predict(model, tmp_path / "none.csv", fix={"ad": "b"}, shards=2)
    assert_same(fixed, predict(model, tmp_path / "b.csv"))


@pytest.mark.parametrize("mix", ["avg", "vote"])
def test_an_ensemble_mixes_its_models_predictions(predict, evaluate, model, log, path, mix):
    ensemble = ensemble_like(model, 12, mix)
    rows = [{f"ad#{row.ad}": 1, f"user#{row.user}": 1} for row in log.itertuples()]
    expected = ensemble_predictions(ensemble, rows)
    assert_same(predict(ensemble, path, shards=3), expected)
    loss = figures_of(log, expected)["logloss"]
    assert evaluate(ensemble, path)["logloss"] == pytest.approx(loss, 1e-6)
