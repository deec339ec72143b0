"""A task, a connection or a server fails. The run ends in the right model, or in a clear error."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from cluster.hiveserver import hive_server
from tests.interrupting import (
    HIVEMIX,
    assert_is,
    assert_nothing_is_left,
    run,
    wait_for_a_checkpoint,
)
from tests.proxy import Proxy

pytestmark = [pytest.mark.timeout(1800), pytest.mark.usefixtures("own_places")]
RETRIES = ["mapreduce.reduce.maxattempts=2", "tez.am.task.max.failed.attempts=2"]
SPECULATION = ["mapreduce.reduce.speculative=true"]
SPECULATION += ["mapreduce.job.speculative.retry-after-no-speculate=500"]


def worker_that(tmp_path, misdeed, turn=5):
    """A Python whose fifth start, which is in `mix`, misbehaves. Every start leaves a folder."""
    (starts := tmp_path / "starts").mkdir()
    (script := tmp_path / "python").write_text(
        f"#!/bin/sh\nn=1; until mkdir {starts}/$n 2>/dev/null; do n=$((n+1)); done\n"
        f'python() {{ {sys.executable} "$@"; }}\n'
        f'if [ $n = {turn} ]; then {misdeed}; else python "$@"; fi\n'
    )
    script.chmod(0o755)
    return f"--conf=hivemix.python={script}"


@pytest.mark.parametrize("name", ["hive", "pig-yarn", "hadoop-yarn"])
def test_a_task_that_dies_after_writing_is_retried_and_counts_once(tmp_path, job, on, name):
    (arguments, expected), out = job(1), tmp_path / "model.parquet"
    options = [worker_that(tmp_path, 'python "$@"; kill -9 $$'), *(f"--conf={c}" for c in RETRIES)]
    result = run(*arguments, *on(name), *options, f"--out={out}")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "starts" / "6").exists()
    assert_is(out, expected)


@pytest.mark.parametrize("name", ["hive", "pig-local", "hadoop-local"])
@pytest.mark.parametrize(
    "misdeed",
    ['sed 1d | python "$@"', 'python "$@" | sed 1p', "cat >/dev/null"],
    ids=["a line is lost", "a line comes twice", "the task does nothing"],
)
def test_a_task_that_fails_in_silence_is_an_error(tmp_path, job, on, name, misdeed):
    (out := tmp_path / "model.parquet").write_text("the earlier model")
    result = run(*job(1)[0], *on(name), worker_that(tmp_path, misdeed), f"--out={out}")
    assert result.returncode == 1
    assert "hivemix: error: " in result.stderr and "Traceback" not in result.stderr
    assert out.read_text() == "the earlier model"
    assert_nothing_is_left(on(name), tmp_path)


def test_a_slow_task_and_its_twin_count_once(tmp_path, job, on):
    (arguments, expected), out = job(1), tmp_path / "model.parquet"
    slow = worker_that(tmp_path, f'python "$@"; sleep 240; touch {tmp_path}/outlasted')
    options = [slow, *(f"--conf={each}" for each in SPECULATION)]
    result = run(*arguments, *on("hadoop-yarn"), *options, f"--out={out}")
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / "outlasted").exists()
    assert_is(out, expected)


def fails_and_goes_on(tmp_path, job, engine, fault, mend=lambda: None):
    arguments = [*map(str, job[0]), *engine, f"--out={tmp_path}/model.parquet"]
    with subprocess.Popen([*HIVEMIX, *arguments], stderr=subprocess.PIPE, text=True) as process:
        wait_for_a_checkpoint(process, tmp_path / "checkpoints")
        time.sleep(1)
        fault(process)
        said = process.communicate(timeout=120)[1]
    print(said)
    assert "Traceback" not in said
    if process.returncode:
        assert "hivemix: error: the " in said
        mend()
        assert "going on from the checkpoint" in run(*arguments).stderr
    assert_is(tmp_path / "model.parquet", job[1])


def test_a_dropped_connection(tmp_path, job, hive_url):
    with Proxy(int(hive_url.rpartition(":")[2])) as proxy:
        engine = [f"--engine=hive://127.0.0.1:{proxy.port}", "--conf=hivemix.clientBytes=0"]
        fails_and_goes_on(tmp_path, job(4), engine, lambda _: proxy.cut())
        assert_nothing_is_left(engine, tmp_path)


def test_a_restarted_server(tmp_path, job, java):
    with ExitStack() as server, Proxy(0) as proxy:

        def start():
            proxy.target = server.enter_context(hive_server(tmp_path / "server"))

        start()
        engine = [f"--engine=hive://127.0.0.1:{proxy.port}", "--conf=hivemix.clientBytes=0"]
        fails_and_goes_on(tmp_path, job(4), engine, lambda _: server.close(), start)
        assert_nothing_is_left(engine, tmp_path)


def test_a_lost_executor(tmp_path, job, java, monkeypatch):
    from pyspark.find_spark_home import _find_spark_home

    def lose_one(process):
        below = psutil.Process(process.pid).children(recursive=True)
        executors = [each for each in below if "--executor-id" in each.cmdline()]
        os.kill(executors[0].pid, signal.SIGKILL)

    monkeypatch.setenv("SPARK_HOME", _find_spark_home())
    monkeypatch.setenv("SPARK_SCALA_VERSION", "2.13")
    engine = ["--engine=spark", "--conf=spark.master=local-cluster[2,1,1024]"]
    fails_and_goes_on(tmp_path, job(20), [*engine, "--conf=hivemix.clientBytes=0"], lose_one)
