"""Installed from a wheel, with no extra, hivemix does what a new user reads first."""

import os
import pty
import shutil
import subprocess
import sys

import duckdb
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.manual import ROOT, Page, follow


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed_files(folder):
    (record,) = folder.glob("env/lib/*/site-packages/hivemix-*/RECORD")
    return {line for line in record.read_text().splitlines() if ".dist-info" not in line}


def test_a_fresh_environment_follows_the_readme_and_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source, programs = tmp_path / "source", tmp_path / "env" / "bin"
    leftovers = shutil.ignore_patterns(".*", "build", "demo", "dist", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=leftovers)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in ("init", "add --all", "commit --no-gpg-sign --message test"):
        run(*git, *command.split(), cwd=source)
    run(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=source)
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run(programs / "pip", "install", *tmp_path.glob("*.whl"), cwd=tmp_path)
    from_the_wheel = installed_files(tmp_path)
    again = "--no-deps", "--force-reinstall", f"git+{source.as_uri()}"
    run(programs / "pip", "install", *again, cwd=tmp_path)
    assert installed_files(tmp_path) == from_the_wheel
    shutil.rmtree(source)

    readme = Page.at("README.md")
    _install, (_, first_run), *_ = readme.blocks("sh")
    for name, page in {
        "readme": Page(readme.path, f"```sh\n{first_run}```"),
        "laptop": Page.at("docs/tutorial-laptop.md").without("Set up"),
    }.items():
        (tmp_path / name).mkdir()
        follow(page, tmp_path / name, programs)
        predicted = pd.read_csv(tmp_path / name / "demo/predictions.csv").prediction
        assert roc_auc_score(pd.read_csv(tmp_path / name / "demo/test.csv").click, predicted) > 0.64

    demo = tmp_path / "laptop/demo"
    query = run(programs / "hivemix", "sql", demo / "model.parquet", "--table", "t", cwd=demo)
    with duckdb.connect() as database:
        database.read_csv(demo / "test.csv").create("t")
        scored = database.sql(query).df().prediction
    assert sorted(scored) == pytest.approx(sorted(predicted), abs=1e-6)
    assert list(tmp_path.glob("env/lib/*/site-packages/hive_udfs/ipm_epoch.hql"))
    assert list(tmp_path.glob("env/lib/*/site-packages/pig_scripts/ipm_epoch.pig"))
    shutil.rmtree(tmp_path / "env")  # half a gigabyte, which pytest would keep


def test_a_terminal_is_told_of_compiling_and_only_the_first_time(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    reader, terminal = pty.openpty()
    program = "import sys, hivemix; hivemix.mhash('a'); print('done', file=sys.stderr)"
    for _ in range(2):
        subprocess.run([sys.executable, "-c", program], stderr=terminal, check=True)
    os.close(terminal)
    with os.fdopen(reader) as screen:
        assert "compiling" in screen.readline()
        assert [screen.readline(), screen.readline()] == ["done\n", "done\n"]
