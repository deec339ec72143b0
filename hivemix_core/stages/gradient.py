"""The shards' side of L-BFGS."""

from collections.abc import Iterator

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.features.targets import Outcomes
from hivemix_core.learners import passes, vectors
from hivemix_core.learners.holdout import held_out
from hivemix_core.learners.passes import Masses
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


def gradient(shard: int, inputs: Inputs, *, folds: int, moments: bool) -> Iterator[Record]:
    """One pass for each fold's models; with no folds, one pass over all the outcomes.

    A descent's first pass also adds up the `moments` that its preconditioner is made of.
    """
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    received = list(inputs["weights"])
    weights = paired(routes, received, "weights")
    offsets = np.sum([message.payload["offset"] for message in received], axis=0)
    sums = {"gradient": passes.GRADIENT}
    if moments:
        sums["first_moment"] = passes.FIRST_MOMENT
        if len(block.values):  # otherwise the two moments are the same
            sums["second_moment"] = passes.SECOND_MOMENT

    parts, count = _fitted_and_judged(inputs, folds), len(weights[0][1])
    messages = [{name: np.empty_like(matrix) for name in sums} for _, matrix in weights]
    of_bias, losses = {name: np.empty(count) for name in sums}, np.empty((2, count))
    width = count // len(parts)
    for fold, masses in enumerate(parts):
        models = slice(fold * width, (fold + 1) * width)
        table = weight_table(weights, models)
        table[0, :width] -= offsets[models, 0]
        for name, what in sums.items():
            losses[:, models] = passes.add_sums(block, table, what, *masses, 0)
            of_bias[name][models] = table[0, width:]
            for places, message in zip(routes.values(), messages, strict=True):
                vectors.from_table(places, table.ravel(), message[name][models])
    for owner, message in zip(routes, messages, strict=True):
        if moments:
            message.setdefault("second_moment", message["first_moment"])
        shared = {f"{name}_of_bias": values for name, values in of_bias.items()}
        yield Record(owner, "gradients", shard, message | shared)
    yield report(shard, rows=len(block.starts) - 1, loss=losses[0], held_loss=losses[1])


def _fitted_and_judged(inputs: Inputs, folds: int) -> list[tuple[Masses, Masses]]:
    if not folds:
        everything = Masses(*Outcomes(**only(inputs, "outcomes"))[:2])
        return [(everything, everything)]
    split = only(inputs, "folds")
    return [(Masses(*split["fitted"][:, i]), Masses(*split["held"][:, i])) for i in range(folds)]
