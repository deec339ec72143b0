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
from hivemix_core.layouts import TEXT_LAYOUTS
from hivemix_core.learners.sgd import row_size
from hivemix_core.records import Inputs, Record, report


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
    with naming_rows(np.concatenate([part["ids"] for part in parts])):
        if recipe:
            chosen = Recipe.from_plain(recipe)
        elif layout == "table" and wanted:
            chosen = infer_recipe(table, Roles(**roles), wanted.columns())
        else:
            chosen = namespace_recipe(table, Roles(**roles)) if layout == "vw" else Recipe()
        reader = ExampleReader(layout, chosen, wanted)
        try:
            pieces, outcomes = reader.read(table)
        except HivemixError as error:
            if recipe or not wanted or wanted.task or wanted.clicks:
                raise
            wanted = _other_task(wanted, reader.label_cells(table), layout, tasks, error)
            pieces, outcomes = (reader := ExampleReader(layout, chosen, wanted)).read(table)
    if isinstance(reader.outcomes, AmountReader) and wanted and not wanted.scaling:
        wanted = replace(wanted, scaling=reader.outcomes.scaling())
    builder = BlockBuilder(len(table), keep_names=False)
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
        **review(table, reader, pieces, outcomes if training else None, profile),
        rows=len(table),
        terms=len(block.ids),
        features=len(occurrences),
        features_seen_once=int(np.sum(occurrences == 1)),
        row_size=row_size(block),
        arrays={c.name: array_type(table[c.name].type) for c in arrays},
        typical_value=float(np.quantile(sizes, 0.75)) if len(sizes) else 1.0,
        **(reader.outcomes.totals(outcomes) if reader.outcomes and outcomes else {}),
    )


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
