"""Packing rows to score them, where some columns are fixed or the results are wanted by group."""

from collections.abc import Iterator
from typing import Any

from hivemix_core.features.fixed import with_fixed
from hivemix_core.groups import Grouper
from hivemix_core.records import Inputs, Record
from hivemix_core.stages.pack import pack


def pack_to_score(
    shard: int, inputs: Inputs, *, fix: dict[str, str], by: dict[str, Any] | None, **packing: Any
) -> Iterator[Record]:
    """`by` holds a `Grouper`'s arguments. It sees the real columns, and the features do not."""
    grouper = Grouper(**by) if by else None

    def batches() -> Iterator[Record]:
        for record in inputs["rows"]:
            table = record.payload["table"]
            if grouper:
                grouper.add(table)
            fixed = with_fixed(table, fix) if fix else table
            yield record._replace(payload=record.payload | {"table": fixed})

    yield from pack(shard, {"rows": batches()}, **packing)
    if grouper:
        yield Record(shard, "groups", 0, grouper.payload())
