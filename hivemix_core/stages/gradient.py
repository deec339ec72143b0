"""The shards' side of L-BFGS."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.features.targets import Outcomes
from hivemix_core.jit import Array
from hivemix_core.learners import passes, vectors
from hivemix_core.learners.holdout import folds_of, held_out
from hivemix_core.learners.passes import Masses
from hivemix_core.linear import loss_named
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.routes import Routes, paired, read_routes, weight_table

_BINS = 64  # of equal width, and as many again with equal shares of the rows


def hold_out(
    shard: int, inputs: Inputs, *, seed: int, folds: int, by_row: dict[str, Any] | None = None
) -> Iterator[Record]:
    """For each fold, split the shard's outcomes into a part to fit and a part to judge by.

    With `by_row`, the arguments of `folds_of`, a row's events stay together, and so do a group's.
    """
    outcomes = Outcomes(**only(inputs, "outcomes"))
    row_ids = only(inputs, "group_ids" if "group_ids" in inputs else "row_ids")["ids"]
    whole, split = Masses(outcomes.positives, outcomes.negatives), {}
    if by_row:
        split["of_row"] = folds_of(row_ids, seed, **by_row)
        held = [masses * (split["of_row"] == np.arange(folds)[:, None]) for masses in whole]
    else:
        held = [
            held_out(masses, outcomes.events(masses), row_ids, 2 * seed + side, folds)
            for side, masses in enumerate(whole)
        ]
        held = [np.minimum(part, masses) for masses, part in zip(whole, held, strict=True)]
    fitted = [masses - part for masses, part in zip(whole, held, strict=True)]
    yield Record(shard, "folds", 0, split | {"fitted": np.array(fitted), "held": np.array(held)})
    positives, negatives = (part.sum(axis=1, dtype=float) for part in held)
    yield report(shard, rows=len(row_ids), positives=positives, negatives=negatives)


def gradient(
    shard: int, inputs: Inputs, *, learner: str, seed: int, folds: int, moments: bool
) -> Iterator[Record]:
    """One pass for each fold's models; with no folds, one pass over all the outcomes.

    A descent's first pass also adds up the `moments` that its preconditioner is made of.
    """
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    received, loss = list(inputs["weights"]), loss_named(learner)
    sums = sums_wanted(block, moments)
    parts, count = fitted_and_judged(inputs, folds), len(received[0].payload["weights"])
    sent = paired(routes, received, "weights")
    messages = [{name: np.empty_like(matrix) for name in sums} for _, matrix in sent]
    of_bias, totals = {name: np.empty(count) for name in sums}, np.empty((2, count))
    for masses, (models, table) in zip(parts, _tables(routes, received, len(parts)), strict=True):
        for name, what in sums.items():
            totals[:, models] = loss.add_sums(block, table, what, *masses, [seed, shard])
            of_bias[name][models] = table[0, table.shape[1] // 2 :]
            for places, message in zip(routes.values(), messages, strict=True):
                vectors.from_table(places, table.ravel(), message[name][models])
    for owner, message in zip(routes, messages, strict=True):
        shared = {f"{name}_of_bias": values for name, values in of_bias.items()}
        yield Record(owner, "gradients", shard, message | shared)
    yield report(shard, rows=len(block.starts) - 1, loss=totals[0], held_loss=totals[1])


def judge(shard: int, inputs: Inputs, *, learner: str, seed: int, shift: float) -> Iterator[Record]:
    """Each model's loss on a shard of the validation rows, which have all of their negatives."""
    block, (masses,) = Block(**only(inputs, "block")), fitted_and_judged(inputs, 0)
    ((_, table),) = _tables(read_routes(inputs, "to_owners"), inputs["lent"], 1)
    if learner == "logistic":
        table[0, : table.shape[1] // 2] += shift
    else:  # its margins are not log odds, so the rows are made like the training's
        masses = (Masses(masses[0].positives, masses[0].negatives * math.exp(shift)),) * 2
    totals = loss_named(learner).add_sums(block, table, passes.GRADIENT, *masses, [seed, shard])
    yield report(shard, rows=len(block.starts) - 1, loss=totals[0])


def tally_margins(shard: int, inputs: Inputs, *, folds: int, source: str) -> Iterator[Record]:
    """A histogram of the judged outcomes by their margins, under one model for each fold."""
    block, parts = Block(**only(inputs, "block")), fitted_and_judged(inputs, folds)
    tables = _tables(read_routes(inputs, "to_owners"), inputs[source], len(parts))
    margins = np.concatenate([passes.margins(block, table) for _, table in tables])
    masses = np.concatenate([judged for _, judged in parts], axis=1, dtype=np.float64)
    yield report(shard, rows=len(block.starts) - 1, tallies=margin_tallies(margins, masses))


def margin_tallies(margins: Array, masses: Array) -> Array:
    """For each bin of margins: its positives, its negatives, and the sum of their margins."""
    sample = margins[:: len(margins) // 10_000 + 1] if len(margins) else np.zeros(1)
    shares = np.linspace(0, 1, _BINS)
    edges = np.union1d(np.quantile(sample, shares), sample.min() + np.ptp(sample) * shares)
    bins = np.searchsorted(edges, margins)
    tallies = np.array([np.bincount(bins, some) for some in (*masses, masses.sum(0) * margins)])
    return tallies.astype(np.float64)


def sums_wanted(block: Block, moments: bool) -> dict[str, int]:
    sums = {"gradient": passes.GRADIENT}
    if moments:
        sums["first_moment"] = passes.FIRST_MOMENT
        if len(block.values):  # otherwise the two moments are the same
            sums["second_moment"] = passes.SECOND_MOMENT
    return sums


def _tables(
    routes: Routes, messages: Iterable[Record], folds: int
) -> Iterator[tuple[slice, Array]]:
    """For each fold, its models and their table. The bias has the centring's offset taken off."""
    received = list(messages)
    weights = paired(routes, received, "weights")
    offsets = np.sum([message.payload["offset"] for message in received], axis=0)
    width = len(offsets) // folds
    for fold in range(folds):
        table = weight_table(weights, models := slice(fold * width, (fold + 1) * width))
        table[0, :width] -= offsets[models, 0]
        yield models, table


def fitted_and_judged(inputs: Inputs, folds: int) -> list[tuple[Masses, Masses]]:
    if not folds:
        everything = Masses(*Outcomes(**only(inputs, "outcomes"))[:2])
        return [(everything, everything)]
    split = only(inputs, "folds")
    return [(Masses(*split["fitted"][:, i]), Masses(*split["held"][:, i])) for i in range(folds)]
