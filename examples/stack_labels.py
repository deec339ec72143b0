"""From multi-label LIBSVM files to stacked predictions.

    python examples/stack_labels.py DATA OUT

DATA is a folder with train.libsvm.gz and test.libsvm.gz, such as the bibtex set. Each command is
printed as it runs, and the last lines give each model's test log loss and the stack's.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

MODELS = {"logistic": [], "sparse": ["--l1", "0.5"], "hinge": ["--learner", "hinge"]}


def hivemix(*arguments: object) -> None:
    words = list(map(str, arguments))
    print("$ hivemix", shlex.join(words), flush=True)
    if status := subprocess.call([sys.executable, "-m", "hivemix", *words]):
        sys.exit(status)


def log_loss(predictions: Path, labels: Path) -> float:
    """The mean over the labels' columns."""
    actual, predicted = (pq.read_table(path).sort_by("row") for path in (labels, predictions))
    names = actual.column_names[1:]
    marks, chances = (np.array(table.select(names).columns, float) for table in (actual, predicted))
    return float(-np.log(np.where(marks, chances, 1 - chances)).mean())


def run(data: Path, out: Path, stacker: str) -> dict[str, float]:
    out.mkdir(parents=True, exist_ok=True)
    files = {part: data / f"{part}.libsvm.gz" for part in ("train", "test")}
    held = {name: out / f"train.{name}.parquet" for name in MODELS}
    tests = {name: out / f"test.{name}.parquet" for name in MODELS}
    for name, options in MODELS.items():
        model = out / f"model.{name}.parquet"
        hivemix("train", files["train"], *options, "--oof", held[name], "--out", model)
        hivemix("predict", model, files["test"], "--keep", "row", "--out", tests[name])
    labels = {part: out / f"{part}.labels.parquet" for part in files}
    for part, file in files.items():
        hivemix("predict", model, file, "--actual", "--keep", "row", "--out", labels[part])
    inputs = ["--oof", *held.values(), "--labels", labels["train"], "--test", *tests.values()]
    hivemix("stack", *inputs, "--stacker", stacker, "--out", stacked := out / "stacked.parquet")
    results = tests | {"stacked": stacked}
    return {name: log_loss(path, labels["test"]) for name, path in results.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train three multi-label models and stack them.")
    parser.add_argument("data", type=Path, help="a folder with train.libsvm.gz and test.libsvm.gz")
    parser.add_argument("out", type=Path, help="a folder for the models and the predictions")
    parser.add_argument("--stacker", default="all", help="as for hivemix stack")
    for name, loss in run(**vars(parser.parse_args())).items():
        print(f"{name:<10}{loss:.5f}")
