"""The rows' side of a factorization machine.

SGD loses by every split of the rows, so shards join into a few large *teams*. A team gets only the
features that have factors. The others are in each row's margin under the linear model.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hivemix_core.cancelling import still_wanted
from hivemix_core.features.block import Block
from hivemix_core.jit import NO_FLOATS, Array
from hivemix_core.learners import passes
from hivemix_core.learners.factors import Learner, Units
from hivemix_core.learners.passes import Masses
from hivemix_core.learners.sgd import row_order
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.gradient import fitted_and_judged
from hivemix_core.stages.routes import Routes, paired, read_routes, weight_table


class _Outcomes(NamedTuple):
    """A shard's, by fold."""

    linear: Array  # margins
    fitted: Array  # positives and negatives
    judged: Array

    def of(self, fold: int) -> "_Outcomes":
        return _Outcomes(*(each[fold] for each in self))


def sum_features(shard: int, inputs: Inputs, *, typical_weight: float) -> Iterator[Record]:
    """Tell the owners each feature's events, and the sum of their squared values."""
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    ((masses, _),) = fitted_and_judged(inputs, 0)
    events = np.add(*masses, dtype=np.float64) / typical_weight
    sums = np.empty((2, sum(map(len, routes.values()))), np.float32)
    sums[:] = _sum_of_squares(block._replace(values=NO_FLOATS), events, sums.shape[1])
    if len(block.values):
        sums[1] = _sum_of_squares(block, events, sums.shape[1])
    for owner, places in routes.items():
        yield Record(owner, "feature_sums", shard, {"sums": sums.take(places, axis=1)})
    yield report(shard, rows=len(events), terms=len(block.ids))


def join_team(
    shard: int, inputs: Inputs, *, teams: int, folds: int, first_part: int
) -> Iterator[Record]:
    """Send the outcomes with the linear margins of each fold, and given `seats`, the rows too.

    With no `folds`, training rows are all fitted, and validation rows are all judged.
    """
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    team, part, judging = shard % teams, first_part + shard, "lent" in inputs
    if seats := list(inputs.get("judged_seats" if judging else "seats", ())):
        yield Record(team, "team_rows", part, _seated(block, routes, seats)._asdict())
    weights = paired(routes, inputs["lent" if judging else "weights"], "weights")
    linear = [
        passes.margins(block, weight_table(weights, slice(i, i + 1))) for i in range(folds or 1)
    ]
    split: Array = np.array(fitted_and_judged(inputs, folds))
    if not folds:
        split[:, 0 if judging else 1] = 0
    outcomes = _Outcomes(np.array(linear, np.float32), split[:, 0].copy(), split[:, 1].copy())
    yield Record(team, "team_outcomes", part, outcomes._asdict())
    yield report(shard, rows=len(block.starts) - 1)


def learn_factors(
    team: int,
    inputs: Inputs,
    *,
    units: list[float],
    loss: int,
    seeds: list[int],
    epoch: int,
    step: dict[str, float] | None,
    strengths: list[float],
    send_margins: bool = False,
) -> Iterator[Record]:
    """Judge the present machines at each of some `strengths`, and make a pass, if `step` is given.

    With `send_margins`, shards get their judged rows' margins, at the first strength.
    """
    messages = _bias_first(inputs["to_learn"])
    present, ahead = (
        np.concatenate([message.payload[name] for message in messages], axis=2)
        for name in ("present", "ahead")
    )
    masses = np.concatenate([message.payload["masses"] for message in messages])
    blocks = {record.part: Block(**record.payload) for record in inputs["team_rows"]}
    outcomes = {record.part: _Outcomes(**record.payload) for record in inputs["team_outcomes"]}
    held = {shard: np.zeros(len(block.starts) - 1) for shard, block in blocks.items()}
    learner_of = functools.partial(Learner, masses=masses, units=Units(*units))
    judged, fitted = np.zeros(len(strengths)), 0.0
    for fold, machines in enumerate(present):
        learners = list(map(learner_of, machines))
        for shard, block in blocks.items():
            losses, margins = _judge(learners, block, outcomes[shard].of(fold), strengths, loss)
            judged, held[shard] = judged + losses, held[shard] + margins
    if send_margins:
        for shard, margins in held.items():
            yield Record(shard, "held_margins", team, {"margins": margins})

    if step:
        for fold, (place, seed) in itertools.product(range(len(ahead)), enumerate(seeds)):
            learner = learner_of(ahead[fold, place])
            for shard, block in blocks.items():
                order = row_order(len(block.starts) - 1, seed, epoch, shard)
                fitted += _learn(learner, block, order, outcomes[shard].of(fold), loss=loss, **step)
            ahead[fold, place] = learner.machine()
        ends = np.cumsum([len(message.payload["masses"]) for message in messages])
        for message, share in zip(messages, np.split(ahead, ends[:-1], axis=2), strict=True):
            yield Record(message.part, "learned", team, {"machines": share.copy()})
    rows = sum(map(len, held.values()))
    yield report(team, rows=rows, owners=len(messages), judged=judged, fitted=fitted / len(seeds))


def _sum_of_squares(block: Block, events: Array, features: int) -> Array:
    passes.scatter(block, table := passes.new_table(features, 1), events, square=True)
    return table[:, 1]


def _bias_first(messages: Iterable[Record]) -> list[Record]:
    """A machine's rows are those of its owners, in this order."""
    return sorted(messages, key=lambda message: not message.payload["biases"])


def _seated(block: Block, routes: Routes, seats: list[Record]) -> Block:
    """With the machines' rows for ids."""
    size, seats = sum(map(len, routes.values())), _bias_first(seats)
    ids, scales, first = np.empty(size, np.uint32), np.empty(size, np.float32), 0
    for places, some in paired(routes, seats, "scales"):
        scales[places] = some
    for seat in seats:
        rows = seat.payload["rows"]
        ids[routes[seat.part]] = np.where(rows < 0, 0, first + rows)
        first += seat.payload["count"]
    return block.renumbered(ids, scales if (scales != 1).any() else NO_FLOATS)


def _judge(
    learners: list[Learner], block: Block, outcomes: _Outcomes, strengths: list[float], loss: int
) -> tuple[list[float], Array]:
    """The loss at each strength, and the margins at the first. They are 0 where none is judged."""
    rows = np.flatnonzero(outcomes.judged.any(axis=0)).astype(np.uint32)
    added = np.mean([learner.margins(block, rows) for learner in learners], axis=0)
    linear, masses = outcomes.linear[rows], Masses(*outcomes.judged.take(rows, axis=1))
    margins = np.zeros(len(outcomes.linear))
    margins[rows] = linear + strengths[0] * added
    losses = [passes.derive(linear + s * added, masses, passes.GRADIENT, loss) for s in strengths]
    return losses, margins


def _learn(learner: Learner, block: Block, order: Array, outcomes: _Outcomes, **how: Any) -> float:
    still_wanted()
    order = order[np.logical_or(*outcomes.fitted)[order]]
    return learner.learn(block, order, outcomes.linear, Masses(*outcomes.fitted), **how)
