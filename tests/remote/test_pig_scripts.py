"""The `.pig` files, run by hand in both of Pig's modes, against slow and obvious Python."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from scipy.special import expit

from tests.conftest import ENGINES
from tests.databases import fresh_name, hdfs
from tests.oracles import adagrad, averaged
from tests.samples import sparse_problem, write_lines
from tests.voting import MEMBER_ROWS, MEMBERS, mixed_prediction

NAMES = ["site#a,b", "(x)", "{é}", '"q"', "a*b", *map(str, range(5, 80))]


@pytest.fixture(scope="module")
def rows():
    x, y = sparse_problem(rows=300)
    pairs = (zip(row.indices, row.data.clip(-1, 1), strict=True) for row in x)
    named = [{NAMES[i]: value for i, value in row} for row in pairs]
    return [({} if i % 7 == 0 else row, y[i]) for i, row in enumerate(named)]


def write_data(path, rows):
    texts = (" ".join(n if x == 1 else f"{n}:{x}" for n, x in row.items()) for row, _ in rows)
    write_lines(path, (f"{i}\t{rows[i][1]}\t{text}" for i, text in enumerate(texts)))


def pig_in(mode, home, log, **parameters):
    def pig(script, **folders):
        given = {name.upper(): f"{home}/{folder}" for name, folder in folders.items()}
        given |= {"PYTHON": sys.executable, "SHARDS": 2, **parameters}
        command = ["pig", "-x", mode, "-logfile", log]
        command += [word for pair in given.items() for word in ("-param", "{}={}".format(*pair))]
        folder = shutil.copytree(files("pig_scripts"), log.with_name(script))  # one each
        done = subprocess.run([*command, script], cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-3000:]

    return pig


def run_scripts(mode, home, log):
    pig = pig_in(mode, home, log)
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


def pytest_generate_tests(metafunc):
    """On YARN these five scripts take over a minute, so they go there only when asked to."""
    if "name" in metafunc.fixturenames:
        on_yarn = "pig-yarn" in metafunc.config.getoption("engines")
        metafunc.parametrize("name", ["pig-yarn" if on_yarn else "pig-local"])


def test_training_mixing_an_ipm_epoch_and_scoring(request, name, rows, tmp_path):
    request.getfixturevalue(ENGINES[name][1])
    write_data(tmp_path / "data", rows)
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


def test_members_combine_their_predictions(commands, rows, tmp_path):
    write_data(tmp_path / "data", rows)
    write_lines(tmp_path / "members", ("\t".join(map(str, row)) for row in MEMBER_ROWS))

    def predictions(mix):
        pig = pig_in("local", tmp_path, tmp_path / mix / "pig.log", MIX=mix)
        pig("score_members.pig", data="data", members="members", predictions=f"{mix}/scores")
        scores = read(tmp_path / mix / "scores")
        return [p for _, p in sorted((int(row_id), float(p)) for row_id, p in scores)]

    with ThreadPoolExecutor() as both:
        for mix, found in zip(mixes := ["avg", "vote"], both.map(predictions, mixes), strict=True):
            assert found == pytest.approx([mixed_prediction(MEMBERS, row, mix) for row, _ in rows])
