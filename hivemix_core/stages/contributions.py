"""The stages that look into a model's margins, for `predict --explain` and for the report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core import contributions, members
from hivemix_core.feature_origins import has_columns, origins_of
from hivemix_core.features.block import Block
from hivemix_core.features.keys import KeyIndex, keys_of, split_by_owner
from hivemix_core.features.terms import starts_of
from hivemix_core.jit import Array
from hivemix_core.layouts import single_array
from hivemix_core.model_file import models_in
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages import find_stage, look_up
from hivemix_core.stages.routes import paired, read_routes, weight_table


def explain(
    shard: int, inputs: Inputs, *, top: int, settings: dict[str, Any], scoring: str, **how: Any
) -> Iterator[Record]:
    """Run the stage `scoring`, and put each row's largest contributions beside its margins.

    Of many labels, the one with the row's highest prediction is explained.
    """
    inputs = {kind: list(records) for kind, records in inputs.items()}
    scored, facts = find_stage(scoring)(shard, inputs, **how)
    block, (weights, _) = Block(**only(inputs, "block")), _weights_of(inputs, settings)
    found: dict[str, Any] = {"top": top, "feature_names": _names_of(inputs)}
    if "labels" in settings:
        found["label"] = scored.payload["margins"].argmax(axis=1).astype(np.uint32)
        no_terms = Block(np.zeros(2, np.int64), block.ids, block.values)
        (found["bias"],) = members.margins(no_terms, weights.lists, weights.labels)
    else:
        found["bias"] = weights.linear[:1].copy()
    found |= contributions.largest(block, weights, top, found.get("label"))
    yield scored._replace(payload=scored.payload | found)
    yield facts


def attribute(
    shard: int, inputs: Inputs, *, settings: dict[str, Any], owners: int
) -> Iterator[Record]:
    """Report the moments of each column's contributions, and send owners those of each feature."""
    inputs = {kind: list(records) for kind, records in inputs.items()}
    names, (weights, labels) = _names_of(inputs), _weights_of(inputs, settings)
    known = np.flatnonzero(names.is_valid().to_numpy(zero_copy_only=False))[1:]  # not the bias
    names = names.take(known)

    columns, titles = np.zeros(len(weights.linear), np.uint32), pa.array([], names.type)
    if has_columns(settings):
        origins = origins_of(names, settings).dictionary_encode()
        columns[known], titles = origins.indices.to_numpy(), origins.dictionary
    outcomes = only(inputs, "outcomes")
    masses = outcomes["positives"].astype(np.float64) + outcomes["negatives"]
    block = Block(**only(inputs, "block"))
    sums = contributions.moments(block, weights, masses, columns, len(titles))

    for owner, places in enumerate(split_by_owner(keys := keys_of(names), owners)):
        ids = known.take(places)
        message = {"keys": keys.take(places), "names": names.take(places)}
        message |= {"weights": weights.linear.take(ids), "sums": sums.features.take(ids, axis=0)}
        if labels is not None:
            message["labels"] = labels.take(ids)
        yield Record(owner, "feature_moments", shard, message)
    yield report(shard, rows=len(masses), mass=masses.sum(), columns=titles, sums=sums.columns)


def strongest_features(owner: int, inputs: Inputs, *, mass: float, count: int) -> Iterator[Record]:
    """Report the `count` features whose contributions have the largest standard deviations."""
    parts, index = [record.payload for record in inputs["feature_moments"]], KeyIndex()
    ids, fresh = index.add(np.concatenate([part["keys"] for part in parts]))

    def gathered(name: str) -> Array:
        return np.concatenate([part[name] for part in parts])

    present, mean, square = (np.bincount(ids, each) / mass for each in gathered("sums").T)
    spreads = np.sqrt(contributions.variances(mean, square))
    weights = gathered("weights").take(fresh)
    if "labels" in parts[0]:
        spreads *= np.abs(weights)
    top = np.argpartition(-spreads, count)[:count] if len(spreads) > count else np.s_[:]
    names = pa.chunked_array([part["names"] for part in parts]).take(fresh[top])
    found = {"feature": single_array(names), "weight": weights[top], "present": present[top]}
    if "labels" in parts[0]:
        found["label"] = gathered("labels").take(fresh[top])
    yield report(owner, features=pa.table(found | {"spread": spreads[top]}))


def _names_of(inputs: Inputs) -> pa.Array:
    """By the shard's ids. Those of features that the model lacks are null."""
    routes, messages = read_routes(inputs, "to_owners"), list(inputs["weights"])
    order = np.empty(sum(map(len, routes.values())), np.int64)
    order[np.concatenate([routes[message.part] for message in messages])] = np.arange(len(order))
    return pa.concat_arrays([message.payload["names"] for message in messages]).take(order)


def _weights_of(
    inputs: Inputs, settings: dict[str, Any]
) -> tuple[contributions.Weights, Array | None]:
    """An ensemble's are the means. Of many labels, also the one that weighs each feature most."""
    models = models_in(settings)
    if "labels" in settings or settings.get("ensemble"):
        _, lists = look_up.block_and_lists(inputs)
        listed = np.flatnonzero(lists.counts)
        listed = listed[np.argsort(lists.firsts[listed])]  # in the order that they are stored in
        firsts, linear = starts_of(lists.counts[listed])[:-1], np.zeros(len(lists.counts))
        if "labels" not in settings:
            linear[listed] = np.add.reduceat(lists.weights, firsts) / models
            return contributions.Weights(linear), None
        highest = np.repeat(np.maximum.reduceat(lists.weights, firsts), lists.counts[listed])
        lowest = np.repeat(np.minimum.reduceat(lists.weights, firsts), lists.counts[listed])
        extremes = np.flatnonzero(lists.weights == np.where(highest >= -lowest, highest, lowest))
        chosen, labels = extremes[np.searchsorted(extremes, firsts)], np.zeros_like(lists.counts)
        linear[listed], labels[listed] = lists.weights[chosen], lists.modelids[chosen]
        return contributions.Weights(linear, lists, models), labels
    routes, messages = read_routes(inputs, "to_owners"), list(inputs["weights"])
    linear = weight_table(paired(routes, messages, "weights"))[:, 0].copy()
    if "factors" not in settings:
        return contributions.Weights(linear), None
    rows, factors = look_up.factor_table(routes, messages, settings["factors"]["rank"])
    return contributions.Weights(linear, factor_rows=rows, factors=factors), None
