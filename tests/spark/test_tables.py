"""Tables and DataFrames as data, and tables as models and as predictions."""

from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pytest

import hivemix
from hivemix import HivemixError
from orchestrator import tables
from orchestrator.engines.spark.engine import SparkEngine
from tests.samples import assert_same, weights_of

ROLES = {"label": "y", "weight": "w", "ignore": "id,day", "l2": 1, "shards": 2}


@pytest.fixture(scope="module", autouse=True)
def ads(spark, frame):
    spark.sql("CREATE DATABASE ads")
    frame.createTempView("clicks")
    spark.sql("CREATE TABLE ads.log STORED AS PARQUET AS SELECT * FROM clicks")  # a table of Hive's


@pytest.fixture(scope="module")
def model(spark, ads):
    hivemix.train("ads.log", where="day <= 7", out="ads.model", engine=spark, **ROLES)
    return hivemix.load("ads.model", engine=spark)


def test_a_table_trains_as_the_same_rows_do_locally(spark, model, log):
    local = hivemix.train(log, where="day <= 7", **ROLES)
    assert model.settings["recipe"] == local.settings["recipe"]
    assert_same(model.predict(log, engine="local"), local.predict(log))
    assert spark.table("ads.model").columns == ["feature", "weight"]
    assert model.bias == pytest.approx(local.bias, abs=1e-5)
    assert model.strongest(3)["feature"] == local.strongest(3)["feature"]


def test_scoring_runs_table_to_table(spark, model, log, executors, monkeypatch):
    expected, scores = model.predict(log, engine="local"), model.evaluate(log, engine="local")
    fetched, collect = set(), SparkEngine.collect

    def watched(self, relation):
        fetched.add(relation.rpartition("_")[0])
        return collect(self, relation)

    monkeypatch.setattr(SparkEngine, "collect", watched)
    assert model.write_predictions("ads.log", "ads.scores", engine=executors, shards=3) == 900
    found = model.evaluate("ads.log", engine=executors, shards=3)
    assert found.pop("outcome") == scores.pop("outcome")
    assert found == pytest.approx(scores, 1e-12)
    assert fetched == {"report"}
    written = pd.DataFrame(spark.table("ads.scores").orderBy("id").collect(), columns=[*log, "p"])
    pd.testing.assert_frame_equal(written[list(log)], log)
    assert_same(written.p, expected)
    by_sql = spark.sql(model.sql("ads.log", "id")).orderBy("id").collect()
    assert_same([row.prediction for row in by_sql], expected)


def test_kept_columns_keep_their_names_types_and_values(spark, model, tmp_path):
    types = "ad string, price double, `a.b c` decimal(20, 2), at timestamp, t timestamp_ntz, d date"
    types += ", f array<string>, m map<string, int>, s struct<x: long>, b binary, n smallint"
    moment = datetime(2024, 1, 31, 7)
    row = ("é", 1.5, Decimal("12345678901234567.89"), moment, moment, date(2024, 1, 31))
    frame = spark.createDataFrame([(*row, ["x", None], {"k": 1}, (2**62,), b"\0", None)], types)
    model.write_predictions(frame, "kept")
    kept = spark.table("kept").drop("prediction")
    assert (kept.dtypes, kept.collect()) == (frame.dtypes, frame.collect())
    model.write_predictions(frame, tmp_path / "p.csv", keep="A.B C")
    assert (tmp_path / "p.csv").read_text().startswith("A.B C,prediction\n12345678901234567.89,0.")


def test_a_file_is_scored_into_a_table(spark, model, log, tmp_path):
    log.to_parquet(tmp_path / "log.parquet")
    for number, path in enumerate([tmp_path / "log.parquet", (tmp_path / "log.parquet").as_uri()]):
        model.write_predictions(path, f"from_file_{number}", keep="id", where="id < 10")
        rows = spark.table(f"from_file_{number}").orderBy("id").collect()
        assert_same([row.prediction for row in rows], model.predict(log[:10], engine="local"))


def test_a_model_goes_from_table_to_file_and_back_whole(spark, model, tmp_path):
    model.save(tmp_path / "m.parquet")
    copy = hivemix.load(tmp_path / "m.parquet")
    copy.settings["ignore"] += [f"url, token and secret {i**7}" for i in range(2000)]
    copy.save("`copy`", engine=spark)
    back = hivemix.load("default.copy", engine=spark)
    assert back.settings == copy.settings
    assert weights_of(back) == weights_of(model)


def test_a_table_is_replaced_only_when_asked_and_only_by_a_whole_one(spark, model, monkeypatch):
    spark.sql("CREATE TABLE ads.mine AS SELECT 'precious' AS note")
    with pytest.raises(HivemixError, match=r"ads.mine exists. Add --overwrite"):
        hivemix.train("no_such_table", out="ads.mine", engine=spark, **ROLES)
    with monkeypatch.context() as patch:
        patch.setattr(tables, "check_count", lambda *_: hivemix.load("a lost part"))
        with pytest.raises(HivemixError, match="a lost part"):
            model.save("ads.mine", overwrite=True)
    assert spark.table("ads.mine").first().note == "precious"
    model.save("ads.mine", overwrite=True)
    assert hivemix.load("ads.mine", engine=spark).settings == model.settings
    names = {row.tableName for row in spark.sql("SHOW TABLES IN ads").collect()}
    assert not [name for name in names if name.startswith("hivemix")]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("ads.log", {"out": "ADS.Log", "overwrite": True}, "would destroy it"),
        ("ads.log", {"out": "clicks", "overwrite": True}, "it is a view"),
        ("ads.log", {"out": "nowhere.model"}, "no database nowhere"),
        ("ads.log", {"out": "`a b`"}, "use letters"),
        ("ads.absent", {}, "no table or data file named ads.absent"),
        ("ads.log", {"categorical": "dya"}, "the table ads.log has no column 'dya'"),
        ("ads.log", {"where": "dya > 1"}, r"the read step failed: .*`dya` cannot be resolved"),
        ("ads.log", {"where": "day > 99"}, "no rows in the table ads.log"),
        ("ads.log", {"where": "day > 1; DROP TABLE ads.log"}, "Syntax error"),
        ("ads.log", {"weight": [1] * 900}, "as names of its columns"),
        ("ads.log", {"conf": {"spark.master": "yarn"}}, "already running"),
    ],
)
def test_mistakes_are_named(spark, data, options, message):
    with pytest.raises(HivemixError, match=message):
        hivemix.train(data, engine=spark, **ROLES | options)


def test_a_name_that_is_both_a_file_and_a_table_is_not_guessed_at(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clicks").write_text("x,y\na,1\nb,0\n")
    with pytest.raises(HivemixError, match="both a file and a table"):
        hivemix.train("clicks", "y", engine=spark)
    for name, rows in (("./clicks", 2), ("`clicks`", 900)):
        assert hivemix.train(name, "y", epochs=1, engine=spark).summary["rows"] == rows


def test_a_table_that_is_no_longer_the_model_is_refused(spark, model):
    with pytest.raises(HivemixError, match=r"ads.log is not a hivemix model"):
        hivemix.load("ads.log", engine=spark)
    model.save("ads.edited")
    spark.sql("INSERT INTO ads.edited SELECT * FROM ads.model LIMIT 1")
    with pytest.raises(HivemixError, match=r"ads.edited is incomplete or damaged"):
        hivemix.load("ads.edited", engine=spark)
