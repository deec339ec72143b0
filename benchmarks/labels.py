"""Multi-label training on bibtex, beside scikit-learn's one-vs-rest LIBLINEAR on every core."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import HIVEMIX, evaluate, median, run, side_by_side

HEADER = ("hivemix", "LIBLINEAR", "Wall time", "Ratio", "CPU ratio", "Test log loss")
# LIBLINEAR penalises the bias, so it needs a large `intercept_scaling` to match our loss. The
# first is the quickest that does, from a sweep of the solver, the tolerance, the scaling and C.
_TUNED = {"dual": True, "tol": 3, "intercept_scaling": 5}
_USUAL = {"intercept_scaling": 10}
_PAIRS = [
    ("--l2 6", "tuned, C = 0.15", _TUNED, [0.15]),
    ("--l2 6 --epochs 12", "tuned, C = 0.15", _TUNED, [0.15]),
    ("--l2 6", "default solver and tolerance, C = 0.15", _USUAL, [0.15]),
    ("", "tuned, choosing among four C", _TUNED, [0.01, 0.04, 0.15, 0.6]),
]


def against_liblinear(bibtex: Path, folder: Path, repeats: int) -> Iterator[tuple[str, ...]]:
    train, test = (bibtex / f"{part}.libsvm.gz" for part in ("train", "test"))
    model, weights = folder / "labels.parquet", folder / "labels.npy"
    peer = (sys.executable, Path(__file__).with_name("labels_peer.py"), train, weights)
    run(*HIVEMIX, "train", train, "--out", model)  # which compiles the kernels
    for options, said, settings, candidates in _PAIRS:
        command = (*HIVEMIX, "train", train, *options.split(), "--out", model)
        costs = side_by_side(command, (*peer, json.dumps(settings), *candidates), repeats)
        ours, theirs = map(median, costs)
        yield (
            *(f"`{options}`" if options else "defaults", said),
            f"{ours.wall:.2f} s / {theirs.wall:.2f} s",
            *(f"{theirs.wall / ours.wall:.1f}", f"{theirs.cpu / ours.cpu:.1f}"),
            f"{evaluate(model, test)['logloss']:.5f} / {_peer_loss(weights, test):.5f}",
        )


def _peer_loss(path: Path, test: Path) -> float:
    import numpy as np

    from benchmarks import labels_peer

    weights = np.load(path)
    return labels_peer.log_loss(weights, *labels_peer.read(test, len(weights), weights[0].size - 1))
