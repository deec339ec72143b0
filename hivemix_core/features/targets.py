"""What each row says about the outcome: a label, or clicks among impressions, and a weight."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.cells import WORD, Cells
from hivemix_core.jit import NO_DOUBLES, NO_FLOATS, Array, Doubles, OutFloats, kernel

_WORDS = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}
TASKS = ("binary", "multilabel", "multiclass", "regression")


@dataclass(frozen=True)
class Target:
    """The columns that hold the outcome, and what kind of outcome it is."""

    label: str | None = None
    clicks: str | None = None
    impressions: str | None = None
    weight: str | None = None
    labels: list[str] = field(default_factory=list)  # in place of `label`, a column for each
    task: str | None = None  # None is binary, unless a survey finds otherwise
    names: list[str] = field(default_factory=list)  # of the `labels`, or of the only classes
    log: bool = False  # whether regression fits log(1 + label)
    scaling: list[float] = field(default_factory=list)  # the centre and spread of what it fits

    def __post_init__(self) -> None:
        if self.task not in (None, *TASKS):
            raise HivemixError(f"--task is one of {', '.join(TASKS)}, not {self.task!r}.")
        if self.labels and self.task != "multilabel":
            raise HivemixError(f"--task {self.task} takes one --label column, not several.")
        if self.log and not self.is_number:
            raise HivemixError(f"--log-target is for regression, and this task is {self.task}.")
        if (self.label or self.is_many or self.is_number) and (self.clicks or self.impressions):
            raise HivemixError("--clicks and --impressions take the place of --label; give either.")
        if bool(self.clicks) != bool(self.impressions):
            raise HivemixError("--clicks and --impressions go together.")
        if len(set(self.columns())) < len(self.columns()):
            raise HivemixError("the label, clicks, impressions and weight need a column each.")

    def columns(self) -> list[str]:
        names = (self.label, *self.labels, self.clicks, self.impressions, self.weight)
        return [name for name in names if name]

    @property
    def is_many(self) -> bool:
        """Whether the model has a row of weights for each of many labels."""
        return self.task in ("multilabel", "multiclass")

    @property
    def is_number(self) -> bool:
        return self.task == "regression"

    def fitted(self, labels: Array) -> Array:
        """What a regression's margins stand for."""
        return np.log1p(labels) if self.log else labels

    def as_list(self) -> "Target | None":
        """The other reading of a label like `a,b`."""
        names = [name.strip() for name in (self.label or "").split(",") if name.strip()]
        if len(names) < 2 or self.task not in (None, "multilabel"):
            return None
        return replace(self, label=None, labels=list(dict.fromkeys(names)), task="multilabel")

    def to_plain(self) -> dict[str, Any]:
        """Only the keys that its task needs, which every release with that task knows."""
        keys = ["label", "clicks", "impressions", "weight"]
        keys += ["labels", "task", "names"] * self.is_many
        keys += ["task", "log", "scaling"] * self.is_number
        return {key: value for key, value in asdict(self).items() if key in keys}


class Outcomes(NamedTuple):
    """Each row as so much weight of positives and of negatives, in float32.

    Their sum is the row's weight, and the positives' share of it is its rate. For regression the
    rate is the scaled label, so either part can be below zero.
    """

    positives: Array
    negatives: Array
    impressions: Array = NO_FLOATS  # empty when each row is one event

    def events(self, masses: Array) -> Array:
        """How many events lie behind the `positives` or `negatives` of each row."""
        if not len(self.impressions):
            return (masses > 0).astype(np.float64)
        totals = self.positives.astype(np.float64) + self.negatives
        return np.round(masses / np.where(totals > 0, totals, 1) * self.impressions)

    def weights_and_rates(self) -> tuple[Array, Array]:
        weights = self.positives.astype(np.float64) + self.negatives
        return weights, self.positives / np.where(weights > 0, weights, 1)

    def totals(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for side, masses in (("positive", self.positives), ("negative", self.negatives)):
            events = (
                self.events(masses).sum() if len(self.impressions) else np.count_nonzero(masses)
            )
            totals |= {f"{side}s": float(masses.sum(dtype=float)), f"{side}_events": float(events)}
        return totals


class OutcomeReader:
    """Reads batch after batch, noting how negatives are written."""

    def __init__(self, target: Target, advice: str = "") -> None:
        self.target, self.advice = target, advice
        self.negative_labels: set[int] = set()

    def read(self, table: pa.Table, weights: Array = NO_DOUBLES) -> Outcomes:
        """`weights` are those of rows that have no column for them."""
        target, weights = self.target, self._weights(table, weights)
        impressions = NO_DOUBLES
        if target.clicks and target.impressions:
            impressions = _counts(Cells(table, target.impressions))
            clicks = _counts(cells := Cells(table, target.clicks))
            cells.refuse(clicks > impressions, "is more clicks than the row has impressions.")
        else:
            assert target.label
            clicks = self._labels(Cells(table, target.label))
        positives, negatives = np.empty((2, len(table)), np.float32)
        _weigh(clicks, impressions, weights, positives, negatives)
        return Outcomes(positives, negatives, impressions.astype(np.float32))

    def totals(self, outcomes: Outcomes) -> dict[str, Any]:
        return outcomes.totals()

    def _weights(self, table: pa.Table, otherwise: Array) -> Array:
        if not self.target.weight:
            return otherwise
        weights = (cells := Cells(table, self.target.weight)).quantities()
        cells.refuse(~(weights >= 0), "is not a weight, which is a number from 0 up.")
        return weights

    def _labels(self, cells: Cells) -> Array:
        values, kinds = cells.numbers()
        if kinds.max() >= WORD:
            rows = np.flatnonzero(kinds == WORD)
            words = cells.spelled().take(rows).dictionary_encode()
            known = [_WORDS.get(word.lower(), np.nan) for word in words.dictionary.to_pylist()]
            values = values.copy()
            values[rows] = np.array(known)[words.indices.to_numpy()]
        bad, zeros, minus_ones = _count_labels(values)
        if bad >= 0:
            problem = "is not a label. Labels are 0/1, -1/+1, yes/no or true/false."
            cells.refuse_row(bad, f"{problem} {self.advice}".strip())
        self.negative_labels |= {label for label, n in ((0, zeros), (-1, minus_ones)) if n}
        return values


def _counts(cells: Cells) -> Array:
    values = cells.quantities()
    cells.refuse(~((values >= 0) & (values == np.floor(values))), "is not a count.")
    return values


@kernel
def _count_labels(labels: Doubles) -> tuple[int, int, int]:
    """The first row that holds no label, or -1; and how many hold 0 and -1."""
    zeros = minus_ones = 0
    for row, label in enumerate(labels):
        if abs(label) != 1 and label != 0:
            return row, 0, 0
        zeros, minus_ones = zeros + (label == 0), minus_ones + (label < 0)
    return -1, zeros, minus_ones


@kernel
def _weigh(
    clicks: Doubles,
    impressions: Doubles,
    weights: Doubles,
    positives: OutFloats,
    negatives: OutFloats,
) -> None:
    for row in range(len(clicks)):
        weight = weights[row] if len(weights) else 1.0
        hits = max(clicks[row], 0.0)
        positives[row] = weight * hits
        negatives[row] = weight * ((impressions[row] if len(impressions) else 1.0) - hits)
