"""The commands start Spark by themselves. Its tutorial shows that their tables outlast them."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.samples import base_rows, write_csv
from tests.test_cli import heed_ctrl_c

QUICK = "--conf=spark.driver.extraJavaOptions=-XX:TieredStopAtLevel=1"


def command(arguments):
    return [sys.executable, "-m", "hivemix", *arguments.split(), "--engine", "spark", QUICK]


@pytest.fixture
def run(java, tmp_path):
    write_csv(tmp_path / "d.csv", "site,y", base_rows())

    def run(arguments, status=0, **environment):
        done = subprocess.run(
            command(arguments),
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done.stdout, done.stderr.splitlines()

    return run


def test_files_alone_leave_no_metastore(run, tmp_path):
    said, log = run("train d.csv --label y --epochs 1 --out m.parquet --json")
    assert json.loads(said)["rows"] == 400
    assert [line.partition(",")[0] for line in log] == ["epoch 1"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.csv", "m.parquet"]


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        ("--conf spark.master=nonsense", {}, "Spark did not start"),
        ("", {"JAVA_HOME": "", "PATH": ""}, "Spark needs Java"),
        ("--conf yarn", {}, "KEY=VALUE"),
    ],
)
def test_an_error_is_one_line(run, arguments, environment, message):
    _, (line,) = run(f"train d.csv --label y --out m.parquet {arguments}", 1, **environment)
    assert message in line


def test_ctrl_c_removes_the_work_tables(run, tmp_path):
    arguments = command("train d.csv --label y --method ipm --epochs 999 --out model")
    with subprocess.Popen(
        arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as process:
        assert process.stderr.readline().startswith("epoch 1")
        assert list((tmp_path / "spark-warehouse").iterdir())
        time.sleep(1)  # into the next query
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not list((tmp_path / "spark-warehouse").iterdir())
