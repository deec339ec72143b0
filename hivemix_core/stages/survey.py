"""The survey: one look at a sample, to fix the recipe and size the job."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import BadValueError, HivemixError
from hivemix_core.features.amounts import AmountReader, evident_amounts
from hivemix_core.features.block import BlockBuilder
from hivemix_core.features.cells import Cells
from hivemix_core.features.examples import ExampleReader, naming_rows
from hivemix_core.features.feature_arrays import array_type
from hivemix_core.features.inference import infer_recipe, namespace_recipe
from hivemix_core.features.labels import LabelReader, evident_task
from hivemix_core.features.recipe import Recipe, Roles
from hivemix_core.features.review import review
from hivemix_core.features.targets import Target
from hivemix_core.features.terms import Terms
from hivemix_core.jit import Array
from hivemix_core.layouts import TEXT_LAYOUTS
from hivemix_core.learners.sgd import row_size
from hivemix_core.records import Inputs, Record, report

_SIZED_TERMS = 1_000_000  # no other thread has work meanwhile, so long rows are not all read
_GLANCED_ROWS = 100


def survey(
    key: int,
    inputs: Inputs,
    *,
    layout: str,
    roles: dict[str, Any],
    target: dict[str, Any] | None,
    recipe: dict[str, Any] | None,
    tasks: Sequence[str] = (),
    training: bool = False,
    profile: dict[str, Any] | None = None,
) -> Iterator[Record]:
    """A model that is being scored brings its own `recipe`, and the `profile` of its training rows.

    Labels that are not binary may turn out to be those of one of the other `tasks`.
    """
    parts = [record.payload for record in inputs["rows"]]
    table = pa.concat_tables(part["table"] for part in parts).combine_chunks()
    wanted = None if target is None else Target(**target)
    with naming_rows(ids := np.concatenate([part["ids"] for part in parts])):
        if recipe:
            chosen = Recipe.from_plain(recipe)
        elif layout == "table" and wanted:
            chosen = infer_recipe(table, Roles(**roles), wanted.columns())
        else:
            chosen = namespace_recipe(table, Roles(**roles)) if layout == "vw" else Recipe()
        reader = ExampleReader(layout, chosen, wanted)
        try:
            _, outcomes = reader.stream(table)
        except HivemixError as error:
            if recipe or not wanted or wanted.task or wanted.clicks:
                raise
            wanted = _other_task(wanted, reader.label_cells(table), layout, tasks, error)
            _, outcomes = (reader := ExampleReader(layout, chosen, wanted)).stream(table)
    if isinstance(reader.outcomes, AmountReader) and wanted and not wanted.scaling:
        wanted = replace(wanted, scaling=reader.outcomes.scaling())
    sized = _spaced(len(table), _SIZED_TERMS / _terms_in_a_row(table, ids, layout, chosen))
    pieces = _pieces(table, ids, sized, ExampleReader(layout, chosen, None))
    builder = BlockBuilder(len(sized), keep_names=False)
    builder.add(pieces)
    block = builder.block()
    occurrences = np.bincount(block.ids)
    arrays = [column for column in chosen.columns if column.reading == "array"]
    sizes = np.abs(block.values[block.values != 0])
    yield report(
        key,
        recipe=chosen.to_plain(),
        target=wanted and wanted.to_plain(),
        labels=reader.outcomes.count() if isinstance(reader.outcomes, LabelReader) else 0,
        **review(table, reader, pieces, outcomes if training else None, profile, sized),
        rows=len(table),
        sized_rows=len(sized),
        terms=len(block.ids),
        features=len(occurrences),
        features_seen_once=int(np.sum(occurrences == 1)),
        row_size=row_size(block),
        arrays={c.name: array_type(table[c.name].type) for c in arrays},
        typical_value=float(np.quantile(sizes, 0.75)) if len(sizes) else 1.0,
        **(reader.outcomes.totals(outcomes) if reader.outcomes and outcomes else {}),
    )


def _spaced(rows: int, most: float) -> Array:
    """Evenly, which a sample of a sorted input needs."""
    count = min(rows, max(int(most), _GLANCED_ROWS))
    return np.arange(count) * rows // count


def _pieces(table: pa.Table, ids: Array, rows: Array, reader: ExampleReader) -> list[Terms]:
    with naming_rows(ids[rows]):
        return reader.read(table if len(rows) == len(table) else table.take(rows))[0]


def _terms_in_a_row(table: pa.Table, ids: Array, layout: str, recipe: Recipe) -> float:
    """Roughly, and without crosses. Only lists and words have to be read for that."""
    listed = [column for column in recipe.columns if column.reading in ("array", "words")]
    terms = 1.0 + sum(len(column.edges) for column in recipe.columns) + len(recipe.columns)
    if listed or not recipe.columns:
        reader = ExampleReader(layout, replace(recipe, columns=listed, crosses=[]), None)
        pieces = _pieces(table, ids, rows := _spaced(len(table), 0), reader)
        terms += sum(piece.starts[-1] for piece in pieces) / len(rows)
    return terms


def _other_task(
    target: Target, labels: Cells, layout: str, tasks: Sequence[str], error: HivemixError
) -> Target:
    """Labels that are not binary are the `error`, unless they are plainly something else."""
    evident = evident_task(target, labels, layout in TEXT_LAYOUTS)
    if evident and evident.task in tasks:
        return evident
    if "regression" in tasks and evident_amounts(labels, "multiclass" in tasks):
        return replace(target, task="regression")
    if evident:  # the scheduler says which learners there are for it
        return evident
    if isinstance(error, BadValueError) and error.column == labels.name:
        advice = "For other labels, give --task multiclass, --task multilabel or --task regression."
        raise BadValueError(error.row, error.column, f"{error.problem} {advice}") from None
    raise error
