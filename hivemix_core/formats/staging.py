"""Reading a source into batches that can be revisited in any order."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError, NoRowsError
from hivemix_core.features.cells import Cells
from hivemix_core.features.terms import TEXT, buffers, from_buffers
from hivemix_core.formats.files import find_files, is_paths, open_file
from hivemix_core.formats.source import Mapper, Needs, Reader, Source
from hivemix_core.jit import Array
from hivemix_core.layouts import LINE, TEXT_LAYOUTS, Layout
from hivemix_core.records import Payload
from hivemix_core.store import Store

_BATCHES_IN_A_FILE = 16  # a process can map only so many files
_Part = tuple[int, pa.Table]  # a batch's number, and some of its rows


@dataclass(eq=False)
class _Origin:
    reader: Reader
    constants: dict[str, str]  # from partition folders
    types: dict[str, pa.DataType]  # of all its columns

    def form(self, name: str) -> object:
        """Columns of the same form come as the same type."""
        return self.types[name], name in self.constants or type(self.reader)


class StagedRows:
    """All the rows that pass the source's filter, with one set of columns and types.

    `size` is about how many bytes their cells take.
    """

    layout: Layout

    def __init__(
        self,
        source: Source,
        needs: Needs,
        store: Store,
        mapper: Mapper = map,
        on_rows: Callable[[int], None] = lambda count: None,
    ) -> None:
        self._store, self._mapper, self._on_rows = store, mapper, on_rows
        self.columns: list[str] = []
        self.size = 0
        self._batches: list[Payload] = []  # in their readers' compact form
        self._origins: list[tuple[_Origin, int]] = []  # of each batch's first row
        self._passed: list[Array] = []  # with a filter, the rows of each batch that it kept
        if source.where is None:
            self._read(source, needs)
        else:
            self._read_where(source, needs, source.where)
        self.starts = np.cumsum([0, *self._lengths()]).tolist()
        if not self.starts[-1]:
            raise NoRowsError(f"no row matches --where {source.where!r}.")

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Batch by batch, with the types that the files have."""
        columns = self.columns if columns is None else columns
        return (
            self._as_filed((i, batch["table"]), columns) for i, batch in enumerate(self._batches)
        )

    def slices(self, start: int, stop: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The part of `tables` that holds these rows."""
        return (self._as_filed(part, columns) for part in self._parts(start, stop))

    def split(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """A range of rows, cut where one batch ends and the next begins."""
        inside = slice(
            bisect.bisect_right(self.starts, start), bisect.bisect_left(self.starts, stop)
        )
        return itertools.pairwise(sorted({start, *self.starts[inside], stop}))

    def runs(self, runs: Iterable[tuple[int, int]]) -> pa.Table:
        """The rows from each start to its stop."""
        return self._table([part for run in runs for part in self._parts(*run)], self.columns)

    def take(self, rows: Array) -> pa.Table:
        """`rows` are in rising order."""
        groups = enumerate(np.split(rows, np.searchsorted(rows, self.starts[1:-1])))
        parts = [
            (i, self._batches[i]["table"].take(at - self.starts[i])) for i, at in groups if len(at)
        ]
        return self._table(parts, self.columns)

    def place(self, row: int) -> str:
        i = bisect.bisect_right(self.starts, row) - 1
        row -= self.starts[i]
        if self._passed:
            row = int(np.flatnonzero(np.unpackbits(self._passed[i]))[row])
        origin, first = self._origins[i]
        return origin.reader.place(first + row)

    def _lengths(self) -> list[int]:
        return [len(batch["table"]) for batch in self._batches]

    def _parts(self, start: int, stop: int) -> Iterator[_Part]:
        for first, end in self.split(start, stop):
            i = bisect.bisect_right(self.starts, first) - 1
            yield i, self._batches[i]["table"].slice(first - self.starts[i], end - first)

    def _as_filed(self, part: _Part, columns: Sequence[str]) -> pa.Table:
        schema = pa.schema({name: self._types[name] for name in columns})
        table = self._table([part], columns)
        return table if table.schema == schema else table.cast(schema)

    def _table(self, parts: list[_Part], columns: Sequence[str]) -> pa.Table:
        """A file's rows are split all together."""
        tables = [
            self._cells(origin, pa.concat_tables(part for _, part in some), columns)
            for origin, some in itertools.groupby(parts, lambda part: self._origins[part[0]][0])
        ]
        return pa.concat_tables(tables)

    def _cells(self, origin: _Origin, compact: pa.Table, columns: Sequence[str]) -> pa.Table:
        own = [name for name in columns if name not in origin.constants]
        cells: dict[str, Any] = dict(zip(own, origin.reader.cells(compact, own), strict=True))
        for name in columns:
            if name in origin.constants:
                cells[name] = pa.repeat(origin.constants[name], len(compact))
            if name in self._mixed:
                cells[name] = Cells(pa.table({name: cells[name]}), name).text()
        return pa.table([cells[name] for name in columns], list(columns))

    def _read_where(self, source: Source, needs: Needs, where: str) -> None:
        from hivemix_core.formats.where import RowFilter

        row_filter = RowFilter(where)
        self._read(source, needs.also(row_filter.columns))
        if self.layout != "table":
            raise HivemixError("--where needs a table with named columns.")
        before = sum(self._lengths())
        for i, mask in enumerate(row_filter.masks(self.tables, self.columns)):
            kept = self._batches[i]["table"].filter(mask)
            self._batches[i] = self._store.keep([{"table": kept}])[0]
            self._passed.append(np.packbits(mask))
        self.size = self.size * sum(self._lengths()) // before

    def _read(self, source: Source, needs: Needs) -> None:
        files = find_files(source.data) if is_paths(source.data) else []
        if not files:
            from hivemix_core.formats.memory import MemoryReader

            self._add(MemoryReader(source, needs), {}, needs)
        elif source.extra_columns:
            raise HivemixError("for a file, give labels and weights as names of its columns.")
        for file in files:
            if self._batches and self.layout == "table":  # later files must match the first
                needs = replace(needs, required=self.columns, optional=[], others=False)
            if reader := open_file(file, source, needs):
                self._add(reader, file.partition, needs)
        if not self._batches:
            names = ", ".join(str(file.path) for file in files[:3])
            raise NoRowsError(f"there are no rows in {names or 'the data'}.")
        # A column that is typed in one file and text in another is read as text in all.
        first, *others = dict.fromkeys(origin for origin, _ in self._origins)
        self._mixed = {
            name for name in self.columns if any(o.form(name) != first.form(name) for o in others)
        }
        self._types = first.types | dict.fromkeys(self._mixed, TEXT)

    def _add(self, reader: Reader, partition: dict[str, str], needs: Needs) -> None:
        if self._batches and reader.layout != self.layout:
            first = self._origins[0][0].reader.name
            raise HivemixError(f"{reader.name} and {first} are of different formats.")
        self.layout = reader.layout
        wanted = Needs([], [*needs.required, *needs.optional], needs.others)
        chosen = wanted.choose(list(partition), reader.name) if reader.layout == "table" else {}
        constants = {name: list(partition.values())[place] for name, place in chosen.items()}
        row, origin = 0, None
        before = unstored = len(self._batches)
        for table in filter(len, reader.compact_batches(self._mapper)):
            origin = origin or _origin(reader, table, constants)
            self._batches.append({"table": table})
            self._origins.append((origin, row))
            row += len(table)
            self._on_rows(len(table))
            if reader.allocates and len(self._batches) - unstored == _BATCHES_IN_A_FILE:
                self._store_from(unstored)
                unstored = len(self._batches)
        if reader.allocates:
            self._store_from(unstored)
        if origin:
            self.columns = self.columns or list(origin.types)
            self.size += reader.size([batch["table"] for batch in self._batches[before:]])

    def _store_from(self, first: int) -> None:
        batches = self._batches[first:]
        if self.layout not in TEXT_LAYOUTS:
            self._batches[first:] = self._store.keep(batches)
            return
        # The text is in a mapped file already. Only the places of its lines take memory.
        lines = [buffers(Cells(batch["table"], LINE).array) for batch in batches]
        self._batches[first:] = self._store.keep([{"ends": ends} for ends, _ in lines], share=0.25)
        for batch, (_, text) in zip(self._batches[first:], lines, strict=True):
            batch["table"] = pa.table([from_buffers(batch["ends"], text)], [LINE])


def _origin(reader: Reader, compact: pa.Table, partition: dict[str, str]) -> _Origin:
    """A file's own column hides a folder's of the same name."""
    schema = reader.schema(compact)
    types = dict(zip(schema.names, schema.types, strict=True))
    constants = {name: value for name, value in partition.items() if name not in types}
    return _Origin(reader, constants, types | dict.fromkeys(constants, pa.string()))
