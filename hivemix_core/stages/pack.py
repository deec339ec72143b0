"""Packing: the one time that a shard's rows are parsed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hivemix_core.features.block import BlockBuilder
from hivemix_core.features.examples import ExampleReader, naming_rows
from hivemix_core.features.keys import split_by_owner
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Outcomes, Target
from hivemix_core.jit import Array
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
    batches, row_ids = [], []
    for record in inputs["rows"]:
        with naming_rows(record.payload["ids"]):
            pieces, batch = reader.read(record.payload["table"])
        builder.add(pieces)
        row_ids.append(record.payload["ids"])
        batches.append(batch)

    block, keys = builder.block(), builder.keys()
    names = builder.names() if sgd else None
    del builder  # and with it the hash table
    yield Record(shard, "block", 0, block._asdict())
    routes = dict(enumerate(split_by_owner(keys, owners)))
    yield routes_record(shard, "to_owners", routes)
    for owner, places in routes.items():
        named = {} if names is None else {"names": names.take(places)}
        yield Record(owner, "keys", shard, {"keys": keys[places], **named})

    facts: dict[str, Any] = {"rows": len(block.starts) - 1, "terms": len(block.ids)}
    if reader.outcomes:
        outcomes = Outcomes(*map(np.concatenate, zip(*batches, strict=True)))
        facts |= _totals(outcomes) | {"negative_labels": sorted(reader.outcomes.negative_labels)}
        yield Record(shard, "outcomes", 0, outcomes._asdict())
        if sgd:
            yield Record(shard, "row_ids", 0, {"ids": np.concatenate(row_ids)})
            start = np.zeros(len(keys), np.float32)
            start[0] = bias
            facts["loss"] = yield from learn_and_send(shard, block, outcomes, routes, start, **sgd)
    yield report(shard, **facts)


def _totals(outcomes: Outcomes) -> dict[str, float]:
    def events(masses: Array) -> float:
        return float(outcomes.events(masses).sum() if counted else np.count_nonzero(masses))

    counted = len(outcomes.impressions) > 0
    return {
        "positives": float(outcomes.positives.sum()),
        "negatives": float(outcomes.negatives.sum()),
        "positive_events": events(outcomes.positives),
        "negative_events": events(outcomes.negatives),
    }
