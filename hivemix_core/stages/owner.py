"""The owners' side of L-BFGS. Vectors stay here; the scheduler sees only their dot products.

An owner keeps `best`, the weights and gradient of the lowest loss so far; `trial` and then `tried`,
the latest weights; and a `pair` for each step taken: the step s, and the gradient's change y.

The descent works as if every feature had its mean taken off. Otherwise "bias up, all of a column's
weights down" is a long flat valley that costs most of the passes. Rows stay sparse, because
centring only takes an `offset`, the sum of mean times weight, off the bias.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.jit import Array
from hivemix_core.learners.vectors import add_at, add_multiples, dots, pick
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.routes import Routes, paired, read_routes


def spread(
    owner: int,
    inputs: Inputs,
    *,
    accepted: list[bool],
    blend: list[list[float]],
    bias: list[float],
    dtype: str,
) -> Iterator[Record]:
    """Start new models, each a `blend` of the present ones plus its `bias`, and send them out."""
    present = _best(inputs, accepted)["weights"]
    weights = np.zeros((len(blend), present.shape[1]), dtype)
    for model, source in zip(*np.array(blend).nonzero(), strict=True):
        weights[model] += blend[model][source] * present[source]
    weights[:, : only(inputs, "share")["biases"]] += np.array(bias)[:, None]
    yield from _try(owner, inputs, weights, offset=np.zeros((len(blend), 1)))


def step(
    owner: int,
    inputs: Inputs,
    *,
    accepted: list[bool],
    of_gradient: list[float],
    of_changes: list[list[float]],
    of_steps: list[list[float]],
) -> Iterator[Record]:
    """Try `best + scale * (a * gradient + sum(b * y)) + sum(c * s)`, with the given factors."""
    best, pairs, frame = _best(inputs, accepted), _pairs(inputs), only(inputs, "frame")
    weights = add_multiples(np.zeros_like(best["weights"]), [(of_gradient, best["gradient"])])
    add_multiples(weights, zip(of_changes, (pair["y"] for pair in pairs), strict=True))
    weights *= frame["scale"]
    add_multiples(weights, zip(of_steps, (pair["s"] for pair in pairs), strict=True))
    weights += best["weights"]
    yield Record(owner, "best", 0, best)
    offset = dots(frame["means"], weights) - frame["first_offset"]
    yield from _try(owner, inputs, weights, offset[:, None])


def sum_up(
    owner: int, inputs: Inputs, *, l2: list[float], crowding: float | None, epoch: int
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

    gradient = penalties * weights
    gradient[:, :biases] = 0
    facts = {"penalty": dots(gradient, weights) / 2, "offset": trial["offset"][:, 0]}
    _add_messages(routes, messages, "gradient", gradient)
    add_multiples(gradient, [(-_of_bias(messages, "gradient"), frame["means"])])
    yield Record(owner, "tried", 0, {"weights": weights, "gradient": gradient})
    scaled = frame["scale"] * gradient
    facts["gradient_norm"] = dots(gradient, scaled)

    if crowding is None:
        best = only(inputs, "best")
        pair = {"s": weights - best["weights"], "y": gradient - best["gradient"]}
        yield Record(owner, "pair", epoch, pair)
        pairs = [*_pairs(inputs), pair]
        facts["steps_by_gradient"] = np.array([dots(each["s"], gradient) for each in pairs])
        facts["changes_by_gradient"] = np.array([dots(each["y"], scaled) for each in pairs])
        facts["step_by_change"] = dots(pair["s"], pair["y"])
        facts["change_norm"] = dots(pair["y"], np.multiply(frame["scale"], pair["y"], out=scaled))
    yield report(owner, **facts)


def export(owner: int, inputs: Inputs, *, accepted: list[bool], bias: float) -> Iterator[Record]:
    """The model, plus `bias`, as a relation. A weight of zero says nothing, and is left out."""
    weights = _best(inputs, accepted)["weights"][0].astype(np.float64)
    biases = only(inputs, "share")["biases"]
    weights[:biases] += bias
    kept = weights != 0
    kept[:biases] = True
    table = pa.table({"feature": only(inputs, "names")["names"], "weight": weights})
    yield Record(owner, "model", 0, {"table": table if kept.all() else table.filter(kept)})
    yield report(owner, weights=int(kept.sum()))


def _try(owner: int, inputs: Inputs, weights: Array, offset: Array) -> Iterator[Record]:
    yield Record(owner, "trial", 0, {"weights": weights, "offset": offset})
    for shard, places in read_routes(inputs, "to_shards").items():
        yield Record(shard, "weights", owner, {"weights": pick(weights, places), "offset": offset})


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
    second = _add_messages(routes, messages, "second_moment", np.zeros_like(weights))
    total = _of_bias(messages, "first_moment").clip(1e-30).astype(weights.dtype)[:, None]
    means = first / total
    means[:, :biases] = 0
    with np.errstate(over="ignore", invalid="ignore"):  # which the report then reveals
        variance = np.maximum(second - means * first, 1e-5 * second)  # below that is rounding
        curvature = crowding * variance + penalties
    curvature[:, :biases] = total
    scale = 1 / curvature.clip(1e-30)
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
