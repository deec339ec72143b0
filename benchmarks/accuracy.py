"""Accuracy with no tuning: on public data sets, and across shard counts and row orders."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import HIVEMIX, evaluate, run
from benchmarks.speed import Logs, Row

SETS_HEADER = (
    "Data",
    "l2 chosen",
    "Seconds",
    "Test AUC",
    "Test log loss",
    "Tuned LIBLINEAR",
    "Gap",
)
SHARDS_HEADER = ("Rows", "Shards", "Epochs", "Seconds", "Test AUC", "Test log loss")
PUBLIC_SETS = {
    "kdd12_click": ("--label", "click", "--ignore", "impression"),
    "criteo": ("--label", "c1"),
    "avazu": ("--label", "click", "--ignore", "id"),
    "bank_marketing": ("--label", "y"),
    "a9a": (),
    "w8a": (),
    "rcv1": (),
}


def on_public_sets(data: Path, folder: Path) -> Iterator[Row]:
    peers, model = json.loads((data / "scores.json").read_text())["sets"], folder / "model.parquet"
    gaps = []
    for name, options in PUBLIC_SETS.items():
        cost = run(*HIVEMIX, "train", data / name / "train.*", *options, "--out", model, "--json")
        ours, theirs = evaluate(model, data / name / "test.*"), peers[name]["liblinear_tuned"]
        gaps.append(ours["logloss"] / theirs["log_loss"] - 1)
        yield (
            *(name, json.loads(cost.output)["l2"], f"{cost.wall:.1f}", f"{ours['auc']:.4f}"),
            *(f"{ours['logloss']:.5f}", f"{theirs['log_loss']:.5f}", f"{gaps[-1]:+.2%}"),
        )
    yield "mean", "", "", "", "", "", f"{statistics.mean(gaps):+.2%}"


def across_shards(logs: Logs, rows: int, seed: int) -> Iterator[Row]:
    shuffled, test = logs.make(rows, seed)
    in_order, model = logs.folder / "sorted.vw", logs.folder / "model.parquet"
    run("env", "LC_ALL=C", "sort", "-o", in_order, shuffled)  # by label, then by ad
    for order, train in (("shuffled", shuffled), ("sorted", in_order)):
        for shards in (1, 16, 256):
            cost = run(*HIVEMIX, "train", train, "--shards", shards, "--out", model, "--json")
            scores = evaluate(model, test)
            yield (
                *(order, shards, json.loads(cost.output)["epochs"], f"{cost.wall:.1f}"),
                *(f"{scores['auc']:.5f}", f"{scores['logloss']:.5f}"),
            )
