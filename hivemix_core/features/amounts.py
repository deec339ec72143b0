"""Outcomes that are numbers, for regression."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.cells import NUMBER, PADDED, WORD, Cells
from hivemix_core.features.growing import Growing
from hivemix_core.features.inference import FEW_VALUES
from hivemix_core.features.targets import OutcomeReader, Outcomes, Target
from hivemix_core.jit import NO_DOUBLES, Array
from hivemix_core.records import Payload

_MOST_DEVIATIONS = 1e6  # further out, float32 could not hold a label beside its row's weight
_LEAST_SUMMED = 10  # labels; one of fewer may be the others' sum by chance
_LEAST_SHARE_OF_OTHERS = 0.05  # of labels but 0 and 1, for a few such values to be more than typos


class AmountReader(OutcomeReader):
    """For a target with a `scaling`, a row's `Outcomes` have the scaled label as their rate.

    Without one they carry only its weight, and the labels are kept as they are.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._labels_read, self._weights_read = Growing(np.float64), Growing(np.float64)
        self._sum, self._largest, self._nonzero = 0.0, 0.0, 0

    def read(self, table: pa.Table, weights: Array = NO_DOUBLES) -> Outcomes:
        weights = self._weights(table, weights)
        weights = weights if len(weights) else np.ones(len(table))
        labels = (cells := Cells(table, str(self.target.label))).quantities()
        cells.refuse(np.isnan(labels), "is not a number. Every row needs one as its label.")
        if self.target.log:
            cells.refuse(labels < 0, "is below 0, so --log-target cannot be used.")
        self._sum, self._nonzero = (
            self._sum + labels.sum(),
            self._nonzero + int(np.count_nonzero(labels)),
        )
        self._largest = max(self._largest, labels[np.abs(labels).argmax()], key=abs)
        if not self.target.scaling:
            self._labels_read.extend(labels)
            self._weights_read.extend(weights)
            return Outcomes(weights.astype(np.float32), np.zeros(len(table), np.float32))
        centre, spread = self.target.scaling
        scaled = (self.target.fitted(labels) - centre) / spread
        far = np.abs(scaled) > _MOST_DEVIATIONS
        cells.refuse(far, "is over a million standard deviations from the other labels.")
        negatives = (weights * (1 - scaled)).astype(np.float32)
        return Outcomes((weights - negatives).astype(np.float32), negatives)

    def totals(self, outcomes: Outcomes) -> dict[str, Any]:
        """Half of each row counts as an event of either side, since no side is the rarer."""
        weights, rates = outcomes.weights_and_rates()
        events = np.count_nonzero(weights) / 2
        halves: dict[str, Any] = {"positive_events": events, "negative_events": events}
        halves["labels_seen"] = [float(self._sum), float(self._largest), self._nonzero]
        return outcomes.totals() | halves | {"squares": float(np.sum(weights * rates**2))}

    def payload(self) -> Payload:
        return {"labels": self._labels_read.array(), "weights": self._weights_read.array()}

    def scaling(self) -> list[float]:
        """The mean and the deviation of the labels that have been read.

        They are rounded to a few bits, so that float32 holds small whole labels exactly.
        """
        labels, weights = self.payload().values()
        fitted = self.target.fitted(labels[weights > 0] if weights.any() else labels)
        spread = fitted.std() if np.ptp(fitted) else max(abs(fitted[0]), 1)
        step = 2.0 ** (math.floor(math.log2(spread)) - 4)
        return [round(fitted.mean() / step) * step, 1024 * step / round(1024 * step / spread)]


def refuse_a_total(labels_seen: Sequence[list[float]]) -> None:
    """A spreadsheet's last line reads as well as any row, and would ruin the model."""
    sums, largest, counts = zip(*labels_seen, strict=True)
    top = max(largest, key=abs)
    if sum(counts) > _LEAST_SUMMED and math.isclose(sum(sums) - top, top, rel_tol=1e-4):
        raise HivemixError(
            f"the label {top:.15g} is the sum of all the others, so its row is taken for a line of "
            "totals. Remove it."
        )


def evident_amounts(cells: Cells, could_be_classes: bool) -> bool:
    """For a sample of labels that are not binary: whether they are plainly quantities."""
    if pa.types.is_nested(cells.array.type):
        return False
    values, kinds = cells.numbers()
    numbers = values[(kinds == NUMBER) | (kinds == PADDED)]
    if len(numbers) <= np.sum(kinds == WORD):
        return False
    others = numbers[~np.isin(numbers, (-1, 0, 1))]
    if len(np.unique(others)) > FEW_VALUES:
        return not could_be_classes or bool((others % 1).any())
    common = len(others) > _LEAST_SHARE_OF_OTHERS * len(numbers)
    return common and len(np.unique(numbers)) > 2 and not could_be_classes
