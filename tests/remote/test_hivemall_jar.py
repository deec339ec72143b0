"""Hivemall itself, in a real Hive, as the oracle."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hivemix
from cluster.jars import fetch_jars
from orchestrator.engines import open_engine
from tests.databases import Hive, fresh_name
from tests.hivemall_samples import NAMES, clicks, feature_hashing

FUNCTIONS = {
    "add_bias": "ftvec.AddBiasUDF",
    "extract_feature": "ftvec.ExtractFeatureUDF",
    "extract_weight": "ftvec.ExtractWeightUDF",
    "feature_hashing": "ftvec.hashing.FeatureHashingUDF",
    "logress": "regression.LogressUDTF",
    "mhash": "ftvec.hashing.MurmurHash3UDF",
    "sigmoid": "tools.math.SigmoidGenericUDF",
}
HASHED = "feature_hashing(add_bias(features), '-features 1000')"
TRAIN = """
CREATE TABLE {model} AS SELECT feature, CAST(avg(weight) AS FLOAT) AS weight
FROM (SELECT logress({features}, CAST(label AS FLOAT)) AS (feature, weight) FROM {data}) tasks
GROUP BY feature
"""
SCORE = """
WITH terms AS (
  SELECT id, extract_feature(fv) AS feature, extract_weight(fv) AS x
  FROM {data} LATERAL VIEW explode({features}) e AS fv
)
SELECT t.id, sigmoid(sum(theirs.weight * t.x)), sigmoid(sum(ours.weight * t.x))
FROM terms t
LEFT JOIN {model} theirs ON theirs.feature = t.feature
LEFT JOIN {export} ours ON ours.feature = t.feature
GROUP BY t.id
"""


@pytest.fixture(scope="module")
def remote(hive_url):
    (jar,) = fetch_jars("hivemall")
    with open_engine(hive_url) as opened:
        named = (f"CREATE TEMPORARY FUNCTION {f} AS 'hivemall.{c}'" for f, c in FUNCTIONS.items())
        opened.submit("load Hivemall", [f"ADD JAR {jar.as_uri()}", *named])
        yield opened


@pytest.fixture(scope="module")
def database(remote, tmp_path_factory):
    database = Hive(tmp_path_factory.mktemp("tables"), None)
    database.rows = lambda query: remote.submit("test", [query])
    return database


def test_our_hashes_are_hivemalls(database):
    names = [*NAMES, "", "mall", "aaa:2.0"]
    table = database.load(pa.table({"name": names}))
    found = database.rows(f"SELECT name, mhash(name), mhash(name, 1000) FROM {table}")
    ours = hivemix.mhash(names).tolist(), hivemix.mhash(names, 1000).tolist()
    assert list(map(tuple, found)) == list(zip(names, *ours, strict=True))

    items = ["0", "0:1.0", "0:2", "mall:2.0"]
    hashed = f"feature_hashing(array({str(items)[1:-1]}), '-features 10')"
    ((found,),) = database.rows(f"SELECT concat_ws(' ', {hashed})")
    assert found.split() == feature_hashing(items, 10)


def test_each_scores_the_others_model(remote, database, tmp_path):
    arrays, labels = clicks()
    rows = pa.table({"id": range(len(labels)), "features": arrays, "label": labels})
    names = {"data": database.load(rows), "model": fresh_name(), "export": fresh_name()}
    database.rows(TRAIN.format(features=HASHED, **names))
    imported = hivemix.import_model(names["model"], hashing=1000, engine=remote)
    with pytest.warns(UserWarning, match="feature_hashing"):
        hivemix.export_model(imported, tmp_path / "export.parquet")
    names["export"] = database.load(pq.read_table(tmp_path / "export.parquet"))
    _, theirs, ours = zip(
        *sorted(database.rows(SCORE.format(features=HASHED, **names))), strict=True
    )
    assert max(theirs) - min(theirs) > 0.2
    assert imported.predict(rows) == pytest.approx(theirs, abs=1e-6)
    assert imported.predict(rows) == pytest.approx(ours, abs=1e-6)
