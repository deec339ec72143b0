"""Each shard learns alone, by SGD or by bagging, and the owners mix what they learned."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.ensembles import voted_average
from hivemix_core.features.block import Block
from hivemix_core.features.targets import Outcomes
from hivemix_core.jit import Array
from hivemix_core.learners import vectors
from hivemix_core.learners.sgd import PRIOR, Update, sgd_epoch
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.ownership import take_ownership
from hivemix_core.stages.routes import Routes, paired, read_routes, weight_table

Updates = list[tuple[Array, Update]]  # each with the places of its features
_UNRIVALLED = 1e12  # a mass beside which the prior is nothing


def send_update(sender: int, update: Update, routes: Routes) -> Iterator[Record]:
    for owner, places in routes.items():
        parts = (field.take(places) if len(field) else field for field in update)
        yield Record(owner, "updates", sender, Update(*parts)._asdict())


def learn(shard: int, inputs: Inputs, *, sgd: dict[str, Any]) -> Iterator[Record]:
    """An SGD epoch from the weights that the owners have sent."""
    block, outcomes = Block(**only(inputs, "block")), Outcomes(**only(inputs, "outcomes"))
    routes = read_routes(inputs, "to_owners")
    start = weight_table(paired(routes, inputs["weights"], "weights"))[:, 0]
    update, loss = sgd_epoch(shard, block, outcomes, start, **sgd)
    yield from send_update(shard, update, routes)
    yield report(shard, rows=len(outcomes.positives), loss=loss)


def bag(shard: int, inputs: Inputs, **settings: Any) -> Iterator[Record]:
    """Send each member's weights as an update from zero."""
    from hivemix_core.learners.bagging import Bagging

    block, outcomes = Block(**only(inputs, "block")), Outcomes(**only(inputs, "outcomes"))
    routes, facts = read_routes(inputs, "to_owners"), []
    size = sum(map(len, routes.values()))
    for member in Bagging(**settings).members(shard, block, outcomes, size):
        mass = np.maximum(member.mass, (member.mass > 0) * 1e-30).astype(np.float32)
        mass[0] = _UNRIVALLED  # a bias has no prior to count once, so every rule averages it
        update = Update(member.change.astype(np.float32), mass, member.scale)
        yield from send_update(member.modelid, update, routes)
        facts.append(member.facts)
    yield report(shard, rows=len(outcomes.positives), members=facts)


def mix(
    owner: int, inputs: Inputs, *, rule: str, bias: float | None, bags: int = 1
) -> Iterator[Record]:
    """Mix the updates. With a `bias` to start from, they are the first, and bring the keys too."""
    if bias is None:
        routes, start = read_routes(inputs, "to_shards"), only(inputs, "best")["weights"]
    else:
        routes, start, _ = yield from take_ownership(owner, inputs, bias)
    updates = [(routes[r.part // bags], Update(**r.payload)) for r in inputs["updates"]]
    weights = _RULES[rule](updates, start[0])[None]
    yield Record(owner, "best", 0, {"weights": weights})
    finite = bool(np.isfinite(weights).all())
    yield report(owner, features=weights.shape[1], shards=len(updates), finite=finite)


def export_members(owner: int, inputs: Inputs, *, bags: int, bias: float) -> Iterator[Record]:
    """Bagging's members unmixed, each plus `bias`, as `(modelid, feature, weight)`."""
    routes, names = read_routes(inputs, "to_shards"), only(inputs, "names")["names"]
    share, columns = only(inputs, "share"), []
    biases = share["biases"]
    for record in inputs["updates"]:
        places, weights = routes[record.part // bags], record.payload["change"]
        kept = (weights != 0) | (places < biases)
        columns.append((np.full(kept.sum(), record.part, np.int32), places[kept], weights[kept]))
    modelids, places, weights = map(np.concatenate, zip(*columns, strict=True))
    weights = weights * (share["scales"][places] if "scales" in share else 1)
    weights = weights + bias * (places < biases)
    table = {"modelid": modelids, "feature": names.take(places), "weight": weights}
    yield Record(owner, "model", 0, {"table": pa.table(table)})
    finite = bool(np.isfinite(weights).all())
    yield report(owner, weights=len(weights), shards=len(columns), finite=finite)


def _average(updates: Updates, start: Array) -> Array:
    """The mean over the shards that saw the feature, as SQL's `avg` would give."""
    sums = np.zeros((2, len(start)))
    for places, update in updates:
        vectors.add_at(places, np.array([update.change, update.mass > 0], np.float64), sums)
    return start + sums[0] / sums[1].clip(1)


def _vote(updates: Updates, start: Array) -> Array:
    """The shards that saw the feature vote on its weight's sign."""
    counts, sums = np.zeros((2, 2, len(start)))
    for places, update in updates:
        weights = (start[places] + update.change) * (update.mass > 0)
        sides = np.array([weights < 0, weights > 0], np.float64)
        vectors.add_at(places, sides, counts)
        vectors.add_at(places, sides * weights, sums)
    return np.where(counts.any(axis=0), voted_average(counts, sums), start)


def _add_evidence(updates: Updates, start: Array) -> Array:
    """Add up weight times gradient mass, counting the prior once, so rare features keep theirs."""
    sums, prior = np.zeros((2, len(start))), np.full(len(start), PRIOR)
    for places, update in updates:
        own_prior: Any = PRIOR
        if len(update.scale):
            own_prior = PRIOR * update.scale**2
            prior[places] = np.maximum(prior[places], own_prior)
        evidence = update.change * (update.mass + own_prior)
        vectors.add_at(places, np.array([evidence, update.mass], np.float64), sums)
    return start + sums[0] / (sums[1] + prior)


def _weigh_by_evidence(updates: Updates, start: Array) -> Array:
    """The mean, weighted by gradient mass. Adding the same rows' evidence again would diverge."""
    sums = np.zeros((2, len(start)))
    for places, update in updates:
        amounts = np.array([update.change * update.mass, update.mass], np.float64)
        vectors.add_at(places, amounts, sums)
    return start + sums[0] / sums[1].clip(1e-300)


_RULES = {"avg": _average, "vote": _vote, "evidence": _add_evidence, "weighted": _weigh_by_evidence}
