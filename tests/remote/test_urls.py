"""The pig and hadoop engines with data, models and predictions at URLs."""

import gzip
import re
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import hivemix
from hivemix import HivemixError
from orchestrator.engines import open_engine
from orchestrator.engines.remote import files
from tests.databases import fresh_name, hdfs
from tests.samples import assert_same, weights_of, write_lines
from tests.test_cli import heed_ctrl_c

ROLES = {"label": "y", "weight": "w", "ignore": "id", "l2": 1, "shards": 2, "owners": 2}


@pytest.fixture
def hadoop(tmp_path):
    (work := tmp_path / "work").mkdir()
    with open_engine("hadoop:local", conf={"hivemix.workDir": str(work)}) as engine:
        yield engine
        assert not list(work.iterdir())


@pytest.fixture
def logs(log, tmp_path, monkeypatch):
    """Partitions in unlike formats, each read by a task of its own."""
    monkeypatch.setattr(files, "_TASK_BYTES", (1, 1))
    for week, rows in log.groupby(log.day // 5):
        (folder := tmp_path / "the [logs]" / f"week={week}").mkdir(parents=True)
        if week == 1:
            rows.rename(columns=str.upper).to_parquet(folder / "part.parquet", index=False)
        else:
            rows.to_csv(folder / "part.csv.gz", index=False, sep=",;;"[week])
    (folder / "_SUCCESS").write_text("not data")
    return folder.parent


def test_files_are_read_and_written_by_the_tasks(hadoop, logs, tmp_path, monkeypatch):
    data, out = f"file://{tmp_path}/the*", f"file://{tmp_path}/scores"
    options = ROLES | {"where": "week <> 2 OR day = 12", "epochs": 3}
    hivemix.train(data, out=f"file://{tmp_path}/model", engine=hadoop, **options)
    model = hivemix.load(f"file://{tmp_path}/model", engine=hadoop)
    assert weights_of(model) == weights_of(hivemix.train(logs, **options))

    monkeypatch.setattr(hadoop, "client_bytes", 0)
    (tmp_path / "scores").mkdir()
    (tmp_path / "scores" / "part-old").touch()
    model.write_predictions(data, out, keep="id", engine=hadoop, shards=2, overwrite=True)
    model.write_predictions(logs, tmp_path / "local.csv", keep="id")
    parts = [pd.read_csv(part) for part in sorted((tmp_path / "scores").iterdir())]
    assert len(parts) == 2
    assert pd.concat(parts, ignore_index=True).equals(pd.read_csv(tmp_path / "local.csv"))


def test_a_descent_that_begins_in_the_client_stays_there(hadoop, log, monkeypatch):
    """Though its history soon outgrows what a stage may fetch."""
    jobs, run = [], hadoop.run_remotely
    monkeypatch.setattr(hadoop, "client_bytes", 300_000)
    monkeypatch.setattr(hadoop, "run_remotely", lambda *job: jobs.append(job[0]) or run(*job))
    hivemix.train(log, "y", engine=hadoop, shards=1)
    assert jobs == ["pack"]


def test_a_bad_value_names_its_url_and_line(hadoop, tmp_path):
    (tmp_path / "logs").mkdir()
    write_lines(tmp_path / "logs" / "a.csv", ["x,y", "a,1", "b,0"])
    write_lines(tmp_path / "logs" / "b.csv", ["x,y", "a,1", "b,oops"])
    with pytest.raises(HivemixError, match=f"^file://{tmp_path}/logs/b.csv, line 3, column 'y'"):
        hivemix.train(f"file://{tmp_path}/logs", "y", engine=hadoop)
    with pytest.raises(HivemixError, match=f"file://{tmp_path}/logs/a.csv has no column 'z'"):
        hivemix.train(f"file://{tmp_path}/logs", "z", engine=hadoop)


@pytest.mark.parametrize(
    ("data", "out", "overwrite", "message"),
    [
        ("logs", "logs", True, "would destroy it"),
        ("logs/*.csv", "logs/a.csv", True, "would destroy it"),
        ("logs", "logs/../logs", True, "would destroy it"),
        ("logs", "old", True, "holds more than a job's part files"),
        ("logs", "old/a.csv", True, "holds more than a job's part files"),
        ("old/..//logs", "empty", False, "exists. Add --overwrite"),
        ("logs", "nowhere/scores", False, "no folder for it"),
        ("absent", "scores", False, "no data file at file:"),
    ],
)
def test_mistakes_are_named(hadoop, tmp_path, data, out, overwrite, message):
    (tmp_path / "empty").mkdir()
    for folder in ("logs", "old"):
        (tmp_path / folder).mkdir()
        write_lines(tmp_path / folder / "a.csv", ["x,y", "a,1", "b,0"])
    model, urls = (
        hivemix.train(tmp_path / "logs", "y"),
        (f"file://{tmp_path}/{n}" for n in (data, out)),
    )
    with pytest.raises(HivemixError, match=message):
        model.write_predictions(*urls, engine=hadoop, overwrite=overwrite)
    assert (tmp_path / "logs" / "a.csv").exists()


def test_an_input_is_spared_however_it_is_spelled(hadoop, tmp_path):
    path = write_lines(tmp_path / "a.csv", ["x,y", "a,1", "b,0"])
    for data, out in ((path, path.as_uri()), (path.as_uri(), path)):
        with pytest.raises(HivemixError, match="would destroy it"):
            hivemix.train(data, "y", out=out, engine=hadoop)


def test_real_data_in_hdfs_on_yarn_with_a_shipped_environment(shipping, public_data, tmp_path):
    """Pig does the same in its tutorial."""
    home, path = f"hdfs:///tmp/{fresh_name()}", public_data / "a9a" / "train.libsvm.gz"
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    (tmp_path / "rows").mkdir()
    write_lines(tmp_path / "rows" / "part 0", lines[:9000])
    write_lines(tmp_path / "rows" / "part {1}", lines[9000:])
    hdfs("-put", tmp_path, home)
    options = {"shards": 2, "epochs": 12}
    with open_engine("hadoop", conf={"hivemix.workDir": home, **shipping}) as engine:
        hivemix.train(f"{home}/rows", out=f"{home}/model.parquet", engine=engine, **options)
        model = hivemix.load(f"{home}/model.parquet", engine=engine)
    assert_same(model.predict(path), hivemix.train(path, **options).predict(path))
    assert re.findall(r"[^/]+(?=\n)", hdfs("-ls", "-C", home)) == ["model.parquet", "rows"]


def test_ctrl_c_kills_the_job_on_yarn(running_cluster, tmp_path):
    begun, python = tmp_path / "begun", tmp_path / "python"
    python.write_text(f"#!/bin/sh\ntouch {begun}\nsleep 99\necho")
    python.chmod(0o755)
    rows = write_lines(tmp_path / "rows.csv", ["x,y", "a,1", "b,0"])
    command = [sys.executable, "-m", "hivemix", "train", rows, "--label=y", "--engine=hadoop"]
    command += [f"--out={tmp_path}/m", f"--conf=hivemix.python={python}"]
    command += [f"--conf=hivemix.workDir={(work := f'/tmp/{fresh_name()}')}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        while not begun.exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
        assert hdfs("-ls", work).splitlines()[1].startswith("drwx------")
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, hdfs("-ls", work)) == (130, "")
    deadline = time.monotonic() + 20
    while subprocess.run(["pgrep", "-f", str(python)], capture_output=True).stdout:
        assert time.monotonic() < deadline
