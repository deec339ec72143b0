"""Options that do not go together, and how the daily ones are given."""

import inspect
import json
import subprocess
import sys

import pytest
from typer.main import get_command

import hivemix
from hivemix import HivemixError
from hivemix.cli import app
from hivemix.commands.options import reading
from tests.samples import base_rows, sparse_problem, write_csv

X, Y = sparse_problem()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mix": "vote"}, "lbfgs has no --mix 'vote'"),
        ({"method": "ipm", "mix": "prediction-avg"}, "Choose from: avg, vote, evidence"),
        ({"method": "ipm", "l1": 1}, "--l1 goes with --method lbfgs"),
        ({"method": "ipm", "learner": "hinge"}, "no learner 'hinge'"),
        ({"bags": 3}, "--bags goes with --method bagging"),
        ({"method": "bagging", "bags": 2, "mix": "evidence"}, "several times"),
        ({"learner": "ranking", "epochs": 2}, "--epochs 3 or more"),
        ({"sample_negatives": 10}, "--sample-negatives is from"),
        ({"sample_negatives": 1e-6}, "the sample has no negatives"),
        ({"min_count": 601}, "no feature occurs 601 times"),
        ({"validation": X}, r"\(data, label\)"),
        ({"validation": (X, 0 * Y)}, "all of one class"),
        ({"validation_where": "day = 7"}, "leave them out of training"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HivemixError, match=message):
        hivemix.train(X, Y, **options)


def test_the_command_and_the_estimators_pass_on_only_what_train_takes():
    defaults = {k: v.default for k, v in inspect.signature(hivemix.train).parameters.items()}
    command = {each.name: each.default for each in get_command(app).commands["train"].params}
    assert command.keys() - defaults.keys() == {"as_json", *inspect.signature(reading).parameters}
    assert defaults.keys() - command.keys() == {"progress", "reading"}
    for estimator in (hivemix.HivemixClassifier(), hivemix.HivemixRegressor()):
        given = estimator.get_params()
        assert [name for name in given if given[name] != defaults[name]] == ["learner"]


def test_a_matrix_is_validated_on_a_pair():
    model = hivemix.train(X[:400], Y[:400], validation=(X[400:], Y[400:]))
    found = model.evaluate(X[400:], Y[400:])["logloss"]
    assert model.summary["validation"]["logloss"] == pytest.approx(found)


def test_a_daily_command(tmp_path):
    def run(line):
        command = [sys.executable, "-m", "hivemix", *line.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    for name in ("day.csv", "later.csv"):
        write_csv(tmp_path / name, "site,y,slot", [(*r, i % 3) for i, r in enumerate(base_rows())])
    daily = "train day.csv --label y --validation later.csv --min-count 2 --sample-negatives 0.9"
    assert "on the validation rows" in run(f"{daily} --fix slot=1 --out m.parquet").stdout
    again = run(f"{daily} --l1 0.1 --start m.parquet --out m.parquet --json")
    assert json.loads(again.stdout)["start"]
    assert "pack" in json.loads(run(f"{daily} --out m.parquet --dry-run --json").stdout)["script"]
    assert "on validation" in run("inspect m.parquet").stdout
    assert hivemix.load(tmp_path / "m.parquet").predict({"site": ["a"]}) > 0.7  # with no slot
    assert "is an input of this job" in run(f"{daily} --out later.csv").stderr
