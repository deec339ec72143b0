"""Scoring data that is in memory with no engine, so that a model indexes its weights only once."""

import functools
import itertools
import operator
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix.arguments import fixes_for
from hivemix.fixing import Fixes, fixes_in
from hivemix_core.errors import BadValueError, HivemixError
from hivemix_core.features.examples import ExampleReader
from hivemix_core.features.executor import stream_terms
from hivemix_core.features.fixed import with_fixed
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.review import review
from hivemix_core.formats import memory
from hivemix_core.formats.source import Needs, Source
from hivemix_core.jit import Array
from hivemix_core.serving.indexed import IndexedWeights
from hivemix_core.serving.matrices import MatrixScorer
from hivemix_core.serving.one_row import RowScorer
from orchestrator.engines.local import machine
from orchestrator.fixing import known_fix

_FEW_ROWS = 160  # up to here, one at a time is quicker than setting up a batch
_BYTES_AT_ONCE, _TERMS_AT_ONCE, _LEAST_ROWS = 4 << 20, 1 << 20, 4096
_LEAST_REVIEWED, _ALWAYS_REVIEWED, _SAMPLE_ROWS = 20, 1000, 1000  # rows
_REMEMBERED = 256  # fixes, and lists of columns
_PLAIN_DTYPES = set(map(np.dtype, "?bhilqBHILQd"))
_PLAIN_TYPES = {*map(pa.from_numpy_dtype, _PLAIN_DTYPES), pa.string(), pa.large_string(), pa.null()}


