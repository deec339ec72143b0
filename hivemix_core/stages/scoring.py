"""Scoring packed shards. Weights come from owners, so no task needs the whole model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core import groups, label_scores, members, metrics
from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.features.cells import Cells
from hivemix_core.features.keys import KeyIndex, keys_of, split_by_owner
from hivemix_core.features.terms import TEXT
from hivemix_core.jit import Array
from hivemix_core.layouts import kept_column
from hivemix_core.learners.passes import margins
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.routes import paired, read_routes, weight_table

Answer = Callable[[Array], Payload]  # from the ids of an owner's features


def load(
    part: int, inputs: Inputs, *, owners: int, labels: list[str] | None = None
) -> Iterator[Record]:
    """Send a part of a model's relation to its owners. `labels` become an ensemble's modelids."""
    table = pa.concat_tables(record.payload["table"] for record in inputs["model"])
    keys = keys_of(Cells(table, "feature").text())
    columns = {"keys": keys, "weights": table["weight"].to_numpy()}
    if "modelid" in table.column_names:
        columns["modelids"] = table["modelid"].to_numpy()
    elif labels:
        found = pc.index_in(Cells(table, "label").text(), pa.array(labels, TEXT))
        if found.null_count:
            raise HivemixError("the model has weights for a label that its settings do not list.")
        columns["modelids"] = found.to_numpy()
    for owner, places in enumerate(split_by_owner(keys, owners)):
        yield Record(owner, "owned", part, {name: each[places] for name, each in columns.items()})


def look_up(owner: int, inputs: Inputs, *, models: int = 0) -> Iterator[Record]:
    """Answer each shard's keys with their weights. A feature that the model lacks has weight 0.

    For an ensemble of so many `models`, each key is answered with a list.
    """
    parts = [record.payload for record in inputs.get("owned", ())]
    size = sum(len(part["keys"]) for part in parts)
    index = KeyIndex(expected=0 if models else size)
    answer = _owned_lists(parts, index, models) if models else _owned_weights(parts, index, size)
    for request in inputs["keys"]:
        yield Record(request.part, "weights", owner, answer(index.find(request.payload["keys"])))
    yield report(owner, weights=size)


def _owned_weights(parts: list[Payload], index: KeyIndex, size: int) -> Answer:
    weights = np.zeros(size + 1)
    for part in parts:
        weights[index.add(part["keys"])[0]] = part["weights"]
    return lambda ids: {"weights": weights.take(ids)[None]}


def _owned_lists(parts: list[Payload], index: KeyIndex, models: int) -> Answer:
    keys, *columns = (
        np.concatenate([part[name] for part in parts]) for name in ("keys", "modelids", "weights")
    )
    ids, _ = index.add(keys)
    return members.lists_of(ids, columns[0], columns[1], index.size + 1, models).answer


def score(
    shard: int, inputs: Inputs, *, rankers: int, ensemble: dict[str, Any] | None = None
) -> Iterator[Record]:
    """Emit the margins; or, to evaluate, the loss and a tally of the predictions for `rankers`."""
    scores = _margins(inputs, ensemble)
    if not rankers:
        yield Record(shard, "margins", 0, {"margins": scores})
        yield report(shard, rows=len(scores))
        return
    outcomes = only(inputs, "outcomes")
    masses = outcomes["positives"], outcomes["negatives"]
    tallied = metrics.tally(metrics.probabilities(scores), *masses)
    destinations = metrics.bands_of(tallied[0]) % rankers
    for ranker in range(rankers):
        parts = (column[destinations == ranker] for column in tallied)
        yield Record(ranker, "tallies", shard, dict(zip(_TALLY, parts, strict=True)))
    sums = {name: float(each.sum(dtype=float)) for name, each in metrics.row_sums(scores, *masses)}
    if "groups" in inputs:
        each_row = metrics.row_sums(scores, *masses)
        for ranker, table in enumerate(
            groups.group_sums(only(inputs, "groups"), each_row, rankers)
        ):
            yield Record(ranker, "group_sums", shard, {"table": table})
    yield report(shard, rows=len(scores), sums=sums)


def _margins(inputs: Inputs, ensemble: dict[str, Any] | None) -> Array:
    if ensemble:
        return members.mixed_margins(*block_and_lists(inputs), ensemble["models"], ensemble["mix"])
    weights = paired(read_routes(inputs, "to_owners"), inputs["weights"], "weights")
    return margins(Block(**only(inputs, "block")), weight_table(weights))


def block_and_lists(inputs: Inputs) -> tuple[Block, members.Lists]:
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    messages = list(inputs["weights"])
    places = [route for route, _ in paired(routes, messages, "counts")]
    answers = {message.part: message.payload for message in messages}
    return block, members.lists_from(places, [answers[owner] for owner in routes])


def attach(shard: int, inputs: Inputs, *, layout: str, keep: list[str]) -> Iterator[Record]:
    """Put the predictions beside the rows that they are for."""
    scored, done = only(inputs, "margins"), 0
    for record in inputs["rows"]:
        rows, ids = record.payload["table"], record.payload["ids"]
        table = with_predictions(rows, ids, layout, keep, scored, done)
        yield Record(shard, "predictions", record.part, {"table": table})
        done += len(ids)
    yield report(shard, rows=done)


def with_predictions(
    rows: pa.Table, ids: Array, layout: str, keep: Sequence[str], scored: Payload, start: int
) -> pa.Table:
    """`scored` is a record of kind `margins`, in which these rows begin at `start`."""
    columns = {name: kept_column(rows, layout, name, ids) for name in keep}
    if "actual" in scored:
        actual = scored["actual"].slice(start, len(ids))
        return pa.table(columns | dict(zip(actual.column_names, actual.columns, strict=True)))
    scores = scored["margins"][start : start + len(ids)]
    if "names" in scored:
        return pa.table(columns | label_scores.columns_of(scores, scored["task"], scored["names"]))
    return pa.table(columns | {"prediction": metrics.probabilities(scores)})


_TALLY = ("scores", "positives", "negatives")


def rank(ranker: int, inputs: Inputs, *, by: dict[str, Any] | None = None) -> Iterator[Record]:
    """Report each band's totals, and what knowing the order inside the bands adds to the AUC.

    With `by`, as `pack_to_score` takes it, also report the sums of this ranker's groups.
    """
    facts = {}
    if by:
        facts["groups"] = groups.merged([part.payload["table"] for part in inputs["group_sums"]])
        groups.check_groups(len(facts["groups"]), by["column"], by["most"])
    parts = [record.payload for record in inputs["tallies"]]
    columns: list[Array] = [np.concatenate([part[name] for part in parts]) for name in _TALLY]
    scores, *masses = metrics.tally(*columns)
    bands, *totals = metrics.tally(metrics.bands_of(scores), *masses)
    gain = metrics.ordered_pairs(*masses) - metrics.ordered_pairs(*totals)
    yield report(ranker, bands=bands, positives=totals[0], negatives=totals[1], gain=gain, **facts)
