"""Packing: the one time that a shard's rows are parsed."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hivemix_core.checksums import checksummed
from hivemix_core.features.amounts import AmountReader
from hivemix_core.features.block import Block, BlockBuilder
from hivemix_core.features.examples import ExampleReader, naming_rows
from hivemix_core.features.growing import Growing, GrowingNames
from hivemix_core.features.keys import split_by_owner
from hivemix_core.features.labels import LabelReader
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Outcomes, Target
from hivemix_core.jit import NO_FLOATS, Array
from hivemix_core.learners import passes
from hivemix_core.learners.holdout import sampled
from hivemix_core.learners.sgd import sgd_epoch
from hivemix_core.records import Inputs, Record, report
from hivemix_core.stages.mixing import send_update
from hivemix_core.stages.routes import routes_record


@checksummed
def pack(
    shard: int,
    inputs: Inputs,
    *,
    layout: str,
    recipe: dict[str, Any],
    target: dict[str, Any] | None,
    rows: int,
    owners: int,
    sgd: dict[str, Any] | None = None,
    bias: float = 0.0,
    last_pass: bool = False,
    training: bool = False,
    counted: bool = False,
    sample: list[Any] | None = None,
) -> Iterator[Record]:
    """Pack the shard and tell the owners its features. With `sgd`, also run the first epoch.

    If that is the `last_pass`, the packed rows are not kept. For `training` the owners get the
    features' names too, and if `counted`, their numbers of events. `sample` is the share of the
    negatives to keep, and a seed.
    """
    wanted = None if target is None else Target(**target)
    reader = ExampleReader(layout, Recipe.from_plain(recipe), wanted)
    builder = BlockBuilder(rows, keep_names=training)
    may_hold_out = training and not last_pass
    # Ids only seed random choices here, so they may wrap around.
    row_ids = Growing(np.uint32, rows) if may_hold_out else None
    sizes: list[int] = []
    outcomes = read_shard(_measured(inputs["rows"], sizes), reader, builder, rows, row_ids, sample)
    block, keys = builder.block(), builder.index.keys()
    names = builder.names and builder.names.array()
    # Fresh memory is slow to touch, so each large array goes as soon as the next can reuse it.
    del builder

    facts = shard_facts(block, outcomes, reader) | {"rows": sum(sizes)}
    facts["packed_rows"] = len(block.starts) - 1
    if sgd:
        start = np.zeros(len(keys), np.float32)
        start[0] = bias
        update, facts["loss"] = sgd_epoch(shard, block, outcomes, start, **sgd)
    if not last_pass:
        yield Record(shard, "block", 0, block._asdict())
        yield Record(shard, "outcomes", 0, outcomes._asdict())
    if isinstance(reader.outcomes, LabelReader):
        yield Record(shard, "found_labels", 0, reader.outcomes.payload())
        facts["labels"] = reader.outcomes.label_totals(outcomes.positives)
    if isinstance(reader.outcomes, AmountReader) and not reader.outcomes.target.scaling:
        yield Record(shard, "amounts", 0, reader.outcomes.payload())
    if row_ids:
        yield Record(shard, "row_ids", 0, {"ids": row_ids.array()})
    counts = _events_by_feature(block, outcomes, len(keys)) if counted else None
    del block, outcomes

    routes = dict(enumerate(split_by_owner(keys, owners)))
    yield routes_record(shard, "to_owners", routes)
    for owner, places in routes.items():
        message = {"keys": keys.take(places)}
        if names is not None:
            message["names"] = GrowingNames().extend(names, places).array()
        if counts is not None:
            message["counts"] = counts.take(places)
        yield Record(owner, "keys", shard, message)
    if sgd:
        yield from send_update(shard, update, routes)
    yield report(shard, **facts)


def read_shard(
    batches: Iterable[Record],
    reader: ExampleReader,
    builder: BlockBuilder,
    rows: int,
    row_ids: Growing | None,
    sample: list[Any] | None = None,
) -> Outcomes:
    """Give every batch to the builder. The outcomes are empty if the reader has no target."""
    columns = [Growing(np.float32, rows) for _ in Outcomes._fields]
    for record in batches:
        with naming_rows(ids := record.payload["ids"]):
            pieces, outcomes = reader.stream(record.payload["table"])
            if sample and outcomes:
                kept, outcomes = sampled(outcomes, ids, *sample)
                pieces, ids = map(operator.methodcaller("rows", kept), pieces), ids[kept]
            builder.add(pieces)
        if row_ids:
            row_ids.extend(ids)
        for column, part in zip(columns, outcomes or (), strict=False):
            column.extend(part)
    return Outcomes(*(column.array() for column in columns))


def shard_facts(block: Block, outcomes: Outcomes, reader: ExampleReader) -> dict[str, Any]:
    facts: dict[str, Any] = {"rows": len(block.starts) - 1, "terms": len(block.ids)}
    if reader.outcomes:
        facts |= reader.outcomes.totals(outcomes)
        facts["negative_labels"] = sorted(reader.outcomes.negative_labels)
    return facts


def _measured(batches: Iterable[Record], sizes: list[int]) -> Iterator[Record]:
    for record in batches:
        sizes.append(len(record.payload["ids"]))
        yield record


def _events_by_feature(block: Block, outcomes: Outcomes, features: int) -> Array:
    table = passes.new_table(features, 1)
    weights, _ = outcomes.weights_and_rates()
    events = outcomes.events(weights)
    passes.scatter(block._replace(values=NO_FLOATS), table, events)
    return table[:, 1].astype(np.float32)
