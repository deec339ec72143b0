"""What each row says about the outcome: a label, or clicks among impressions, and a weight."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.cells import WORD, Cells
from hivemix_core.jit import NO_FLOATS, Array

_WORDS = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}


@dataclass(frozen=True)
class Target:
    """The columns that hold the outcome."""

    label: str | None = None
    clicks: str | None = None
    impressions: str | None = None
    weight: str | None = None

    def __post_init__(self) -> None:
        if self.label and (self.clicks or self.impressions):
            raise HivemixError("--clicks and --impressions take the place of --label; give either.")
        if bool(self.clicks) != bool(self.impressions):
            raise HivemixError("--clicks and --impressions go together.")
        if len(set(self.columns())) < len(self.columns()):
            raise HivemixError("the label, clicks, impressions and weight need a column each.")

    def columns(self) -> list[str]:
        return [name for name in (self.label, self.clicks, self.impressions, self.weight) if name]


class Outcomes(NamedTuple):
    """Each row as so much weight of positives and of negatives, in float32."""

    positives: Array
    negatives: Array
    impressions: Array = NO_FLOATS  # empty when each row is one event

    def events(self, masses: Array) -> Array:
        """How many events lie behind the `positives` or `negatives` of each row."""
        if not len(self.impressions):
            return (masses > 0).astype(np.float64)
        totals = self.positives.astype(np.float64) + self.negatives
        return np.round(masses / np.where(totals > 0, totals, 1) * self.impressions)


class OutcomeReader:
    """Reads batch after batch, noting how negatives are written."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.negative_labels: set[int] = set()

    def read(self, table: pa.Table) -> Outcomes:
        target = self.target
        if target.clicks and target.impressions:
            impressions = _counts(Cells(table, target.impressions))
            positives = _counts(clicks := Cells(table, target.clicks))
            clicks.refuse(positives > impressions, "is more clicks than the row has impressions.")
            negatives = impressions - positives
        else:
            assert target.label
            positives = self._labels(Cells(table, target.label))
            negatives, impressions = 1 - positives, NO_FLOATS
        if target.weight:
            weights = (cells := Cells(table, target.weight)).quantities()
            cells.refuse(~(weights >= 0), "is not a weight, which is a number from 0 up.")
            positives, negatives = positives * weights, negatives * weights
        with np.errstate(over="ignore"):  # which the stages' reports reveal
            return Outcomes(*(part.astype(np.float32) for part in (positives, negatives, impressions)))

    def _labels(self, cells: Cells) -> Array:
        values, kinds = cells.numbers()
        if len(rows := np.flatnonzero(kinds == WORD)):
            words = cells.spelled().take(rows).dictionary_encode()
            known = [_WORDS.get(word.lower(), np.nan) for word in words.dictionary.to_pylist()]
            values[rows] = np.array(known)[words.indices.to_numpy()]
        positive, zero, minus_one = values == 1, values == 0, values == -1
        problem = "is not a label. Labels are 0/1, -1/+1, yes/no or true/false."
        cells.refuse(~(positive | zero | minus_one), problem)
        self.negative_labels |= {label for label, at in ((0, zero), (-1, minus_one)) if at.any()}
        return positive.astype(np.float64)


def _counts(cells: Cells) -> Array:
    values = cells.quantities()
    cells.refuse(~((values >= 0) & (values == np.floor(values))), "is not a count.")
    return values
