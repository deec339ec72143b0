import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import cluster
from cluster.jvm import java_flags
from orchestrator import support
from orchestrator.engines import open_engine
from orchestrator.environment import pack_environment
from orchestrator.progress import Progress
from tests.databases import hdfs
from tests.piped_engine import PipedEngine

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("quick")

# What to give `open_engine`, or the fixture that says so, and the fixture that must come first.
ENGINES = {
    "local": ("local", None),
    "piped": (None, None),
    "spark": (None, "spark"),
    "hive": (None, "hive_url"),
    "thrift-server": (None, "thrift_url"),
    "pig-local": ("pig:local", "commands"),
    "hadoop-local": ("hadoop:local", None),
    "pig-yarn": ("pig", "running_cluster"),
    "hadoop-yarn": ("hadoop", "running_cluster"),
}
# Any other row of the support table is opened in its first form, and runs the suite by default.
_OTHERS = support.ENGINES.keys() - {name.partition("-")[0] for name in ENGINES}
ENGINES |= {name: (support.ENGINES[name].forms[0], None) for name in _OTHERS}
USUAL_ENGINES = ",".join(["local,piped,spark,hive,pig-local,hadoop-local", *sorted(_OTHERS)])
_WITH_TABLES = ("spark", "hive", "thrift-server")
# A job takes Hive and Pig many seconds, and the pipe is the same for every stage. So
# these small ones go only to the other engines.
_SPARED = {"sum_features", "choose_factored", "start_machines", "mix_machines", "export_machine"}
_SPARED |= {"count_words", "sample_held", "blend", "meet", "judge", "tally_margins", "tally_labels"}
_SPARED |= {"name_labels", "bequeath", "prune", "export_members", "actual", "rank_labels"}
_SPARED |= {"explain", "attribute", "strongest_features"}
_NEEDS_HADOOP = {"commands", "hive", "pig-local", "pig-yarn", "hadoop-yarn"}
# Two processes share the cores. Tests that share servers or an engine go to the same one. Groups
# start in order of their numbers of tests, so a file of a few long ones joins an early group.
_GROUPS = {
    "cluster": {"running_cluster", "hive", "pig-yarn", "hadoop-yarn", "packed"},
    "spark": {"spark", "thrift-server"},
    "pig": {"commands", "pig-local"},
    "piped": {"piped", "test_install", "test_contributing"},
    "hadoop": {"hadoop-local"},
}


def pytest_addoption(parser):
    parser.addoption("--engines", default=USUAL_ENGINES, help=f"from {', '.join(ENGINES)}")
    parser.addoption(
        "--every-stage",
        action="store_true",
        help="run every stage of the behavioural suite on the cluster, which takes hours",
    )


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        names = metafunc.config.getoption("engines").split(",")
        if metafunc.definition.get_closest_marker("tables"):
            names = [name for name in names if name in _WITH_TABLES]
        metafunc.parametrize("engine", names, indirect=True, scope="session")


def pytest_itemcollected(item):
    """Mark the tests that need the cluster's programs, however they ask for them."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    asked = {*getattr(item, "fixturenames", ()), *(p for p in parameters if isinstance(p, str))}
    asked.add(item.path.stem)
    if asked & _NEEDS_HADOOP:
        item.add_marker("cluster")
    group = next((name for name, needs in _GROUPS.items() if asked & needs), item.path.stem)
    item.add_marker(pytest.mark.xdist_group(group))


def open_named(request, name, **conf):
    spec, fixture = ENGINES[name]
    prepared = fixture and request.getfixturevalue(fixture)
    return PipedEngine() if name == "piped" else open_engine(spec or prepared, conf=conf)


@pytest.fixture(scope="session")
def engine(request):
    """The suite has thousands of stages, and a cluster takes seconds for each. So a stage goes to
    the cluster the first time, and later runs in the client. The piped engine has more turns.
    """
    with open_named(request, request.param) as opened:
        turns, taken = 40 if request.param == "piped" else 1, Counter()

        def is_for_the_client(stage, inputs):
            taken[stage] += 1
            if stage in _SPARED and request.param.startswith(("hive", "pig")):
                return True
            return taken[stage] > turns and (request.param, stage) != ("piped", "pack")

        if request.config.getoption("every_stage"):
            opened.client_bytes = 0
        else:
            opened.is_for_the_client = is_for_the_client
        yield opened


@pytest.fixture(scope="session", autouse=True)
def checkpoints_apart(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HIVEMIX_CHECKPOINTS", str(tmp_path_factory.mktemp("checkpoints")))
        yield


@pytest.fixture
def own_places(tmp_path, monkeypatch):
    """Checkpoints and the commands' temporary files are below `tmp_path`."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("HIVEMIX_CHECKPOINTS", str(tmp_path / "checkpoints"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))


@pytest.fixture(scope="session")
def java():
    if problem := cluster.missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)


@pytest.fixture(scope="session")
def commands(java):
    """`pig` and `hadoop` are on PATH."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.install().items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def running_cluster(commands):
    """HDFS, YARN and HiveServer2."""
    with cluster.running() as running:
        yield running


@pytest.fixture(scope="session")
def hive_url(running_cluster):
    return f"hive://{running_cluster.hive_host}:{running_cluster.hive_port}"


@pytest.fixture(scope="session")
def thrift_url(java, tmp_path_factory):
    from cluster.thrift_server import thrift_server

    with thrift_server(tmp_path_factory.mktemp("thrift-server")) as port:
        yield f"hive://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def shipping(running_cluster, packed):
    """The setting that ships an environment. YARN unpacks a public archive only once."""
    hdfs("-put", "-f", packed["path"], url := f"hdfs:///tmp/{packed['path'].name}")
    return {"hivemix.environment": url}


@pytest.fixture(scope="session")
def packed(tmp_path_factory):
    """The facts of a packed environment, and its `path`."""
    path = tmp_path_factory.mktemp("packed") / "hivemix-env.tar.gz"
    return pack_environment(path, Progress()) | {"path": path}


@pytest.fixture(scope="session")
def spark(java, tmp_path_factory):
    """A SparkSession with a Hive metastore, and two executors that are processes of their own."""
    from pyspark.find_spark_home import _find_spark_home

    folder = tmp_path_factory.mktemp("spark")
    (folder / "events").mkdir()
    quick_start = " ".join(java_flags())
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


@pytest.fixture(scope="module")
def hive(running_cluster):
    """A cursor on a real HiveServer2."""
    from pyhive.hive import connect

    with connect(running_cluster.hive_host, running_cluster.hive_port) as link:
        yield link.cursor()


@pytest.fixture(scope="session")
def log():
    """Clicks on ads whose names would break a careless pipe or query."""
    random = np.random.default_rng(0)
    log = pd.DataFrame({"id": range(900), "day": random.integers(1, 15, 900)})
    log["ad"] = random.choice(["a:1", "b\tc", "d\r\ne", "f\x02\\", "it's ${x};", "é", "\\x41"], 900)
    log["price"], log["w"] = random.lognormal(size=900), random.integers(1, 5, 900) / 4
    log["y"] = (random.random(900) < np.where(log.ad < "c", 0.6, 0.2)).astype(int)
    return log


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
