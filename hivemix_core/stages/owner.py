"""The owners' side of L-BFGS. Vectors stay here; the scheduler sees only their dot products.

An owner keeps `best`, the weights and gradient of the lowest loss so far; `trial` and then `tried`,
the latest weights; and a `pair` for each step taken: the step s, and the gradient's change y.

The descent works as if every feature had its mean taken off. Otherwise "bias up, all of a column's
weights down" is a long flat valley that costs most of the passes. Rows stay sparse, because
centring only takes an `offset`, the sum of mean times weight, off the bias.

With a `start`, the L2 penalty is on the distance from those weights, and not from zero.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.features.keys import KeyIndex, keys_of
from hivemix_core.features.terms import TEXT
from hivemix_core.jit import Array
from hivemix_core.learners import orthants
from hivemix_core.learners.vectors import add_at, add_multiples, centred, dots, pick
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.routes import Routes, paired, read_routes, routes_record


def spread(
    owner: int,
    inputs: Inputs,
    *,
    accepted: list[bool],
    blend: list[list[float]],
    bias: list[float],
    dtype: str,
    labels: int = 1,
) -> Iterator[Record]:
    """Make new models, each a `blend` of the present ones plus its `bias`, and send them out.

    What a blend lacks of a whole model is taken from the start. A model has a row of weights, and
    a `bias`, for each of its `labels`.
    """
    present = _best(inputs, accepted)["weights"]
    weights = np.zeros((len(blend) * labels, present.shape[1]), dtype)
    if "start" in inputs:
        weights += (1 - np.sum(blend, axis=1, keepdims=True)) * only(inputs, "start")["weights"]
    for model, source in zip(*np.array(blend).nonzero(), strict=True):
        rows, taken = (slice(first * labels, (first + 1) * labels) for first in (model, source))
        weights[rows] += blend[model][source] * present[taken]
    weights[:, : (share := only(inputs, "share"))["biases"]] += np.array(bias)[:, None]
    yield from _try(owner, inputs, share, weights, offset=np.zeros((len(weights), 1)))


def descend(
    owner: int,
    inputs: Inputs,
    *,
    accepted: list[bool],
    of_gradient: list[float],
    of_changes: list[list[float]],
    of_steps: list[list[float]],
    l1: float,
) -> Iterator[Record]:
    """Try `best + scale * (a * gradient + sum(b * y)) + sum(c * s)`, with the given factors."""
    best, pairs, frame = _best(inputs, accepted), _pairs(inputs), only(inputs, "frame")
    biases = (share := only(inputs, "share"))["biases"]
    slopes = orthants.steepest(best["weights"], best["gradient"], l1, biases)
    weights = add_multiples(np.zeros_like(best["weights"]), [(of_gradient, slopes)])
    add_multiples(weights, zip(of_changes, (pair["y"] for pair in pairs), strict=True))
    weights *= frame["scale"]
    add_multiples(weights, zip(of_steps, (pair["s"] for pair in pairs), strict=True))
    weights += best["weights"]
    if l1:
        orthants.stop_at_zero(weights, best["weights"], slopes, biases)
    yield Record(owner, "best", 0, best)
    offset = dots(frame["means"], weights) - frame["first_offset"]
    yield from _try(owner, inputs, share, weights, offset[:, None])


def sum_up(
    owner: int, inputs: Inputs, *, l2: list[float], l1: float, crowding: float | None, epoch: int
) -> Iterator[Record]:
    """Add the shards' gradients, in shard order, to the penalty's.

    `crowding` is given for the first pass of a descent, which fixes its `frame`.
    """
    trial, biases = only(inputs, "trial"), only(inputs, "share")["biases"]
    routes, messages = read_routes(inputs, "to_shards"), list(inputs["gradients"])
    weights = trial["weights"]
    penalties = np.array(l2, weights.dtype)[:, None]
    if crowding is None:
        frame = only(inputs, "frame")
    else:
        frame = _frame(routes, messages, weights, penalties, biases, crowding)
        yield Record(owner, "frame", 0, frame)

    moved = weights - only(inputs, "start")["weights"] if "start" in inputs else weights
    gradient = penalties * moved
    gradient[:, :biases] = 0
    facts = {"penalty": dots(gradient, moved) / 2, "offset": trial["offset"][:, 0]}
    if l1:
        facts["penalty"] += l1 * np.abs(weights[:, biases:]).sum(axis=1, dtype=float)
    _add_messages(routes, messages, "gradient", gradient)
    add_multiples(gradient, [(-_of_bias(messages, "gradient"), frame["means"])])
    yield Record(owner, "tried", 0, {"weights": weights, "gradient": gradient})
    slopes = orthants.steepest(weights, gradient, l1, biases)
    scaled = frame["scale"] * slopes
    facts["gradient_norm"] = dots(slopes, scaled)

    if crowding is None:
        best = only(inputs, "best")
        pair = {"s": weights - best["weights"], "y": gradient - best["gradient"]}
        if l1:  # curvature towards weights that stay at zero would only mislead
            pair["y"][(weights == 0) & (best["weights"] == 0)] = 0
        yield Record(owner, "pair", epoch, pair)
        pairs = [*_pairs(inputs), pair]
        facts["steps_by_gradient"] = np.array([dots(each["s"], slopes) for each in pairs])
        facts["changes_by_gradient"] = np.array([dots(each["y"], scaled) for each in pairs])
        np.multiply(frame["scale"], pair["y"], out=scaled)
        # With no L1 penalty, the scheduler works out the older pairs' products by itself.
        some = pairs if l1 else [pair]
        facts["steps_by_change"] = np.array([dots(each["s"], pair["y"]) for each in some])
        facts["changes_by_change"] = np.array([dots(each["y"], scaled) for each in some])
        if l1:
            before = orthants.steepest(best["weights"], best["gradient"], l1, biases)
            facts["by_old_gradient"] = np.array([dots(pair["s"], before), dots(scaled, before)])
    yield report(owner, **facts)


def meet(owner: int, inputs: Inputs) -> Iterator[Record]:
    """Make routes to the validation shards. A feature that training lacks is past the end."""
    names = only(inputs, "names")["names"]
    (index := KeyIndex(expected=len(names))).add(keys_of(names))
    routes = {record.part: index.find(record.payload["keys"]) for record in inputs["keys"]}
    yield routes_record(owner, "to_judges", routes)


def export(
    owner: int,
    inputs: Inputs,
    *,
    accepted: list[bool],
    scale: list[float],
    bias: list[float],
    labels: list[str] | None,
) -> Iterator[Record]:
    """The model times `scale`, plus `bias`, as a relation. Weights of zero are left out."""
    weights = _best(inputs, accepted)["weights"] * np.array(scale, np.float64)[:, None]
    share, names = only(inputs, "share"), only(inputs, "names")["names"]
    weights *= share.get("scales", 1)
    biases = share["biases"]
    weights[:, :biases] += np.array(bias)[:, None]
    kept = weights != 0
    kept[:, :biases] = True
    if labels:
        rows, features = kept.nonzero()
        columns = {"label": pa.array(labels, TEXT).take(rows), "feature": names.take(features)}
        table = pa.table(columns | {"weight": weights[kept]})
    else:
        table = pa.table({"feature": names, "weight": weights[0]})
        table = table if kept.all() else table.filter(kept[0])
    yield Record(owner, "model", 0, {"table": table})
    yield report(owner, weights=len(table))


def _try(
    owner: int, inputs: Inputs, share: Payload, weights: Array, offset: Array
) -> Iterator[Record]:
    yield Record(owner, "trial", 0, {"weights": weights, "offset": offset})
    for shard, places in _routes_if_any(inputs, "to_shards").items():
        yield Record(shard, "weights", owner, {"weights": pick(weights, places), "offset": offset})
    if judges := _routes_if_any(inputs, "to_judges"):  # whose values have no idf
        weights = weights * share.get("scales", 1)
    for shard, places in judges.items():
        lent, known = (
            np.zeros((len(weights), len(places)), weights.dtype),
            places < weights.shape[1],
        )
        lent[:, known] = pick(weights, places[known])
        yield Record(shard, "lent", owner, {"weights": lent, "offset": offset})


def _routes_if_any(inputs: Inputs, kind: str) -> Routes:
    return read_routes(inputs, kind) if kind in inputs else {}


def _frame(
    routes: Routes,
    messages: list[Record],
    weights: Array,
    penalties: Array,
    biases: int,
    crowding: float,
) -> Payload:
    """The features' means, and the inverse of the centred Hessian's diagonal as `scale`."""
    first = _add_messages(routes, messages, "first_moment", np.zeros_like(weights))
    second = first
    if any("second_moment" in message.payload for message in messages):
        filled = ({"second_moment": m.payload["first_moment"]} | m.payload for m in messages)
        messages = [
            m._replace(payload=payload) for m, payload in zip(messages, filled, strict=True)
        ]
        second = _add_messages(routes, messages, "second_moment", np.zeros_like(weights))
    total = _of_bias(messages, "first_moment").clip(1e-30).astype(weights.dtype)[:, None]
    means, scale = centred(first, second, total, penalties, biases, crowding)
    return {"means": means, "scale": scale, "first_offset": dots(means, weights)}


def _add_messages(routes: Routes, messages: list[Record], name: str, total: Array) -> Array:
    for places, amounts in paired(routes, messages, name):
        add_at(places, amounts, total)
    return total


def _of_bias(messages: list[Record], name: str) -> Array:
    return np.sum([message.payload[f"{name}_of_bias"] for message in messages], axis=0)


def _best(inputs: Inputs, accepted: list[bool]) -> Payload:
    """For each model, the point last `tried` if the scheduler accepted it, else the one before."""
    if all(accepted) or not any(accepted):
        return only(inputs, "tried" if any(accepted) else "best")
    best, tried = only(inputs, "best"), only(inputs, "tried")
    chosen: Array = np.array(accepted)[:, None]
    return {name: np.where(chosen, tried[name], best[name]) for name in best}


def _pairs(inputs: Inputs) -> list[Payload]:
    return [record.payload for record in inputs.get("pair", ())]
