"""The owners' side of L-BFGS. Vectors stay here; the scheduler sees only their dot products.

An owner keeps `best`, the weights and gradient of the lowest loss so far; `trial`, the weights
being tried; and `pairs`, the steps taken (s) with the change that each made in the gradient (y).
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.jit import Array
from hivemix_core.learners.vectors import add_at, add_multiples, dots
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.routes import paired, read_routes, send_weights


def spread(
    owner: int,
    inputs: Inputs,
    *,
    accepted: list[bool],
    blend: list[list[float]],
    bias: float,
    dtype: str,
) -> Iterator[Record]:
    """Start new models, each a `blend` of the present ones plus `bias`, and send them out."""
    present = _best(inputs, accepted)["weights"]
    weights = np.zeros((len(blend), present.shape[1]), dtype)
    for model, source in zip(*np.nonzero(blend), strict=True):
        weights[model] += blend[model][source] * present[source]
    weights[:, : only(inputs, "share")["biases"]] += bias
    yield Record(owner, "trial", 0, {"weights": weights})
    yield from send_weights(owner, weights, read_routes(inputs, "to_shards"))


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
    best, pairs = _best(inputs, accepted), _pairs(inputs)
    weights = add_multiples(np.zeros_like(best["weights"]), [(of_gradient, best["gradient"])])
    add_multiples(weights, zip(of_changes, (pair["y"] for pair in pairs), strict=True))
    weights *= only(inputs, "scale")["scale"]
    add_multiples(weights, zip(of_steps, (pair["s"] for pair in pairs), strict=True))
    weights += best["weights"]
    yield Record(owner, "best", 0, best)
    yield Record(owner, "trial", 0, {"weights": weights})
    yield from send_weights(owner, weights, read_routes(inputs, "to_shards"))


def sum_up(
    owner: int, inputs: Inputs, *, l2: list[float], crowding: float | None, epoch: int
) -> Iterator[Record]:
    """Add the shards' gradients, in shard order, to the penalty's.

    `crowding` is given for the first pass of a descent, which fixes the preconditioner `scale`.
    """
    weights, biases = only(inputs, "trial")["weights"], only(inputs, "share")["biases"]
    routes, messages = read_routes(inputs, "to_shards"), list(inputs["gradients"])
    penalties = np.array(l2, weights.dtype)[:, None]
    gradient = penalties * weights
    gradient[:, :biases] = 0
    facts = {"penalty": dots(gradient, weights) / 2}
    for places, amounts in paired(routes, messages, "gradient"):
        add_at(places, amounts, gradient)
    yield Record(owner, "tried", 0, {"weights": weights, "gradient": gradient})

    if crowding is not None:
        curvature = np.zeros_like(weights)
        for places, amounts in paired(routes, messages, "curvature"):
            add_at(places, amounts, curvature)
        curvature *= crowding
        curvature[:, biases:] += penalties
        scale = 1 / curvature.clip(1e-30)
        yield Record(owner, "scale", 0, {"scale": scale})
        yield report(owner, **facts, gradient_norm=dots(gradient, scale * gradient))
        return

    best, scale = only(inputs, "best"), only(inputs, "scale")["scale"]
    pair = {"s": weights - best["weights"], "y": gradient - best["gradient"]}
    yield Record(owner, "pair", epoch, pair)
    pairs, scaled = [*_pairs(inputs), pair], scale * gradient
    yield report(
        owner,
        **facts,
        gradient_norm=dots(gradient, scaled),
        steps_by_gradient=np.array([dots(each["s"], gradient) for each in pairs]),
        changes_by_gradient=np.array([dots(each["y"], scaled) for each in pairs]),
        step_by_change=dots(pair["s"], pair["y"]),
        change_norm=dots(pair["y"], np.multiply(scale, pair["y"], out=scaled)),
    )


def export(owner: int, inputs: Inputs, *, accepted: list[bool]) -> Iterator[Record]:
    """The model as a relation. A weight of zero says nothing, and is left out."""
    (weights,) = _best(inputs, accepted)["weights"]
    table = pa.table({"feature": only(inputs, "names")["names"], "weight": weights.astype(float)})
    kept = weights != 0
    kept[: only(inputs, "share")["biases"]] = True
    yield Record(owner, "model", 0, {"table": table if kept.all() else table.filter(kept)})


def _best(inputs: Inputs, accepted: list[bool]) -> Payload:
    """For each model, the point last `tried` if the scheduler accepted it, else the one before."""
    if all(accepted) or not any(accepted):
        return only(inputs, "tried" if any(accepted) else "best")
    best, tried = only(inputs, "best"), only(inputs, "tried")
    chosen: Array = np.array(accepted)[:, None]
    return {name: np.where(chosen, tried[name], best[name]) for name in best}


def _pairs(inputs: Inputs) -> list[Payload]:
    return [record.payload for record in inputs.get("pair", ())]
