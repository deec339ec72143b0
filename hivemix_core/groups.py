"""`evaluate --by`: a column's values as groups of rows, and the sums for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.cells import Cells
from hivemix_core.features.executor import FLAGS
from hivemix_core.features.growing import Growing, GrowingNames
from hivemix_core.features.keys import KeyIndex, keys_of, split_by_owner
from hivemix_core.features.terms import TEXT
from hivemix_core.jit import Array
from hivemix_core.layouts import LINE
from hivemix_core.records import Payload

MOST_GROUPS = 1_000_000


def check_groups(count: int, column: str, most: int) -> None:
    if count > most:
        raise HivemixError(
            f"--by takes a column of at most {most:,} distinct values, and {column!r} has more."
        )


class Grouper:
    """Numbers a shard's rows by their value. `reading` is the recipe's, or `tag` for VW text."""

    def __init__(self, column: str, reading: str | None, most: int) -> None:
        self._column, self._reading, self._most = column, reading, most
        self._index, self._values, self._ids = KeyIndex(), GrowingNames(), Growing(np.uint32)

    def add(self, table: pa.Table) -> None:
        values = self._spelled(table)
        ids, fresh = self._index.add(keys_of(values))
        check_groups(self._index.size, self._column, self._most)
        self._ids.extend(ids)
        if len(fresh):
            self._values.extend(values, fresh)

    def payload(self) -> Payload:
        return {"ids": self._ids.array(), "values": self._values.array()}

    def _spelled(self, table: pa.Table) -> pa.Array:
        if self._reading == "tag":
            from hivemix_core.features.sparse_text import vw_tags

            table = pa.table({self._column: vw_tags(table[LINE])})
        cells = Cells(table, self._column)
        kind = cells.array.type
        if pa.types.is_nested(kind):
            raise HivemixError(f"--by needs one value in a row, and {cells.name!r} holds {kind}.")
        if self._reading == "flag":
            words = cells.spelled().dictionary_encode()
            flags = [FLAGS.get(word.lower(), word) for word in words.dictionary.to_pylist()]
            return pa.array(flags, TEXT).take(words.indices)
        fractions = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        of_numbers = self._reading in ("code", "whole", "decimal") or fractions
        return cells.spelled("", cells.numbers() if of_numbers else None)


def group_sums(
    groups: Payload, row_sums: Iterable[tuple[str, Array]], parts: int
) -> Iterator[pa.Table]:
    """A shard's groups with their sums, in parts. A value is in the same part for every shard."""
    ids, values = groups["ids"], groups["values"]
    sums = {name: np.bincount(ids, each) for name, each in row_sums}
    table = pa.table({"value": values, "rows": np.bincount(ids), **sums})
    return (table.take(places) for places in split_by_owner(keys_of(values), parts))


def merged(tables: Sequence[pa.Table]) -> pa.Table:
    """A row for each value."""
    table = pa.concat_tables(tables)
    values = Cells(table, "value").text().dictionary_encode()
    ids = values.indices.to_numpy()
    sums = {name: np.bincount(ids, table[name].to_numpy()) for name in table.column_names[1:]}
    return pa.table({"value": values.dictionary} | {n: s.astype(float) for n, s in sums.items()})


def group_results(
    table: pa.Table, figures: Callable[[Any], dict[str, Any]]
) -> list[dict[str, Any]]:
    """Numbers come first, by size; then words; and last the rows with no value."""
    cells = Cells(table, "value")
    ranked = table.append_column("number", pa.array(cells.numbers().values, from_pandas=True))
    ranked = ranked.sort_by([("number", "ascending"), ("value", "ascending")])
    results = (
        {"value": sums["value"] or None, "rows": int(sums["rows"]), **figures(sums)}
        for batch in ranked.to_batches(1 << 14)
        for sums in batch.to_pylist()
    )
    return sorted(results, key=lambda result: result["value"] is None)
