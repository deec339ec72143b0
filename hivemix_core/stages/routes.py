"""Values travelling between shards and owners.

Keys travel once. Both ends then keep a *route*: for each key at the other end, the places here
of the features they share, in an order that both know.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.jit import Array
from hivemix_core.learners import vectors
from hivemix_core.learners.passes import new_table
from hivemix_core.records import Inputs, Payload, Record, only

Routes = dict[int, Array]


def routes_record(key: int, kind: str, routes: Routes) -> Record:
    """`kind` is `to_owners` at a shard, and `to_shards` at an owner."""
    places = np.concatenate(list(routes.values()))
    counts = [len(route) for route in routes.values()]
    return Record(key, kind, 0, {"to": list(routes), "counts": counts, "places": places})


def read_routes(inputs: Inputs, kind: str) -> Routes:
    return routes_in(only(inputs, kind))


def routes_in(payload: Payload) -> Routes:
    ends = np.cumsum(payload["counts"])
    spans = zip(payload["to"], payload["counts"], ends, strict=True)
    return {other: payload["places"][end - count : end] for other, count, end in spans}


def paired(routes: Routes, messages: Iterable[Record], field: str) -> list[tuple[Array, Array]]:
    """Each message's values with their places. Kernels rely on the sizes that this checks."""
    received = {message.part: message.payload[field] for message in messages}
    sizes = {other: values.shape[-1] for other, values in received.items()}
    if sizes != {other: len(places) for other, places in routes.items()}:
        raise HivemixError(f"a {field} record was lost or mixed up between two stages.")
    return [(places, received[other]) for other, places in routes.items()]


def weight_table(weights: Sequence[tuple[Array, Array]], models: slice = slice(1)) -> Array:
    """A shard's table, holding some of the models that its owners have sent."""
    features = sum(len(places) for places, _ in weights)
    table = new_table(features, len(weights[0][1][models]))
    for places, matrix in weights:
        vectors.to_table(places, matrix[models], table.ravel(), table.shape[1])
    return table
