"""SGD epochs: each shard learns alone, and the owners mix what they learned."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.features.growing import GrowingNames
from hivemix_core.features.keys import KeyIndex, bias_key
from hivemix_core.features.targets import Outcomes
from hivemix_core.jit import Array
from hivemix_core.learners import vectors
from hivemix_core.learners.sgd import PRIOR, Update, sgd_epoch
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.routes import Routes, paired, read_routes, routes_record, weight_table


def send_update(shard: int, update: Update, routes: Routes) -> Iterator[Record]:
    for owner, places in routes.items():
        parts = (field.take(places) if len(field) else field for field in update)
        yield Record(owner, "updates", shard, Update(*parts)._asdict())


def learn(shard: int, inputs: Inputs, *, sgd: dict[str, Any]) -> Iterator[Record]:
    """A later epoch of IPM, from the last mix."""
    block, outcomes = Block(**only(inputs, "block")), Outcomes(**only(inputs, "outcomes"))
    routes = read_routes(inputs, "to_owners")
    start = weight_table(paired(routes, inputs["weights"], "weights"))[:, 0]
    update, loss = sgd_epoch(shard, block, outcomes, start, **sgd)
    yield from send_update(shard, update, routes)
    yield report(shard, rows=len(outcomes.positives), loss=loss)


def mix(owner: int, inputs: Inputs, *, rule: str, bias: float | None) -> Iterator[Record]:
    """Mix the shards' updates. The first epoch, which starts from `bias`, brings the keys too."""
    if bias is None:
        routes, start = read_routes(inputs, "to_shards"), only(inputs, "best")["weights"]
    else:
        routes, start = yield from _take_ownership(owner, list(inputs["keys"]), bias)
    updates = [(routes[r.part], Update(**r.payload)) for r in inputs["updates"]]
    weights = start + _RULES[rule](updates, start.shape[1])
    yield Record(owner, "best", 0, {"weights": weights})
    finite = bool(np.isfinite(weights).all())
    yield report(owner, features=weights.shape[1], shards=len(updates), finite=finite)


def _take_ownership(
    owner: int, messages: list[Record], bias: float
) -> Generator[Record, None, tuple[Routes, Array]]:
    index = KeyIndex(expected=max(len(message.payload["keys"]) for message in messages))
    routes, names = {}, GrowingNames()
    for message in messages:
        routes[message.part], fresh = index.add(message.payload["keys"])
        names.extend(message.payload["names"], fresh)
    # Every shard lists the bias first, so it is feature 0 of the owner that it falls to.
    owns_bias = bool(index.find(bias_key())[0] < index.size)
    yield Record(owner, "names", 0, {"names": names.array()})
    yield Record(owner, "share", 0, {"biases": int(owns_bias)})
    yield routes_record(owner, "to_shards", routes)
    start = np.zeros((1, index.size))
    start[0, : int(owns_bias)] = bias
    return routes, start


def _average(updates: list[tuple[Array, Update]], features: int) -> Array:
    """The mean over the shards that saw the feature, as SQL's `avg` would give."""
    sums = np.zeros((2, features))
    for places, update in updates:
        vectors.add_at(places, np.array([update.change, update.mass > 0], np.float64), sums)
    return sums[0] / sums[1].clip(1)


def _add_evidence(updates: list[tuple[Array, Update]], features: int) -> Array:
    """Add up weight times gradient mass, counting the prior once, so rare features keep theirs."""
    sums, prior = np.zeros((2, features)), np.full(features, PRIOR)
    for places, update in updates:
        own_prior: Any = PRIOR
        if len(update.scale):
            own_prior = PRIOR * update.scale**2
            prior[places] = np.maximum(prior[places], own_prior)
        evidence = update.change * (update.mass + own_prior)
        vectors.add_at(places, np.array([evidence, update.mass], np.float64), sums)
    return sums[0] / (sums[1] + prior)


_RULES = {"avg": _average, "evidence": _add_evidence}
