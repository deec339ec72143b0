"""What docs/scheduling.md promises. `test_checkpoints` has the killed and the overlapping runs."""

import json
import os
import re
import signal
import subprocess
import sys

import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import hivemix
from hivemix.cli import app
from tests.interrupting import HIVEMIX
from tests.manual import Page, follow
from tests.samples import write_lines

PAGE = Page.at("docs/scheduling.md")
TRAIN = "train d.csv --label y --out m.parquet"


@pytest.fixture
def folder(tmp_path, monkeypatch, own_places):
    monkeypatch.chdir(tmp_path)
    rows = (f"{i},{'ab'[i % 2]},{int(i % 5 == 0)}" for i in range(200))
    write_lines(tmp_path / "d.csv", ["id,site,y", *rows])
    write_lines(tmp_path / "negatives.csv", ["id,site,y", "1,a,0"])
    write_lines(tmp_path / "weights.csv", ["feature,weight", "0,0.5", "a,1"])
    hivemix.train("d.csv", "y", out="m.parquet", id="id", oof="oof.csv")
    return tmp_path


def not_json(constant):
    pytest.fail(f"{constant} is not JSON")


JSON_KEYS = {
    TRAIN: "rows validation",
    f"{TRAIN} --dry-run": "script",
    "evaluate m.parquet negatives.csv --by site": "auc logloss",
    "predict m.parquet d.csv --out p.csv": "out rows",
    "report m.parquet negatives.csv --out r.html": "logloss",
    "inspect m.parquet": "bias strongest",
    "stack --oof oof.csv --labels d.csv --label y --stacker linear": "stackers",
    "copy m.parquet --out n.parquet": "out",
    "import weights.csv --out n.parquet": "out bias features",
    "export m.parquet --out n.csv": "out bias",
    "doctor": "engine worker kernels",
    "clean --dry-run": "found",
}


@pytest.mark.parametrize("command", JSON_KEYS)
def test_json_is_one_object_on_one_line(folder, command):
    result = CliRunner().invoke(app, f"{command} --json", catch_exceptions=False)
    assert result.exit_code == 0, result.output
    (line,) = result.stdout.splitlines()
    assert json.loads(line, parse_constant=not_json).keys() >= set(JSON_KEYS[command].split())


def test_the_page_lists_the_commands_that_take_json():
    commands = get_command(app).commands.items()
    taking = {name for name, each in commands if any("--json" in p.opts for p in each.params)}
    cells = re.findall(r"^\| (`.*?) \|", PAGE.section("Output").text, re.M)
    assert set(re.findall(r"`(.*?)`", " ".join(cells))) == taking


@pytest.mark.parametrize(("mistake", "status"), [("--ignore absent", 1), ("--epochs many", 2)])
def test_a_failure_prints_no_json(folder, mistake, status):
    done = subprocess.run([*HIVEMIX, *f"{TRAIN} --json {mistake}".split()], capture_output=True)
    assert (done.returncode, done.stdout) == (status, b"")
    assert status == 2 or done.stderr.splitlines()[-1].startswith(b"hivemix: error: ")


def test_sigterm_gives_130_and_leaves_the_earlier_model(folder):
    before = (folder / "m.parquet").read_bytes()
    endless = f"{TRAIN} --json --method ipm --epochs 100000 --engine hadoop:local"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*HIVEMIX, *endless.split()], **pipes) as process:
        assert process.stderr.readline().startswith(b"epoch 1")
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=60)[0] == b""
    assert (process.returncode, (folder / "m.parquet").read_bytes()) == (130, before)


def test_a_closed_pipe_gives_141(folder):
    command = [*HIVEMIX, "predict", "m.parquet", "d.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_the_nightly_job_publishes_only_a_model_that_has_learned(tmp_path, own_places):
    follow(PAGE, tmp_path)
    published = (tmp_path / "current.parquet").read_bytes()
    expected = hivemix.load(tmp_path / "models/2027-01-02.parquet").predict(
        tmp_path / "candidates.csv"
    )
    assert pd.read_csv(tmp_path / "scores.csv").prediction.to_numpy() == pytest.approx(expected)

    noise = pd.read_csv(tmp_path / "logs/2027-01-02.csv")
    noise["click"] = noise.click.sample(frac=1, random_state=0).to_numpy()
    noise.to_csv(tmp_path / "logs/2027-01-03.csv", index=False)
    path = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
    done = subprocess.run(
        ["./nightly.sh", "2027-01-03"], cwd=tmp_path, env=os.environ | path, capture_output=True
    )
    assert (done.returncode, done.stderr) == (1, b"no better than a constant\n")
    assert (tmp_path / "current.parquet").read_bytes() == published
