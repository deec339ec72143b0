import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from orchestrator.engines import open_engine
from tests.piped_engine import PipedEngine

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("quick")

# Every test that takes `engine` runs on all of these. A new engine adds a line.
ENGINES = {
    "local": lambda request: open_engine("local"),
    "piped": lambda request: PipedEngine(),
    "spark": lambda request: open_engine(request.getfixturevalue("spark")),
}


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    with ENGINES[request.param](request) as opened:
        yield opened


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A SparkSession with a Hive metastore, and two executors that are processes of their own."""
    from pyspark.find_spark_home import _find_spark_home

    folder = tmp_path_factory.mktemp("spark")
    (folder / "events").mkdir()
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    conf = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": f"{quick_start} -Dderby.system.home={folder}",
        "spark.executor.extraJavaOptions": quick_start,
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "UTC",
        "spark.default.parallelism": "2",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(folder / "events"),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", _find_spark_home())
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        with open_engine("spark", conf=conf) as started:
            return started.spark


@pytest.fixture(scope="session")
def hive(tmp_path_factory):
    """A cursor on a real HiveServer2."""
    from pyhive.hive import connect

    from cluster.hiveserver import hive_server

    if not shutil.which("mvn"):
        pytest.fail("the tests fetch Hive with Maven: install it, and Java 17")
    with hive_server(tmp_path_factory.mktemp("hive")) as port, connect("127.0.0.1", port) as link:
        yield link.cursor()


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
