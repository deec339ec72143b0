"""hivemix, Vowpal Wabbit and LIBLINEAR as whole commands, each with the test loss of its model."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp
from sklearn.datasets import load_svmlight_file

from benchmarks.commands import VW, run
from benchmarks.table.contest import Entry, command
from benchmarks.table.files import Files

HIVEMIX = (sys.executable, "-m", "hivemix")
_TEXTS = {"listings": "--log-target --text name,item_description", "documents": "--text text"}


def hivemix(files: Files, shape: str, suffix: str, options: str = "") -> Entry:
    model, test = files.out("model.parquet"), files.test(shape, suffix)
    if not suffix.startswith(("vw", "libsvm")):
        options += f" --label {files.label(shape)} {_TEXTS.get(shape, '')}"
    words = "train", files.train(shape, suffix), *options.split(), "--out", model
    return command("hivemix", *HIVEMIX, *words, loss=lambda _: loss_of(model, test))


def loss_of(model: Path, test: Path) -> float:
    scores = json.loads(run(*HIVEMIX, "evaluate", model, test, "--json").output)
    return scores.get("logloss", scores.get("rmsle"))


def vw(files: Files, shape: str, options: str, suffix: str = "vw") -> Entry:
    """Its table of weights is no larger than the rows need, since it is cleared and written."""
    model, out, test = files.out("model.vw"), files.out("vw.out"), files.test(shape, "vw")
    bits = int(np.clip(np.log2(files.rows(shape)) + 2.5, 18, 24))

    def loss(_: str) -> float:
        run(*VW, "-d", test, "-t", "-i", model, "-r" if "--oaa" in options else "-p", out)
        with test.open() as lines:
            labels = np.array([float(line.partition(" ")[0]) for line in lines])
        items = (line.split() for line in out.read_text().splitlines())
        margins = np.array([[float(each.rpartition(":")[2]) for each in row] for row in items])
        if shape == "listings":
            return float(np.sqrt(np.mean((margins[:, 0] - labels) ** 2)))
        return log_loss(margins if "--oaa" in options else margins[:, :1], labels)

    if "--passes" in options:
        options += f" --cache_file {files.out('vw.cache')} -k --holdout_off"
    if shape != "listings":
        options += " --loss_function logistic"
    words = "-d", files.train(shape, suffix), "-b", bits, *options.split(), "-f", model
    passes = re.search(r"--passes (\d+)", options)
    return command(f"VW, {passes[1]} passes" if passes else "VW", *VW, *words, loss=loss)


def printed_loss(*words: object) -> Callable[[str], float]:
    """For a peer whose test loss a second command prints."""
    return lambda _: float(run(*words).output)


def ftrl(rate: float) -> str:
    return f"--ftrl --ftrl_alpha {rate} --ftrl_beta 1"


def liblinear(files: Files, shape: str, solver: int, l2: float, options: str = "") -> Entry:
    model, test = files.out("model.liblinear"), files.test(shape, "libsvm")

    def loss(_: str) -> float:
        header, _, body = model.read_text().partition("\nw\n")
        labels = np.array(header.partition("\nlabel ")[2].partition("\n")[0].split(), int)
        weights = np.array(body.split(), float).reshape(body.count("\n"), -1)
        x, y = load_svmlight_file(test, zero_based=False)
        x.resize(len(y), len(weights) - 1)
        margins = x @ weights[:-1] + _BIAS * weights[-1]
        margins = margins * labels[0] if len(labels) == 2 else margins[:, labels.argsort()]
        return log_loss(calibrated(margins, y) if solver in (1, 2) else margins, y)

    words = "-q", "-s", solver, "-c", 1 / l2, "-B", _BIAS, *options.split()
    train = files.train(shape, "libsvm")
    return command(f"LIBLINEAR `-s {solver}`", "liblinear-train", *words, train, model, loss=loss)


_BIAS = 3  # LIBLINEAR penalises the bias, and a larger constant lessens that


def log_loss(margins: Any, labels: Any) -> float:
    """Of one column for labels above and below 0, or of one against the rest for 1, 2, ..."""
    if margins.shape[1] == 1:
        return float(np.logaddexp(0, np.where(labels > 0, -1, 1) * margins[:, 0]).mean())
    logs = np.log(expit(margins))
    return float(np.mean(logsumexp(logs, axis=1) - logs[range(len(logs)), labels.astype(int) - 1]))


def calibrated(margins: Any, labels: Any) -> Any:
    """A support vector machine's margins as log odds. The test rows fit them, to its advantage."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=1e6).fit(margins, labels).decision_function(margins)[:, None]
