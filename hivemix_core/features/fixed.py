"""Scoring as if a column held one value in every row, such as an ad's position."""

from dataclasses import replace

import pyarrow as pa

from hivemix_core.errors import BadValueError, HivemixError, quoted
from hivemix_core.features.examples import ExampleReader
from hivemix_core.features.recipe import Column, Recipe
from hivemix_core.features.terms import TEXT
from hivemix_core.formats.source import listed, positions_of


def checked_fix(recipe: Recipe, fix: dict[str, str]) -> dict[str, str]:
    """`fix` with the recipe's spelling of each column, once each value is known to be readable."""
    checked: dict[str, str] = {}
    for name, value in fix.items():
        column = _column_named(recipe, name)
        if checked.setdefault(column.name, value) != value:
            raise HivemixError(f"--fix gives the column {column.name!r} two values.")
        fixed_features(recipe, column.name, value)
    return checked


def fixed_features(recipe: Recipe, name: str, value: str) -> list[str]:
    """The names of the features that a value gives a column, without its crosses."""
    alone = replace(recipe, columns=[_column_named(recipe, name)], crosses=[])
    try:
        pieces, _ = ExampleReader("table", alone, None).read(pa.table({name: _same(value, 1)}))
    except BadValueError as error:
        raise HivemixError(f"cannot fix the column {name!r}: {error.problem}") from None
    names = (t.names if t.picks is None else t.names.take(t.picks) for t in pieces)
    return [feature for some in names for feature in some.to_pylist()]


def with_fixed(table: pa.Table, fix: dict[str, str]) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(columns | {name: _same(value, len(table)) for name, value in fix.items()})


def _same(value: str, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, TEXT), rows)


def _column_named(recipe: Recipe, name: str) -> Column:
    names = [column.name for column in recipe.columns]
    if not names:
        raise HivemixError("--fix needs a model of a table with named columns.")
    if len(places := positions_of(name, names)) != 1:
        raise HivemixError(
            f"cannot fix {quoted(name)}: the model has no such feature column. It has "
            f"{listed(names)}."
        )
    if (column := recipe.columns[places[0]]).reading == "array":
        raise HivemixError(f"cannot fix {column.name!r}: it holds arrays of features.")
    return column
