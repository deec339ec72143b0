"""Installed outside the checkout, the main job runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from examples.click_log import write_log

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed_files(folder):
    (record,) = folder.glob("env/lib/*/site-packages/hivemix-*/RECORD")
    return {line for line in record.read_text().splitlines() if ".dist-info" not in line}


def test_a_fresh_environment_runs_the_main_job(tmp_path):
    source, programs = tmp_path / "source", tmp_path / "env" / "bin"
    leftovers = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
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

    write_log(tmp_path, 40_000, 1, "csv")
    run(programs / "hivemix", "train", "train.csv", "--label", "click", "--out", "m", cwd=tmp_path)
    result = json.loads(
        run(programs / "hivemix", "evaluate", "m", "test.csv", "--json", cwd=tmp_path)
    )
    assert result["logloss"] < result["constant_logloss"]
    assert "LEFT JOIN" in run(programs / "hivemix", "sql", "m", "--table", "t", cwd=tmp_path)
    assert list(tmp_path.glob("env/lib/*/site-packages/hive_udfs/ipm_epoch.hql"))
    assert list(tmp_path.glob("env/lib/*/site-packages/pig_scripts/ipm_epoch.pig"))
    shutil.rmtree(tmp_path / "env")  # half a gigabyte, which pytest would keep
