"""A shard's margins under a stored model. Weights come from owners, so no task needs them all."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core import members
from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.features.cells import Cells
from hivemix_core.features.keys import KeyIndex, keys_of, split_by_owner
from hivemix_core.features.terms import TEXT
from hivemix_core.jit import Array
from hivemix_core.layouts import single_array
from hivemix_core.learners.passes import margins
from hivemix_core.model_file import FACTORS_SCHEMA, check_factors
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.routes import Routes, paired, read_routes, weight_table

Answer = Callable[[Array], Payload]  # from the ids of an owner's features
_EXTRAS = ("factors", "names")


def load(
    part: int, inputs: Inputs, *, owners: int, labels: list[str] | None = None, named: bool = False
) -> Iterator[Record]:
    """Send a part of a model's relation to its owners. `labels` become an ensemble's modelids.

    Owners of a model that is `named` answer with the features' names too.
    """
    table = pa.concat_tables(record.payload["table"] for record in inputs["model"])
    keys = keys_of(names := Cells(table, "feature").text())
    columns = {"keys": keys, "weights": table["weight"].to_numpy()}
    if named:
        columns["names"] = names
    if "factors" in table.column_names:
        columns["factors"] = single_array(table["factors"].cast(FACTORS_SCHEMA.field(-1).type))
    elif "modelid" in table.column_names:
        columns["modelids"] = table["modelid"].to_numpy()
    elif labels:
        found = pc.index_in(Cells(table, "label").text(), pa.array(labels, TEXT))
        if found.null_count:
            raise HivemixError("the model has weights for a label that its settings do not list.")
        columns["modelids"] = found.to_numpy()
    for owner, places in enumerate(split_by_owner(keys, owners)):
        share = {name: each.take(places) for name, each in columns.items()}
        yield Record(owner, "owned", part, share)


def look_up(owner: int, inputs: Inputs, *, models: int = 0) -> Iterator[Record]:
    """Answer each shard's keys with their weights. A feature that the model lacks has weight 0.

    For an ensemble of so many `models`, each key is answered with a list.
    """
    parts = [record.payload for record in inputs["owned"]]
    size = sum(len(part["keys"]) for part in parts)
    index = KeyIndex(expected=0 if models else size)
    answer = _owned_lists(parts, index, models) if models else _owned_weights(parts, index, size)
    extras = {name: _owned_values(parts, index, name) for name in _EXTRAS if name in parts[0]}
    for request in inputs["keys"]:
        ids = index.find(request.payload["keys"])
        found = answer(ids) | {name: values(ids) for name, values in extras.items()}
        yield Record(request.part, "weights", owner, found)
    yield report(owner, weights=size)


def _owned_weights(parts: list[Payload], index: KeyIndex, size: int) -> Answer:
    weights = np.zeros(size + 1)
    for part in parts:
        weights[index.add(part["keys"])[0]] = part["weights"]
    return lambda ids: {"weights": weights.take(ids)[None]}


def _owned_values(parts: list[Payload], index: KeyIndex, name: str) -> Callable[[Array], pa.Array]:
    """Those of an Arrow column, by id. A feature that the model lacks has a null."""
    values = pa.concat_arrays([*(part[name] for part in parts), pa.nulls(1, parts[0][name].type)])
    places = np.full(index.size + 1, len(values) - 1)
    places[np.concatenate([index.find(part["keys"]) for part in parts])] = np.arange(places[-1])
    return lambda ids: values.take(places.take(ids))


def _owned_lists(parts: list[Payload], index: KeyIndex, models: int) -> Answer:
    keys, *columns = (
        np.concatenate([part[name] for part in parts]) for name in ("keys", "modelids", "weights")
    )
    ids, _ = index.add(keys)
    return members.lists_of(ids, columns[0], columns[1], index.size + 1, models).answer


def margins_of(inputs: Inputs, model: dict[str, Any]) -> Array:
    """`model` holds the settings that say how to score, such as `ensemble`."""
    if ensemble := model.get("ensemble"):
        return members.mixed_margins(*block_and_lists(inputs), ensemble["models"], ensemble["mix"])
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    messages = list(inputs["weights"])
    linear = margins(block, weight_table(paired(routes, messages, "weights")))
    if "factors" in model:
        from hivemix_core.learners.factors import pair_margins

        rows, factors = factor_table(routes, messages, model["factors"]["rank"])
        return linear + pair_margins(block.renumbered(rows), factors)
    return linear


def factor_table(routes: Routes, messages: list[Record], rank: int) -> tuple[Array, Array]:
    """Each feature's row in a matrix of factors, and that matrix. Row 0 is for those with none."""
    rows = np.zeros(sum(map(len, routes.values())), np.uint32)
    factors = [np.zeros((1, rank), np.float32)]
    for message in (message for message in messages if "factors" in message.payload):
        check_factors(lists := message.payload["factors"], rank)
        places = routes[message.part][lists.is_valid().to_numpy(zero_copy_only=False)]
        rows[places] = sum(map(len, factors)) + np.arange(len(places))
        factors.append(lists.flatten().to_numpy().reshape(-1, rank))
    return rows, np.concatenate(factors)


def block_and_lists(inputs: Inputs) -> tuple[Block, members.Lists]:
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    messages = list(inputs["weights"])
    places = [route for route, _ in paired(routes, messages, "counts")]
    answers = {message.part: message.payload for message in messages}
    return block, members.lists_from(places, [answers[owner] for owner in routes])
