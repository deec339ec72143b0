"""The shards' side of L-BFGS."""

from collections.abc import Iterator

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.features.targets import Outcomes
from hivemix_core.learners import vectors
from hivemix_core.learners.holdout import held_out
from hivemix_core.learners.passes import NOTHING, Masses, add_gradient
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.routes import paired, read_routes, weight_table


def hold_out(shard: int, inputs: Inputs, *, seed: int, folds: int) -> Iterator[Record]:
    """For each fold, split the shard's outcomes into a part to fit and a part to judge by."""
    outcomes, row_ids = Outcomes(**only(inputs, "outcomes")), only(inputs, "row_ids")["ids"]
    whole = Masses(outcomes.positives, outcomes.negatives)
    held = [
        held_out(masses, outcomes.events(masses), row_ids, 2 * seed + side, folds)
        for side, masses in enumerate(whole)
    ]
    fitted = [(masses - part).clip(0) for masses, part in zip(whole, held, strict=True)]
    yield Record(shard, "folds", 0, {"fitted": np.array(fitted), "held": np.array(held)})
    positives, negatives = (part.sum(axis=1, dtype=float) for part in held)
    yield report(shard, rows=len(row_ids), positives=positives, negatives=negatives)


def gradient(shard: int, inputs: Inputs, *, folds: int, curvature: bool) -> Iterator[Record]:
    """One pass for each fold's models; with no folds, one pass over all the outcomes."""
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    weights = paired(routes, inputs["weights"], "weights")
    if folds:
        split = only(inputs, "folds")
        parts = [(split["fitted"][:, fold], split["held"][:, fold]) for fold in range(folds)]
    else:
        parts = [(Outcomes(**only(inputs, "outcomes"))[:2], NOTHING)]
    fields = ["curvature", "gradient"] if curvature else ["gradient"]
    messages = [{field: np.empty_like(matrix) for field in fields} for _, matrix in weights]
    width, losses = len(weights[0][1]) // len(parts), []
    for fold, (fitted, held) in enumerate(parts):
        models = slice(fold * width, (fold + 1) * width)
        table = weight_table(weights, models)
        masses = Masses(*fitted), Masses(*held)
        for field in fields:
            loss = add_gradient(block, table, *masses, curvature=field == "curvature")
            for places, message in zip(routes.values(), messages, strict=True):
                vectors.from_table(places, table.ravel(), message[field][models])
        losses.append(loss)
    for owner, message in zip(routes, messages, strict=True):
        yield Record(owner, "gradients", shard, message)
    loss, held_loss = np.hstack(losses)
    yield report(shard, rows=len(block.starts) - 1, loss=loss, held_loss=held_loss)