class InProcess:
    """Its methods give None for what they cannot score, and an engine then scores or refuses it."""

    def __init__(self, relation: pa.Table, settings: dict[str, Any]) -> None:
        self._relation, self._settings = relation, settings
        self._recipe = Recipe.from_plain(settings["recipe"])
        self._names = [column.name for column in self._recipe.columns]
        self._dates = {column.name for column in self._recipe.columns if column.reading == "date"}
        self._cells_of = _getter(self._names)
        self._takes_tables, self._has_reviewed = settings["layout"] == "table", False
        self._weights = IndexedWeights(relation, settings)
        self._rows = RowScorer(self._weights, self._recipe)
        self._matrices = MatrixScorer(self._weights)
        self._known_fix = functools.lru_cache(_REMEMBERED)(self._checked_fix)
        self._places = functools.lru_cache(_REMEMBERED)(self._found_places)

    def margins_of_row(self, row: Any, fix: Fixes) -> Any:
        fixed = self._fixed(fix)
        if type(row) is not dict or not self._takes_tables:
            return self._of_another_row(row, fix)
        try:
            cells = self._cells_of(row | fixed if fixed else row)
        except KeyError:
            places, given = self._places(tuple(map(str, row)), *fixed), list(row.values())
            cells = self._cells_of({name: given[at] for name, at in places.items()} | fixed)
        try:
            return self._rows.of_cells(cells)
        except BadValueError:
            return None

    def margins(self, data: Any, fix: Fixes, threads: int | None) -> Array | None:
        fixed = self._fixed(fix)
        if self._takes_tables == memory.is_matrix(data) or (threads is not None and threads < 1):
            return None
        try:
            if self._takes_tables:
                return self._of_table(data, fixed, threads)
            return self._of_matrix(data, threads)
        except BadValueError:  # an engine knows how to say where
            return None

    def _of_another_row(self, row: Any, fix: Fixes) -> Any:
        if self._takes_tables:
            if not memory.has_cells(row):
                raise HivemixError(
                    "the model was trained on a table, so a row is a dict of its cells, not a "
                    f"{type(row).__name__}. For many rows, use predict."
                )
            return self.margins_of_row(dict(row.items()), fix)
        if isinstance(row, str):
            return self._rows.of_line(row, memory.layout_of_line(row))
        margins = self.margins(memory.batch_of(row), None, 1)
        return None if margins is None else margins[0]

    def _of_matrix(self, given: Any, threads: int | None) -> Array | None:
        if (matrix := self._matrices.prepared(given)) is None:
            return None
        rows = matrix.shape[0]
        step = _TERMS_AT_ONCE * rows // (matrix.size + rows) + 1
        found = _in_parts(functools.partial(self._matrices.margins, matrix), rows, step, threads)
        if found is not None and self._is_first_review(rows):
            sample = matrix[_sample(rows, step // 16 + _LEAST_REVIEWED)]
            self._review(memory.MemoryReader(Source(sample), Needs()).table, "matrix")
        return found

    def _of_table(self, data: Any, fixed: dict[str, str], threads: int | None) -> Array | None:
        if memory.is_pandas(data) and self._is_small(len(data)) and _gives_plain_rows(data):
            places = self._places(tuple(map(str, data.columns.tolist())), *fixed)
            columns = data.to_numpy(object).T.tolist()
            return self._row_by_row({name: columns[at] for name, at in places.items()}, fixed)
        names, columns = memory.named_columns(data)
        places = self._places(tuple(names), *fixed)
        arrays = {name: memory.to_arrow(name, columns[at]) for name, at in places.items()}
        if not (rows := min(map(len, arrays.values()), default=0)):
            return None
        if self._is_small(rows) and all(
            _is_plain(a.type, n in self._dates) for n, a in arrays.items()
        ):
            return self._row_by_row({name: a.to_pylist() for name, a in arrays.items()}, fixed)
        table = pa.table(arrays)

        def margins(start: int, stop: int) -> Array:
            pieces = stream_terms(with_fixed(table[start:stop], fixed), self._recipe)
            return self._weights.margins_of_terms(pieces, stop - start)

        step = max(_BYTES_AT_ONCE * rows // (table.nbytes + 1), _LEAST_ROWS)
        found = _in_parts(margins, rows, step, threads)
        if self._is_first_review(rows) or rows > _ALWAYS_REVIEWED:
            self._review(table.take(_sample(rows)), "table")
        return found

    def _row_by_row(self, columns: dict[str, list[Any]], fixed: dict[str, str]) -> Array | None:
        if not columns:
            return None
        cells = self._cells_of(columns | {n: itertools.repeat(v) for n, v in fixed.items()})
        margins = list(map(self._rows.of_cells, zip(*cells, strict=False)))
        return None if any(each is None for each in margins) else np.array(margins)

    def _is_small(self, rows: int) -> bool:
        return 0 < rows <= (_FEW_ROWS if self._has_reviewed else _LEAST_REVIEWED - 1)

    def _is_first_review(self, rows: int) -> bool:
        return rows >= _LEAST_REVIEWED and not self._has_reviewed

    def _review(self, sample: pa.Table, layout: str) -> None:
        """Warn if the rows are unlike the training's. It takes longer than a small batch does."""
        columns = [column for column in self._recipe.columns if column.name in sample.column_names]
        reader = ExampleReader(layout, replace(self._recipe, columns=columns, crosses=[]), None)
        pieces, _ = reader.read(sample := sample.combine_chunks())
        self._has_reviewed = True
        for doubt in review(sample, reader, pieces, None, self._settings.get("profile"))["doubts"]:
            warnings.warn(doubt, stacklevel=1)

    def _fixed(self, fix: Fixes) -> dict[str, str]:
        return self._known_fix(tuple(fixes_in(fix).items()) if fix else fix is not False)

    def _checked_fix(self, given: Any) -> dict[str, str]:
        """`given` is pairs of a column and a value; or with none, whether training's still hold."""
        fix = fixes_for(self._settings, given and ({} if given is True else dict(given)))
        return known_fix(self._relation, self._settings, fix)

    def _found_places(self, names: tuple[str, ...], *fixed: str) -> dict[str, int]:
        return Needs([name for name in self._names if name not in fixed]).choose(names, "the data")


def _getter(names: list[str]) -> Callable[[dict[str, Any]], Sequence[Any]]:
    return operator.itemgetter(*names) if names[1:] else lambda row: [row[n] for n in names]


def _in_parts(
    margins: Callable[[int, int], Array | None], rows: int, step: int, threads: int | None
) -> Array | None:
    if rows <= step:
        return margins(0, rows)
    starts = range(0, rows, step)
    with ThreadPoolExecutor(threads or machine.cores(), "hivemix") as pool:
        parts = list(pool.map(margins, starts, [*starts[1:], rows]))
    found = [part for part in parts if part is not None]
    return np.concatenate(found) if len(found) == len(parts) else None


def _sample(rows: int, most: int = _SAMPLE_ROWS) -> Array:
    size = min(rows, most, _SAMPLE_ROWS)
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def _gives_plain_rows(frame: Any) -> bool:
    """Whether pandas hands over its rows as they are, and sooner than its columns."""
    others = set(frame.dtypes.tolist()) - _PLAIN_DTYPES
    return not others or (len(frame) < _LEAST_REVIEWED and all(t.type is str for t in others))


def _is_plain(kind: pa.DataType, as_date: bool) -> bool:
    """Whether its cells, as Python objects, read as they do in the column. A float32 does not."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_dictionary(kind):
        kind = kind.value_type
    if pa.types.is_timestamp(kind):  # as a category, it is spelled with the digits of its unit
        return as_date and kind.unit != "ns"
    return kind in _PLAIN_TYPES or pa.types.is_date32(kind)
