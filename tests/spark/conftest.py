import numpy as np
import pandas as pd
import pytest

from orchestrator.engines import open_engine


@pytest.fixture(scope="session")
def executors(spark):
    """An engine that leaves no stage to the client, however small."""
    with open_engine(spark, conf={"spark.hivemix.clientBytes": "0"}) as engine:
        yield engine


@pytest.fixture(scope="session")
def log():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"id": range(900), "day": random.integers(1, 15, 900)})
    log["ad"] = random.choice(["a:1", "b\tc", "d\r\ne", "f\x02\\", "it's ${x};", "é"], 900)
    log["price"], log["w"] = random.lognormal(size=900), random.integers(1, 5, 900) / 4
    log["y"] = (random.random(900) < np.where(log.ad < "c", 0.6, 0.2)).astype(int)
    return log


@pytest.fixture(scope="session")
def frame(spark, log):
    return spark.createDataFrame(log.to_dict("split")["data"], list(log))


@pytest.fixture(autouse=True)
def nothing_is_left_behind(spark):
    def held():
        tables = [row.tableName for row in spark.sql("SHOW TABLES").collect()]
        work = [name for name in tables if name.startswith("hivemix")]
        return work, spark.sparkContext._jsc.getPersistentRDDs().size(), spark.conf.getAll

    before = held()
    yield
    assert held() == before
