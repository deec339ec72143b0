"""Turning the margins of `hinge` and `ranking` into log odds, by Platt's scaling.

The scale and the offset are folded into the weights, so every model is scored in the same way.
"""

from typing import Any

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.jit import Array
from hivemix_core.learners.newton import Newton
from hivemix_core.learners.passes import GRADIENT, Masses, derive
from orchestrator import validation
from orchestrator.checks import check_count, total
from orchestrator.state import State
from orchestrator.workspace import Workspace

_LEAST_SLOPE = 1e-3  # margins that tell nothing still keep their order
_MOST_STEPS = 50


def calibrate(work: Workspace, state: State, best: list[str], folds: int, **models: Any) -> None:
    """On the validation rows, or each fold's held-out ones, or failing those the training rows.

    `models` are the parameters of `spread`, and `best` the relations that it reads.
    """
    if state.watch:
        kind, source, rows, reads = "validation", "lent", state.watch.rows, validation.SHARD_STATE
    else:
        kind, source, rows = "held-out" if folds else "training", "weights", state.packed.rows
        reads = ["block", "to_owners", "folds" if folds else "outcomes"]
    routes = "to_judges" if state.watch else "to_shards"
    work.run("spread", reads=[*best, "share", "start", routes], **models)
    work.drop("trial")
    if state.labels:
        reads = [*reads, "label_sets"]
        reports = work.run(
            "tally_labels", reads=reads, uses_up=[source], folds=folds, by_fold=False
        )
    else:
        reports = work.run(
            "tally_margins", reads=reads, uses_up=[source], folds=folds, source=source
        )
    check_count("calibration", "rows", total(reports, "rows"), rows)
    tallies = np.concatenate([report["tallies"] for report in reports], axis=1)
    unit = state.sgd["typical_weight"]
    if state.labels:
        fits = [_fitted(some[:3], unit) for some in _by_label(tallies)]
        scales, offsets, losses = np.transpose(fits).tolist()
        state.calibration, loss = {"scale": scales, "offset": offsets}, float(np.mean(losses))
    else:
        scale, offset, loss = _fitted(tallies, unit)
        offset += 0 if state.watch else state.options.shift  # validation rows are never sampled
        state.calibration = {"scale": scale, "offset": offset}
    state.validation |= {"kind": kind, "logloss": loss}


def fold_links(work: Workspace, state: State, folds: int) -> list[Any]:
    """The scales and the offsets by fold and label, each fitted to the other folds' held-out rows.

    The shards have the folds' weights.
    """
    reads = ["block", "to_owners", "label_sets", "folds", "weights"]
    reports = work.run("tally_labels", reads=reads, folds=folds, by_fold=True)
    check_count("calibration", "rows", total(reports, "rows"), state.packed.rows)
    labels = _by_label(np.concatenate([report["tallies"] for report in reports], axis=1))
    unit = state.sgd["typical_weight"]
    fits = [[_fitted(some[:3, some[4] != fold], unit) for some in labels] for fold in range(folds)]
    return np.moveaxis(np.array(fits), 2, 0)[:2].tolist()


def _by_label(tallies: Array) -> list[Array]:
    tallies = tallies[:, np.argsort(tallies[3], kind="stable")]
    return np.split(tallies, np.flatnonzero(np.diff(tallies[3])) + 1, axis=1)


def _fitted(tallies: Array, unit: float) -> tuple[float, float, float]:
    """The scale and the offset, and the mean log loss that they give."""
    positives, negatives, sums = tallies[:, tallies[0] + tallies[1] > 0]
    margins = sums / (positives + negatives)
    scale, offset = _platt(margins, positives / unit, negatives / unit)
    loss = derive(
        scale * margins + offset, Masses(*np.array([positives, negatives], "f4")), GRADIENT
    )
    return scale, offset, loss / float(np.sum(positives + negatives))


def _platt(margins: Array, positives: Array, negatives: Array) -> tuple[float, float]:
    masses = positives + negatives
    mean = np.average(margins, weights=masses)
    spread = np.sqrt(np.average((margins - mean) ** 2, weights=masses))
    spread = spread if spread > 1e-6 else 1.0  # below that is rounding
    # Each class is doubted by one event, or separable margins would be scaled without end.
    likely = positives * (1 - 1 / (positives.sum() + 2)) + negatives / (negatives.sum() + 2)
    sides = Masses(likely.astype(np.float32), (masses - likely).astype(np.float32))
    standard = ((margins - mean) / spread).astype(np.float32)
    block = Block(np.arange(len(margins) + 1), np.ones(len(margins), np.uint32), standard)
    base = np.log(likely.sum() / (masses - likely).sum())
    newton = Newton(block, sides, np.array([base, 0.0]), l2=1e-6)
    newton.fit(_MOST_STEPS)
    bias, slope = newton.weights if newton.weights[1] > _LEAST_SLOPE else (base, _LEAST_SLOPE)
    return float(slope / spread), float(bias - slope * mean / spread)
