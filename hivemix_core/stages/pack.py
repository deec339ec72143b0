"""Packing: the one time that a shard's rows are parsed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hivemix_core.features.block import BlockBuilder
from hivemix_core.features.examples import ExampleReader, naming_rows
from hivemix_core.features.growing import Growing, GrowingNames
from hivemix_core.features.keys import split_by_owner
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Outcomes, Target
from hivemix_core.records import Inputs, Record, report
from hivemix_core.stages.mixing import learn_and_send
from hivemix_core.stages.routes import routes_record


def pack(
    shard: int,
    inputs: Inputs,
    *,
    layout: str,
    recipe: dict[str, Any],
    target: dict[str, Any] | None,
    rows: int,
    owners: int,
    sgd: dict[str, Any] | None,
    bias: float,
) -> Iterator[Record]:
    """Pack the shard and tell the owners its features. With `sgd`, also run the first epoch."""
    wanted = None if target is None else Target(**target)
    reader = ExampleReader(layout, Recipe.from_plain(recipe), wanted)
    builder = BlockBuilder(rows, keep_names=sgd is not None)
    columns = [Growing(np.float32, rows) for _ in Outcomes._fields]
    row_ids = Growing(np.uint32, rows)  # they only seed random choices, so they may wrap around
    for record in inputs["rows"]:
        with naming_rows(record.payload["ids"]):
            pieces, batch = reader.read(record.payload["table"])
        builder.add(pieces)
        if sgd:
            row_ids.extend(record.payload["ids"])
        for column, part in zip(columns, batch or (), strict=False):
            column.extend(part)

    block, keys = builder.block(), builder.index.keys()
    names = builder.names and builder.names.array()
    del builder  # and with it the hash table
    yield Record(shard, "block", 0, block._asdict())
    routes = dict(enumerate(split_by_owner(keys, owners)))
    yield routes_record(shard, "to_owners", routes)
    for owner, places in routes.items():
        named = {} if names is None else {"names": GrowingNames().extend(names, places).array()}
        yield Record(owner, "keys", shard, {"keys": keys.take(places), **named})

    facts: dict[str, Any] = {"rows": len(block.starts) - 1, "terms": len(block.ids)}
    if reader.outcomes:
        outcomes = Outcomes(*(column.array() for column in columns))
        facts |= outcomes.totals() | {"negative_labels": sorted(reader.outcomes.negative_labels)}
        yield Record(shard, "outcomes", 0, outcomes._asdict())
        if sgd:
            yield Record(shard, "row_ids", 0, {"ids": row_ids.array()})
            start = np.zeros(len(keys), np.float32)
            start[0] = bias
            facts["loss"] = yield from learn_and_send(shard, block, outcomes, routes, start, **sgd)
    yield report(shard, **facts)
