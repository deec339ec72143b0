"""`--where`: a SQL condition on a table's rows, evaluated by DuckDB."""

from collections.abc import Callable, Iterator

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlglot
from sqlglot import exp

from hivemix_core.errors import HivemixError
from hivemix_core.features.cells import MISSING, NUMBER, PADDED, WORD, Cells
from hivemix_core.jit import Array


class RowFilter:
    def __init__(self, condition: str) -> None:
        try:
            # Backticks are how Hive's users quote a name.
            dialect = "hive" if "`" in condition else "duckdb"
            (parsed,) = sqlglot.Dialect.get_or_raise(dialect).parse_into(exp.Condition, condition)
        except (sqlglot.errors.SqlglotError, ValueError):
            parsed = None
        if parsed is None:
            raise HivemixError(f'--where {condition!r} is not one SQL condition, like "day < 7".')
        self.text, self.condition = condition, parsed
        self.columns = list(dict.fromkeys(column.name for column in parsed.find_all(exp.Column)))

    def masks(
        self, batches: Callable[[list[str]], Iterator[pa.Table]], columns: list[str]
    ) -> Iterator[Array]:
        """For each batch, which rows pass. Text columns are compared as what they hold.

        `batches` reads those of the `columns` that it is given.
        """
        database = duckdb.connect(config={"enable_external_access": "false"})
        database.execute("SET TimeZone = 'UTC'")
        names = {name: _spelled_as(name, columns) for name in self.columns}
        types = {name: _held_type(batches([column]), column) for name, column in names.items()}

        def typed(node: exp.Expression) -> exp.Expression:
            if not isinstance(node, exp.Column):
                return node
            column = exp.column(f"c{self.columns.index(node.name)}")
            kind = _compared_type(node, types[node.name])
            return (
                exp.TryCast(this=column, to=exp.DataType.build(kind, "duckdb")) if kind else column
            )

        passes = f"coalesce(CAST(({self.condition.transform(typed).sql('duckdb')}) AS BOOL), false)"
        for batch in batches([*dict.fromkeys(names.values())] or columns[:1]):
            cells = {f"c{i}": _with_nulls(batch, name) for i, name in enumerate(names.values())}
            database.register("batch", pa.table(cells or {"c": pa.nulls(len(batch))}))
            try:
                (mask,) = pa.table(database.sql(f"SELECT {passes} FROM batch")).columns
            except duckdb.Error as error:
                reason = str(error).splitlines()[0]
                raise HivemixError(f"cannot apply --where {self.text!r}: {reason}") from error
            if len(mask) != len(batch):
                raise HivemixError(f"--where {self.text!r} must speak of one row at a time.")
            yield mask.to_numpy()


def _spelled_as(name: str, columns: list[str]) -> str:
    return name if name in columns else next(c for c in columns if c.casefold() == name.casefold())


def _is_text(batch: pa.Table, name: str) -> bool:
    return batch[name].type in (pa.string(), pa.large_string())


def _with_nulls(batch: pa.Table, name: str) -> pa.Array:
    cells = Cells(batch, name)
    if not _is_text(batch, name):
        return cells.array
    text = pc.ascii_trim(cells.text(), " ")
    return pc.if_else(pc.is_in(text, pa.array(["", "\\N"], text.type)), None, text)


def _held_type(batches: Iterator[pa.Table], name: str) -> str | None:
    """The SQL type of a text column's values: exact for ids, and VARCHAR if any is a word."""
    held = "HUGEINT"
    for batch in batches:
        if not _is_text(batch, name):
            return None
        values, kinds = Cells(batch, name).numbers()
        if (kinds == WORD).any():
            return "VARCHAR"
        whole = (values == np.floor(values)) & (np.abs(values) < 1e38)
        if not (whole & np.isin(kinds, (NUMBER, PADDED)) | (kinds == MISSING)).all():
            held = "DOUBLE"
    return held


def _compared_type(column: exp.Column, held: str | None) -> str | None:
    """Beside a string, text stays text, so that '0042' is not 42. Beside a date it is a date."""
    assert column.parent
    beside = [node for node in column.parent.iter_expressions() if node is not column]
    if held is None or any(node.is_string for node in beside):
        return None
    if any(
        isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
        for node in beside
    ):
        return "TIMESTAMP"
    return None if held == "VARCHAR" else held
