"""Predictions against plain SQL, and metrics against scikit-learn."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import hivemix
from hivemix import HivemixError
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
