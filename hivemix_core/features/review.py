"""A second look at the survey's sample, for data that can be read but should not be trusted."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.features import drift, leaks
from hivemix_core.features.amounts import AmountReader
from hivemix_core.features.doubts import doubts
from hivemix_core.features.examples import ExampleReader
from hivemix_core.features.labels import LabelReader, LabelSets
from hivemix_core.features.targets import Outcomes
from hivemix_core.features.terms import Terms
from hivemix_core.jit import Array

_MOST_ROWS, _MOST_TERMS = 10_000, 500_000
_MOST_LABELS = 20


def review(
    table: pa.Table,
    reader: ExampleReader,
    pieces: list[Terms],
    learned: Outcomes | None,
    profile: drift.Profile | None,
    rows: Array | None = None,
) -> dict[str, Any]:
    """Its `doubts`; and for rows whose outcomes are to be `learned`, their `profile`.

    The `pieces` are of the whole table, or of those `rows` of it.
    """
    facts: dict[str, Any] = {"doubts": doubts(table, reader.layout, reader.recipe)}
    if not (learned or profile):
        return facts
    rows = np.arange(len(table)) if rows is None else rows
    terms = sum(int(piece.starts[-1]) for piece in pieces)
    share = min(_MOST_ROWS / len(rows), _MOST_TERMS / max(terms, 1))
    chosen, by_column = np.random.default_rng(0).random(len(rows)) < share, defaultdict(list)
    chosen[0] = True
    if reader.recipe.columns:  # the other pieces are crosses
        pieces = [piece for piece in pieces if piece.column]
    for piece in pieces if reader.recipe.columns else pieces[:1]:
        by_column[piece.column].append(piece if chosen.all() else piece.rows(chosen))
    marked = np.zeros(len(table), bool)
    marked[rows[chosen]] = True
    numbered = [each.name for each in reader.recipe.columns if each.reading in ("whole", "decimal")]
    looks = drift.looks_at(table.select(numbered).filter(marked), by_column)
    facts["doubts"] += drift.drifts(looks, profile or {})
    if learned:
        facts["profile"] = drift.profile_of(looks, reader.recipe)
        assert reader.outcomes
        classes = reader.outcomes.target.task == "multiclass"
        if goals := leaks.goals_of(_outcomes(reader, learned, marked), classes):
            facts["doubts"] += leaks.leaks(by_column, goals)
    return facts


def _outcomes(reader: ExampleReader, outcomes: Outcomes, chosen: Array) -> Array:
    if isinstance(reader.outcomes, LabelReader):
        starts, ids, _ = reader.outcomes.payload().values()
        commonest = np.argsort(-np.bincount(ids, minlength=1))[:_MOST_LABELS]
        rows, marks = LabelSets(starts, ids).rows(), np.zeros((len(commonest), len(chosen)))
        for place, label in enumerate(commonest):
            marks[place, rows[ids == label]] = 1
        return marks[:, chosen]
    if isinstance(reader.outcomes, AmountReader) and not reader.outcomes.target.scaling:
        return reader.outcomes.payload()["labels"][None, chosen]
    return outcomes.weights_and_rates()[1][None, chosen]
