"""Rows as the two tables that the relational plan's queries read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.checksums import checksum_of
from hivemix_core.features.block import BlockBuilder
from hivemix_core.features.examples import ExampleReader
from hivemix_core.features.growing import Growing
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.row_text import feature_lists, with_stand_ins
from hivemix_core.features.targets import Target
from hivemix_core.records import Inputs, Record, report
from hivemix_core.stages.pack import read_shard, shard_facts

_TERMS_AT_ONCE = 1 << 19


def examples(
    shard: int,
    inputs: Inputs,
    *,
    layout: str,
    recipe: dict[str, Any],
    target: dict[str, Any],
    rows: int,
    routes: list[int],
    list_features: bool,
) -> Iterator[Record]:
    """Emit what `examples.hql` makes from a table of feature arrays, but from any layout."""
    reader = ExampleReader(layout, Recipe.from_plain(recipe), Target(**target))
    builder, row_ids = BlockBuilder(rows, keep_names=True), Growing(np.int64, rows)
    outcomes = read_shard(inputs["rows"], reader, builder, rows, row_ids)
    assert builder.names
    block, names = builder.block(), builder.names.array()
    spelled = with_stand_ins(names)

    def record(kind: str, part: int, **columns: Any) -> Record:
        count = len(next(iter(columns.values())))
        places = {"route": routes[shard], "shard": shard}
        keys = {name: np.full(count, value, np.int32) for name, value in places.items()}
        return Record(shard, kind, part, {"table": pa.table(keys | columns)})

    weights, labels = outcomes.weights_and_rates()
    step = max(_TERMS_AT_ONCE * len(labels) // (len(block.ids) + len(labels)), 1)
    for start in range(0, len(labels), step):
        some = slice(start, start + step)
        outcome = {"row_id": row_ids.array()[some], "label": labels[some], "weight": weights[some]}
        features = feature_lists(block, spelled, start, start + step)
        yield record("examples", start, **outcome, features=features)
    for start in range(0, len(names) if list_features else 0, _TERMS_AT_ONCE):
        some = slice(start, start + _TERMS_AT_ONCE)
        yield record("shard_features", start, feature=names[some], spelled=spelled[some])
    checksum = checksum_of([*block, *outcomes, builder.index.keys(), row_ids.array()])
    yield report(
        shard, features=len(names), checksum=checksum, **shard_facts(block, outcomes, reader)
    )
