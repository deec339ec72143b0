"""`hivemix stack` as a real process, with no torch."""

import json

import pandas as pd
import pytest
from sklearn.metrics import log_loss

from tests.stacking.samples import COMMAND, problem, run_stack, write_problem
from tests.test_cli import on_a_terminal

NO_TORCH = "-c", "import sys, hivemix.__main__ as m; sys.modules['torch'] = None; m.main()"


@pytest.fixture
def run(tmp_path):
    write_problem(tmp_path, problem("binary", labels=1), problem("binary", 50, 1, seed=1))
    return lambda arguments, status=0: run_stack(arguments, tmp_path, status, NO_TORCH)


def test_fit_save_and_apply(run, tmp_path):
    said = run(f"{COMMAND} --save s.parquet --seeds 2")
    assert said.startswith("Binary: 400 rows, 1 label, 3 models, 5 folds, 2 seeds.")
    assert "Left out mlp, cnn1d, cnn2d, gcn: torch is not installed" in said
    applying = "--load s.parquet --test=test.c.csv test.a.csv --test test.b.csv --out again.csv"
    summary = json.loads(run(f"{applying} --json"))
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "out.csv").read_text()
    assert list(summary["stackers"]) == ["avg", "weights", "linear", "all"]
    assert summary["test"]["rows"] == 50
    truth, first = (pd.read_csv(tmp_path / f"train.{name}.csv").y0 for name in ("labels", "a"))
    assert summary["models"]["a"] == pytest.approx(log_loss(truth, first))
    assert summary["stackers"]["all"] < min(summary["models"].values())
    for name, score in (summary["models"] | summary["stackers"]).items():
        assert [name, f"{score:.5f}"] in [line.split() for line in said.splitlines()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{COMMAND} --stacker gcn", "cannot run gcn: torch is not installed"),
        ("--oof train.a.csv", "give --oof and --labels"),
        ("--load s --test test.a.csv --out o.csv --folds 3", "--folds is for fitting"),
        ("--load test.b.csv --test test.a.csv --out o.csv", "is not a stacker file"),
    ],
)
def test_an_error_is_one_line(run, arguments, message):
    (line,) = run(arguments, status=1).splitlines()
    assert message in line


def test_a_terminal_shows_progress(run, tmp_path):
    process, screen = on_a_terminal(f"stack {COMMAND} --stacker linear", tmp_path)
    shown = b"".join(screen)
    assert process.wait() == 0
    assert all(part in shown for part in (b"Cross-validating", b"100%"))
