"""The worked example's three versions, against plain Python on the same files."""

import itertools
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hivemix
from examples.kdd2012.generate import write_contest
from tests.databases import Hive, fresh_name
from tests.samples import weights_of

EXAMPLE = Path(__file__).parents[1] / "examples" / "kdd2012"
COLUMNS = ["url", "ad", "advertiser", "depth", "position"]
COLUMNS += ["query", "keyword", "title", "description", "user", "gender", "age"]
SOLUTION = "KDD_Track2_solution.csv"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_contest(folder := tmp_path_factory.mktemp("contest"), 4000)
    with (folder / "test.txt").open("a") as test, (folder / SOLUTION).open("a") as solution:
        test.write(2 * ("99999\t" * 9 + "99999\n"))  # nothing is known of these two, so they tie
        solution.write("2,5,Public\n0,3,Public\n")
    return folder


def fields(file, separator="\t"):
    return [line.split(separator) for line in file.read_text().splitlines()]


def parts_of(folder):
    files = sorted(file for file in folder.iterdir() if file.name[0] not in "._")
    return [row for file in files for row in fields(file)]


def features_in(files, name):
    profiles = {user: rest for user, *rest in fields(files / "userid_profile.txt")}
    rows = ([*row[-10:], *profiles.get(row[-1], "00")] for row in fields(files / name))
    return [[f"{column}#{x}" for column, x in zip(COLUMNS, row, strict=True)] for row in rows]


def contest_metrics(rows):
    """Of (clicks, impressions, prediction)."""
    clicks, shown = sum(c for c, _, _ in rows), sum(n for _, n, _ in rows)
    pairs = itertools.product(rows, rows)
    won = sum(c * (n - d) * ((p > q) + (p == q) / 2) for (c, _, p), (d, n, q) in pairs)
    return (
        won / (clicks * (shown - clicks)),
        sum(n * abs(c / n - p) for c, n, p in rows) / shown,
        math.sqrt(sum(n * (c / n - p) ** 2 for c, n, p in rows) / shown),
    )


def check_examples(files, examples):
    """Of (label, weight, features), in any order."""
    counts = [(int(row[0]), int(row[1])) for row in fields(files / "training.txt")]
    rows = zip(counts, features_in(files, "training.txt"), strict=True)
    expected = [(round(c / n, 9), n, "\x02".join(features)) for (c, n), features in rows]
    found = [(round(float(label), 9), float(weight), text) for label, weight, text in examples]
    assert sorted(found) == sorted(expected)


def check_results(files, weights, submission, metrics):
    weights, rates = {name: float(w) for name, w in weights}, [float(p) for (p,) in submission]
    rows = features_in(files, "test.txt")
    margins = [sum(weights.get(name, 0) for name in ["(bias)", *row]) for row in rows]
    assert rates == pytest.approx([1 / (1 + math.exp(-margin)) for margin in margins], abs=1e-6)

    solution = list(zip(fields(files / SOLUTION, ",")[1:], rates, strict=True))
    found = {part: [float(x) for x in values] for part, *values in metrics}
    assert found.keys() == {"Public", "Private", "All"}
    for part, values in found.items():
        scored = [(int(c), int(n), p) for (c, n, its), p in solution if part in (its, "All")]
        assert values == pytest.approx(contest_metrics(scored), abs=1e-6)
    assert found["All"][0] > 0.55
    clicked = {p for (c, _, _), p in solution if c != "0"}
    assert clicked & {p for (c, _, _), p in solution if c == "0"}, "no tie was tried"


def test_the_oracle_gives_the_contests_check_values():
    rows = [(1, 2, 0.4), (0, 3, 0.1), (2, 4, 0.3), (0, 1, 0.3)]
    assert contest_metrics(rows) == pytest.approx((0.738095, 0.16, 0.173205), abs=1e-6)


def test_the_files_have_the_contests_layout_and_its_traps(files):
    training, test = fields(files / "training.txt"), fields(files / "test.txt")
    assert ({*map(len, training)}, {*map(len, test)}) == ({12}, {10})
    assert len(fields(files / SOLUTION)) == len(test) + 1
    assert any(0 < int(row[0]) < int(row[1]) for row in training)
    urls = {int(row[2]) for row in training}
    assert 2**63 < max(urls) < 2**64
    assert len({*map(float, urls)}) < len(urls)
    profiles = fields(files / "userid_profile.txt")
    assert {row[-1] for row in training} - {row[0] for row in profiles} > {"0"}
    assert ({row[1] for row in profiles}, {row[2] for row in profiles}) == ({*"012"}, {*"123456"})


def run_locally(files, out):
    command = [sys.executable, EXAMPLE / "local" / "run.py", files, out, "--l2=10"]
    return subprocess.run(command, capture_output=True, text=True)


def test_on_one_machine(files, tmp_path):
    done = run_locally(files, tmp_path)
    assert done.returncode == 0, done.stderr
    weights = weights_of(hivemix.load(tmp_path / "model.parquet"))
    assert weights.keys() == {"(bias)"}.union(*features_in(files, "training.txt"))
    metrics = [line.split("\t") for line in done.stdout.splitlines()]
    check_results(files, weights.items(), fields(tmp_path / "submission.txt"), metrics)


def test_a_solution_of_another_length_is_refused(files, tmp_path):
    with (shutil.copytree(files, tmp_path / "files") / SOLUTION).open("a") as solution:
        solution.write("0,1,Public\n")
    done = run_locally(tmp_path / "files", tmp_path)
    assert done.returncode == 1
    assert "differ in length" in done.stderr


def run_script(*command, **variables):
    environment = os.environ | {"PYTHON": sys.executable, "SHARDS": "2"} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_in_hiveql(files, hive, tmp_path):
    names = {"training": "training.txt", "test": "test.txt", "profiles": "userid_profile.txt"}
    for folder, name in (names | {"solution": SOLUTION}).items():
        (tmp_path / folder).mkdir()
        shutil.copy(files / name, tmp_path / folder)
    database, home, name = Hive(tmp_path, hive), tmp_path.as_uri(), fresh_name()
    script = run_script(EXAMPLE / "hive" / "script.sh", home, home, EPOCHS="2", DATABASE=name)
    database.rows("SET mapreduce.input.fileinputformat.split.maxsize=3000")  # each file in pieces
    metrics = database.submit(script)
    check_examples(files, database.rows("SELECT label, weight, features FROM examples"))
    weights = database.rows("SELECT feature, weight FROM model_2")
    check_results(files, weights, parts_of(tmp_path / "submission"), metrics)
    database.rows(f"DROP DATABASE {name} CASCADE")


def test_in_pig(files, commands, tmp_path):
    # The test file would be two splits, of which the second is the larger.
    size = int((files / "test.txt").stat().st_size / 2.05)
    splits = [f"-Dmapreduce.input.fileinputformat.split.maxsize={size}"]
    run_script(EXAMPLE / "pig" / "run.sh", files, tmp_path, *splits, "-x", "local", EPOCHS="1")
    check_examples(files, [row[2:] for row in parts_of(tmp_path / "examples")])
    weights = [row[:2] for row in parts_of(tmp_path / "model_1")]
    check_results(files, weights, parts_of(tmp_path / "submission"), parts_of(tmp_path / "metrics"))
