"""The `.pig` files, run by hand in both of Pig's modes, against slow and obvious Python."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from scipy.special import expit

import hivemix
from tests.conftest import ENGINES
from tests.databases import fresh_name, hdfs
from tests.oracles import adagrad, averaged
from tests.samples import sparse_problem, weights_of, write_lines

NAMES = ["site#a,b", "(x)", "{é}", '"q"', "a*b", *map(str, range(5, 80))]


@pytest.fixture(scope="module")
def rows():
    x, y = sparse_problem(rows=300)
    pairs = (zip(row.indices, row.data.clip(-1, 1), strict=True) for row in x)
    named = [{NAMES[i]: value for i, value in row} for row in pairs]
    return [({} if i % 7 == 0 else row, y[i]) for i, row in enumerate(named)]


def run_scripts(mode, home, log):
    def pig(script, **folders):
        given = {name.upper(): f"{home}/{folder}" for name, folder in folders.items()}
        given |= {"PYTHON": sys.executable, "SHARDS": 2}
        command = ["pig", "-x", mode, "-logfile", log]
        command += [word for pair in given.items() for word in ("-param", "{}={}".format(*pair))]
        folder = shutil.copytree(files("pig_scripts"), log.with_name(script))  # one each
        done = subprocess.run([*command, script], cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-3000:]

    dealt = {"examples": "examples", "shard_features": "shard_features"}
    with ThreadPoolExecutor(1) as beside:  # a small job on YARN mostly waits
        dealing = beside.submit(pig, "examples.pig", data="data", **dealt)
        pig("train.pig", data="data", weights="weights")
        pig("mix.pig", weights="weights", model="first")
        dealing.result()
        scoring = beside.submit(pig, "score.pig", data="data", model="first", predictions="scores")
        pig("ipm_epoch.pig", previous="first", model="second", **dealt)
        scoring.result()


def read(folder):
    lines = (line for part in folder.glob("part-*") for line in part.read_text().splitlines())
    return [line.split("\t") for line in lines]


def with_bias(rows):
    return [({"(bias)": 1.0} | features, label) for features, label in rows]


@pytest.mark.parametrize("name", ["pig-local", "pig-yarn"])
def test_training_mixing_an_ipm_epoch_and_scoring(request, name, rows, tmp_path):
    request.getfixturevalue(ENGINES[name][1])
    texts = (" ".join(n if x == 1 else f"{n}:{x}" for n, x in row.items()) for row, _ in rows)
    write_lines(tmp_path / "data", (f"{i}\t{rows[i][1]}\t{text}" for i, text in enumerate(texts)))
    if name == "pig-local":
        run_scripts("local", tmp_path, tmp_path / "pig.log")
    else:
        hdfs("-put", tmp_path, home := f"/tmp/{fresh_name()}")
        run_scripts("mapreduce", home, tmp_path / "pig.log")
        hdfs("-get", "-f", f"{home}/*", tmp_path)

    rate = np.mean([label for _, label in rows])
    expected, _, _ = adagrad(with_bias(rows), {"(bias)": np.log(rate / (1 - rate))}, 0, 1)
    first = {name: float(weight) for name, weight, _ in read(tmp_path / "first")}
    assert first == pytest.approx(expected, abs=1e-5)

    hands = [[], []]
    for row_id, shard in sorted((int(r[1]), int(r[0])) for r in read(tmp_path / "examples")):
        hands[shard].append(with_bias(rows)[row_id])
    assert min(map(len, hands)) > 120
    second = {name: float(weight) for name, weight, _ in read(tmp_path / "second")}
    expected = averaged([adagrad(hand, first, shard, 2) for shard, hand in enumerate(hands)])
    assert second == pytest.approx(expected, abs=1e-5)

    margins = [sum(first[name] * x for name, x in row.items()) for row, _ in with_bias(rows)]
    found = sorted((int(row_id), float(p)) for row_id, p in read(tmp_path / "scores"))
    np.testing.assert_allclose([p for _, p in found], expit(margins), atol=1e-9)


def test_the_scheduler_drives_an_epoch_with_awkward_names(commands, log):
    options = {"label": "y", "ignore": "id", "method": "ipm", "epochs": 1, "shards": 2}
    model = hivemix.train(log, engine="pig:local", **options)
    assert weights_of(model) == pytest.approx(weights_of(hivemix.train(log, **options)), abs=1e-5)
    printed = hivemix.train(log, engine="pig:local", dry_run=True, **options)
    assert (files("pig_scripts") / "ipm_epoch.pig").read_text() in printed
