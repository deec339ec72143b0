import pytest

from orchestrator.engines import open_engine


@pytest.fixture(scope="session")
def executors(spark):
    """An engine that leaves no stage to the client, however small."""
    with open_engine(spark, conf={"spark.hivemix.clientBytes": "0"}) as engine:
        yield engine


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
