"""`--learner ridge` beside scikit-learn's TfidfVectorizer and Ridge, on generated listings."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import HIVEMIX, evaluate, median, run

HEADER = ("hivemix", "Wall time", "Ratio", "CPU ratio", "Test RMSLE")
COLUMNS = ["--label", "price", "--log-target", "--text", "name,item_description"]
COLUMNS += ["--ignore", "train_id"]
# From a sweep of solver, tolerance and alpha. A tenth of this tolerance takes twice as long to
# solve, and still has a higher test error than ours.
_TUNED = {"alpha": 6, "solver": "sparse_cg", "tol": 1e-2}


def listings(folder: Path, rows: int, seed: int) -> Path:
    if not (made := folder / f"listings-{rows}-{seed}").exists():
        run(sys.executable, "-m", "examples.listings", made, "--rows", rows, "--seed", seed)
    return made


def against_scikit_learn(
    folder: Path, rows: int, seed: int, repeats: int
) -> Iterator[tuple[str, ...]]:
    model, stored = folder / "ridge.parquet", folder / "ridge.pickle"
    run(*HIVEMIX, "train", listings(folder, 2000, 0) / "train.tsv", *COLUMNS, "--out", model)
    train, test = (listings(folder, rows, seed) / f"{part}.tsv" for part in ("train", "test"))
    peer = (sys.executable, "-m", "benchmarks.text_peer", train, stored, json.dumps(_TUNED))
    ours = {"defaults": folder / "a.parquet", "--l2 6": folder / "b.parquet"}
    commands = [
        (*HIVEMIX, "train", train, *COLUMNS, *name.removeprefix("defaults").split(), "--out", out)
        for name, out in ours.items()
    ]
    rounds = [[run(*command) for command in (*commands, peer)] for _ in range(repeats)]
    *costs, theirs = map(median, zip(*rounds, strict=True))

    from benchmarks.text_peer import rmsle

    their_error = rmsle(stored, test)
    for (name, out), cost in zip(ours.items(), costs, strict=True):
        yield (
            name,
            f"{cost.wall:.1f} s / {theirs.wall:.1f} s",
            *(f"{theirs.wall / cost.wall:.1f}", f"{theirs.cpu / cost.cpu:.1f}"),
            f"{evaluate(out, test)['rmsle']:.4f} / {their_error:.4f}",
        )
