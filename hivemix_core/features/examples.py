"""A batch of rows in any layout, as terms and outcomes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from hivemix_core.errors import BadValueError
from hivemix_core.features.amounts import AmountReader
from hivemix_core.features.cells import Cells
from hivemix_core.features.crosses import namespace_terms
from hivemix_core.features.executor import stream_terms
from hivemix_core.features.feature_arrays import array_terms
from hivemix_core.features.growing import Scratch
from hivemix_core.features.labels import LabelReader
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.sparse_text import parse_lines
from hivemix_core.features.targets import OutcomeReader, Outcomes, Target
from hivemix_core.features.terms import Terms
from hivemix_core.jit import NO_DOUBLES, Array
from hivemix_core.layouts import FEATURES, LINE, TEXT_LAYOUTS


class ExampleReader:
    """Without a `target`, outcomes are not read, as when scoring."""

    def __init__(self, layout: str, recipe: Recipe, target: Target | None) -> None:
        self.layout, self.recipe, self._scratch = layout, recipe, Scratch()
        if target and layout in TEXT_LAYOUTS and not target.labels:
            target = replace(target, label="label")
        advice = "Leave a space before the '|', or the label is a tag." if layout == "vw" else ""
        self.outcomes = OutcomeReader(target, advice) if target else None
        if target and target.is_many:
            self.outcomes = LabelReader(target)
        elif target and target.is_number:
            self.outcomes = AmountReader(target)

    def read(self, table: pa.Table) -> tuple[list[Terms], Outcomes | None]:
        pieces, outcomes = self.stream(table)
        return list(pieces), outcomes

    def stream(self, table: pa.Table) -> tuple[Iterable[Terms], Outcomes | None]:
        """A table's columns are read, and their errors raised, as the pieces are taken."""
        if self.layout in TEXT_LAYOUTS:
            parsed = parse_lines(Cells(table, LINE).array, self.layout, self._scratch)
            labels = pa.table({"label": parsed.labels})
            pieces = namespace_terms(parsed.terms, self.recipe)
            return pieces, self._outcomes(labels, parsed.importances)
        outcomes = self._outcomes(table)
        if self.layout == "matrix":
            return [array_terms(Cells(table, FEATURES))], outcomes
        return stream_terms(table, self.recipe), outcomes

    def label_cells(self, table: pa.Table) -> Cells:
        """The one column of labels, or the lines' labels."""
        assert self.outcomes
        name = str(self.outcomes.target.label)
        if self.layout in TEXT_LAYOUTS:
            table = pa.table({name: parse_lines(Cells(table, LINE).array, self.layout).labels})
        return Cells(table, name)

    def _outcomes(self, table: pa.Table, weights: Array = NO_DOUBLES) -> Outcomes | None:
        return self.outcomes.read(table, weights) if self.outcomes else None


@contextmanager
def naming_rows(ids: Array) -> Iterator[None]:
    """Make an error that counts rows within a batch name the row's lasting id."""
    try:
        yield
    except BadValueError as error:
        raise BadValueError(int(ids[error.row]), error.column, error.problem) from None
