"""A table with an id for each row: one model's predictions, or the labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import BadValueError, HivemixError, quoted
from hivemix_core.features.cells import WORD, Cells
from hivemix_core.formats.files import is_paths, listed_paths
from hivemix_core.formats.output import unguarded
from hivemix_core.formats.source import Needs, Source, folded, listed
from hivemix_core.formats.staging import StagedRows
from hivemix_core.jit import Array
from hivemix_core.store import Store

_NO_LIMIT = 1 << 62  # bytes; stacking holds everything in memory


class Sheet:
    """If `id_name` is only guessed and no column has it, the first column is the id."""

    def __init__(self, source: Source, name: str, id_name: str, guessed: bool = True) -> None:
        self.name = ", ".join(listed_paths(source.data)) if is_paths(source.data) else name
        needs = Needs([id_name], others=True, labelled=True)
        try:
            self._rows = StagedRows(source, needs, Store(_NO_LIMIT))
        except HivemixError:
            if not guessed:
                raise
            self._rows = StagedRows(source, replace(needs, required=[]), Store(_NO_LIMIT))
        self.table = pa.concat_tables(self._rows.tables())
        found = unguarded(pa.array(self.table.column_names, pa.string())).to_pylist()
        self.table = self.table.rename_columns(found)
        if self._rows.layout != "table" or len(found) < 2:
            raise HivemixError(
                f"{self.name} must be a table with an id column and a column for each label. It "
                f"has only {listed(found)}. If that is a title, name the id column with --id."
            )
        self.id_name = id_name if id_name in found else found[0]
        self.columns = [column for column in found if column != self.id_name]
        self._spellings = {folded(column): column for column in self.columns}
        self._spellings |= {column: column for column in self.columns}

    def find(self, name: str) -> str | None:
        """The column's name as this table spells it."""
        return self._spellings.get(name) or self._spellings.get(folded(name))

    def require(self, names: Sequence[str], what: str, advice: str = "") -> list[str]:
        found = [self.find(name) for name in names]
        missing = [name for name, column in zip(names, found, strict=True) if column is None]
        if missing:
            raise HivemixError(
                f"{self.name} has no column for the {what} {listed(missing)}. Beside its id "
                f"{self.id_name!r} it has {listed(self.columns)}. {advice}".strip()
            )
        if len(set(found)) < len(found):
            raise HivemixError(f"in {self.name}, one column would serve two of {listed(names)}.")
        return [column for column in found if column]

    @contextmanager
    def cells(self, column: str) -> Iterator[Cells]:
        """Errors in them name the file and the line."""
        try:
            yield Cells(self.table, column)
        except BadValueError as error:
            raise HivemixError(error.at(self.place(error.row))) from None

    def place(self, row: int) -> str:
        place = self._rows.place(row)
        return place.replace("the data", self.name, 1) if place.startswith("the data,") else place

    def keys(self, column: str) -> pa.Array:
        """Values spelled one way, so that 42 and 42.0 match."""
        with self.cells(column) as cells:
            keys = unguarded(cells.spelled())
            cells.refuse(pc.equal(keys, "").to_numpy(zero_copy_only=False), "is missing.")
        return keys

    def ids(self) -> pa.Array:
        ids = self.keys(self.id_name)
        firsts = pc.index_in(ids, ids).to_numpy()
        with self.cells(self.id_name) as cells:
            advice = "Each row needs its own. If this is not the id column, name that with --id."
            cells.refuse(firsts != np.arange(len(ids)), f"is an earlier row's id too. {advice}")
        return ids

    def rows_of(self, ids: pa.Array, origin: str) -> Array:
        """Where each of the ids is here. Neither side may have one that the other lacks."""
        if self.keys(self.id_name).equals(ids):  # as most tools write them
            return np.arange(len(ids))
        own = self.ids()
        rows = pc.index_in(ids, own)
        if rows.null_count:
            raise _missing(ids.filter(rows.is_null()), self.name, origin)
        if len(own) > len(ids):
            raise _missing(own.filter(pc.invert(pc.is_in(own, ids))), origin, self.name)
        return rows.to_numpy()

    def holds_words(self, column: str) -> bool:
        """And no number."""
        values, kinds = Cells(self.table, column).numbers()
        return bool((kinds == WORD).any() and np.isnan(values).all())

    def numbers(self, column: str, are_chances: bool = False) -> Array:
        with self.cells(column) as cells:
            values = cells.quantities()
            cells.refuse(np.isnan(values), "is missing. Every cell needs a number.")
            if are_chances:
                advice = "If the labels are quantities, give --task regression."
                cells.refuse((values < 0) | (values > 1), f"is not a probability. {advice}")
        return values


def _missing(ids: pa.Array, place: str, origin: str) -> HivemixError:
    shown = ", ".join(map(quoted, ids[:5].to_pylist()))
    more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
    return HivemixError(f"{place} has no row for the id {shown}{more}, which {origin} has.")
