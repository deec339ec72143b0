"""Packing training rows whose ids or groups will be needed later."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.checksums import checksummed
from hivemix_core.features.cells import Cells
from hivemix_core.features.keys import keys_of
from hivemix_core.layouts import kept_column
from hivemix_core.learners.holdout import FEW_GROUPS
from hivemix_core.records import Inputs, Record
from hivemix_core.stages.pack import pack


@checksummed
def pack_identified(
    shard: int, inputs: Inputs, *, id: str | None, group: str | None, **packing: Any
) -> Iterator[Record]:
    """The report's `groups` are their keys and sizes, for as many as shows that there are few."""
    numbers, identities, groups = [], [], []

    def batches() -> Iterator[Record]:
        for record in inputs["rows"]:
            table, rows = record.payload["table"], record.payload["ids"]
            if id:
                numbers.append(rows)
                identities.append(pa.table({id: kept_column(table, packing["layout"], id, rows)}))
            if group:
                values = pa.table({group: kept_column(table, packing["layout"], group, rows)})
                cells = Cells(values, group)
                groups.append(keys_of(cells.spelled("", cells.numbers())).astype(np.uint32))
            yield record

    for record in pack(shard, {"rows": batches()}, **packing):
        if record.kind == "report" and group:
            sizes = np.array(np.unique(np.concatenate(groups), return_counts=True))
            record = record._replace(
                payload=record.payload | {"groups": sizes[:, : FEW_GROUPS + 1]}
            )
        yield record
    if id:
        table = pa.concat_tables(identities).combine_chunks()
        yield Record(shard, "identities", 0, {"table": table, "rows": np.concatenate(numbers)})
    if group:
        yield Record(shard, "group_ids", 0, {"ids": np.concatenate(groups)})
