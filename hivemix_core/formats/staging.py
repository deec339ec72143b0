"""Reading a source into batches that can be revisited in any order."""

import bisect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError, NoRowsError
from hivemix_core.features.cells import Cells
from hivemix_core.features.terms import buffers, from_buffers
from hivemix_core.formats.files import find_files, is_paths, open_file
from hivemix_core.formats.source import Mapper, Needs, Reader, Source
from hivemix_core.jit import Array
from hivemix_core.layouts import LINE, TEXT_LAYOUTS, Layout
from hivemix_core.records import Payload
from hivemix_core.store import Store

_BATCHES_IN_A_FILE = 16  # a process can map only so many files


class StagedRows:
    """All the rows that pass the source's filter, with one set of columns and types."""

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
        self._batches: list[Payload] = []
        self._origins: list[tuple[Reader, int]] = []  # of each batch's first row
        self._passed: list[Array] = []  # with a filter, the rows of each batch that it kept
        if source.where is None:
            self._read(source, needs)
        else:
            from hivemix_core.formats.where import RowFilter

            row_filter = RowFilter(source.where)
            self._read(source, needs.also(row_filter.columns))
            if self.layout != "table":
                raise HivemixError("--where needs a table with named columns.")
            for i, mask in enumerate(row_filter.masks(self.tables())):
                self._batches[i] = self._kept(self._batches[i]["table"].filter(mask))
                self._passed.append(np.packbits(mask))
        self.starts = np.cumsum([0, *map(len, self.tables())]).tolist()
        if not self.starts[-1]:
            raise NoRowsError(f"no row matches --where {source.where!r}.")

    def tables(self) -> list[pa.Table]:
        return [batch["table"] for batch in self._batches]

    def split(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """A range of rows, cut where one batch ends and the next begins."""
        inside = slice(
            bisect.bisect_right(self.starts, start), bisect.bisect_left(self.starts, stop)
        )
        return itertools.pairwise(sorted({start, *self.starts[inside], stop}))

    def slices(self, start: int, stop: int) -> Iterator[pa.Table]:
        for first, end in self.split(start, stop):
            i = bisect.bisect_right(self.starts, first) - 1
            yield self._batches[i]["table"].slice(first - self.starts[i], end - first)

    def take(self, rows: Array) -> pa.Table:
        """`rows` are in rising order."""
        groups = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        found = zip(self.tables(), groups, self.starts, strict=False)
        return pa.concat_tables(table.take(at - start) for table, at, start in found if len(at))

    def place(self, row: int) -> str:
        i = bisect.bisect_right(self.starts, row) - 1
        row -= self.starts[i]
        if self._passed:
            row = int(np.flatnonzero(np.unpackbits(self._passed[i]))[row])
        reader, first = self._origins[i]
        return reader.place(first + row)

    def _kept(self, table: pa.Table) -> Payload:
        return self._store.keep([{"table": table}])[0]

    def _read(self, source: Source, needs: Needs) -> None:
        files = find_files(source.data) if is_paths(source.data) else []
        if not files:
            from hivemix_core.formats.memory import MemoryReader

            self._add(MemoryReader(source, needs), {}, needs)
        elif source.extra_columns:
            raise HivemixError("for a file, give labels and weights as names of its columns.")
        for file in files:
            if self._batches and self.layout == "table":  # later files must match the first
                needs = replace(
                    needs,
                    required=self._batches[0]["table"].column_names,
                    optional=[],
                    others=False,
                )
            if reader := open_file(file, source, needs):
                self._add(reader, file.partition, needs)
        if not self._batches:
            names = ", ".join(str(file.path) for file in files[:3])
            raise NoRowsError(f"there are no rows in {names or 'the data'}.")
        self._agree_on_types()

    def _add(self, reader: Reader, partition: dict[str, str], needs: Needs) -> None:
        if self._batches and reader.layout != self.layout:
            first = self._origins[0][0].name
            raise HivemixError(f"{reader.name} and {first} are of different formats.")
        self.layout = reader.layout
        wanted = Needs([], [*needs.required, *needs.optional], needs.others)
        chosen = wanted.choose(list(partition), reader.name) if reader.layout == "table" else {}
        constants = {name: list(partition.values())[place] for name, place in chosen.items()}
        row, unstored = 0, len(self._batches)
        for table in filter(len, reader.batches(self._mapper)):
            for name, value in constants.items():
                if name not in table.column_names:
                    table = table.append_column(name, pa.repeat(value, len(table)))
            if self._batches:
                table = table.select(self._batches[0]["table"].column_names)
            self._batches.append({"table": table})
            self._origins.append((reader, row))
            row += len(table)
            self._on_rows(len(table))
            if reader.allocates and len(self._batches) - unstored == _BATCHES_IN_A_FILE:
                self._store_from(unstored)
                unstored = len(self._batches)
        if reader.allocates:
            self._store_from(unstored)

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

    def _agree_on_types(self) -> None:
        """A column that is typed in one file and text in another is read as text in all."""
        tables = self.tables()
        for place, name in enumerate(tables[0].column_names):
            if len({table.field(place).type for table in tables}) > 1:
                for i, table in enumerate(self.tables()):
                    text = Cells(table, name).text()
                    self._batches[i] = self._kept(table.set_column(place, name, text))
