"""Stopping runs: between two epochs, or by killing their process at any moment."""

import itertools
import json
import math
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest

import hivemix
from orchestrator import checkpoints, scheduler
from tests.conftest import ENGINES

HIVEMIX = [sys.executable, "-m", "hivemix"]


@contextmanager
def stopping_after(epochs):
    """Ctrl-C, once so many later epochs have been run and saved."""
    next_epoch, count = scheduler.next_epoch, itertools.count()

    def or_stop(*arguments):
        if next(count) == epochs:
            raise KeyboardInterrupt
        next_epoch(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "WORK_PER_SAVE", 0)
        patch.setattr(scheduler, "next_epoch", or_stop)
        with pytest.warns(UserWarning), pytest.raises(KeyboardInterrupt):
            yield


def engine_options(request, name):
    """For the command line. Every stage runs on the cluster."""
    spec, fixture = ENGINES[name]
    prepared = fixture and request.getfixturevalue("java" if name == "spark" else fixture)
    if name == "local":
        return []
    return [f"--engine={spec or prepared or name}", "--conf=hivemix.clientBytes=0"]


def run(*arguments):
    return subprocess.run([*HIVEMIX, *map(str, arguments)], capture_output=True, text=True)


def assert_is(path, expected):
    found = hivemix.load(path).weights
    assert found.drop_columns("weight") == expected.weights.drop_columns("weight")
    np.testing.assert_allclose(found["weight"], expected.weights["weight"], rtol=0, atol=1e-12)


def assert_nothing_is_left(engine, folder):
    """By the runs that trained into this folder. Other tests' runs are alive."""
    listed = run("clean", "--dry-run", "--json", "--in", folder, *engine)
    found = json.loads(listed.stdout or pytest.fail(listed.stderr))["found"]
    assert [each for each in found if each["kept"] != "running"] == []


def kill_at_random(arguments, out, expected, kills, seed=0):
    """Run one command until it has been killed so often, and check every model that it leaves."""
    command, seen = [*HIVEMIX, *map(str, arguments), f"--out={out}"], Counter()
    draw, longest = random.Random(seed), None
    while True:
        limit = draw.uniform(0, longest) if longest and seen["kills"] < kills else None
        began = time.monotonic()
        with (log := out.with_suffix(".log")).open("w") as said:
            process = subprocess.Popen(command, stdout=said, stderr=said)
            try:
                assert process.wait(limit) == 0, log.read_text()
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        resumed = "going on from" in log.read_text()
        if not (process.returncode or resumed):
            longest = min(longest or math.inf, time.monotonic() - began)
        seen["kills" if process.returncode else "models"] += 1
        seen["resumed"] += resumed
        assert "afresh" not in log.read_text()
        if out.exists() or not process.returncode:
            assert_is(out, expected)
            out.unlink()
        if seen["kills"] == kills and not process.returncode:
            return seen


def wait_for_a_checkpoint(process, folder):
    while not list(folder.glob("*/progress.json")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def kill_at_a_checkpoint(arguments, folder):
    with subprocess.Popen([*HIVEMIX, *map(str, arguments)], stderr=subprocess.PIPE) as process:
        wait_for_a_checkpoint(process, folder)
        process.kill()
