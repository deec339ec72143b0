"""The tutorials for clusters, pasted into a shell. `test_install` has the laptop's."""

import sys

import pandas as pd
import pytest

import hivemix
from tests.databases import hdfs
from tests.manual import Page, follow


def tutorial(name):
    return Page.at(f"docs/tutorial-{name}.md").without("Set up")


@pytest.fixture
def conf(shipping):
    return "--conf=hivemix.environment=" + shipping["hivemix.environment"]


def assert_as_on_a_laptop(folder, predictions=None):
    expected = hivemix.train(folder / "train.csv", "click").predict(folder / "test.csv")
    found = hivemix.load(folder / "model.parquet").predict(folder / "test.csv")
    assert found == pytest.approx(expected, rel=0.01)
    if predictions:
        written = pd.read_csv(folder / predictions)
        assert written.user.equals(pd.read_csv(folder / "test.csv").user)
        assert written.prediction.to_numpy() == pytest.approx(found, rel=1e-4)


def test_hive(hive_url, conf, tmp_path):
    printed = follow(tutorial("hive"), tmp_path, server=hive_url.removeprefix("hive://"), conf=conf)
    (worker,) = (line for line in printed.splitlines() if line.startswith("worker"))
    assert "hivemix-env.tar.gz/" in worker
    assert sys.prefix not in worker
    assert_as_on_a_laptop(tmp_path / "demo")


def test_pig(running_cluster, conf, tmp_path):
    before = hdfs("-ls", "-C", "/tmp")
    follow(tutorial("pig"), tmp_path, conf=conf)
    assert_as_on_a_laptop(tmp_path / "demo", "predictions.csv")
    assert "hivemix_" not in hdfs("-ls", "-C", "/tmp").replace(before, "")


def test_spark(java, tmp_path):
    follow(tutorial("spark"), tmp_path, JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1")
    assert_as_on_a_laptop(tmp_path / "demo", "predictions.csv")
