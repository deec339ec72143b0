"""Lining up the models' predictions and the labels: rows by id, and labels by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix.stacking.model_names import Models
from hivemix.stacking.sheets import Sheet
from hivemix_core.errors import BadValueError, HivemixError
from hivemix_core.features.targets import OutcomeReader, Target
from hivemix_core.formats.source import Source, listed
from hivemix_core.jit import Array
from hivemix_core.stacking.tasks import TASKS, Rows, Task, misses_one, task_of

_LONE_COLUMN = "prediction"
_MOST_TYPOS = 0.01  # as a share of the labels
_CHOOSING = "To stack only some columns, name them with --label when fitting."


@dataclass(frozen=True)
class Layout:
    """What tables of predictions must hold. Arrays have the labels and the models sorted."""

    id: str
    labels: list[str]
    models: list[str]
    group: str | None
    allows_others: bool  # columns that are no label


class Training(NamedTuple):
    layout: Layout
    task: Task
    rows: Rows
    groups: Array | None


class Test(NamedTuple):
    ids: pa.Table
    columns: dict[str, int]  # the first model's, each with the place of its label
    predictions: Array

    def table_of(self, values: Array) -> pa.Table:
        columns = {name: values[:, place] for name, place in self.columns.items()}
        return pa.table({self.ids.column_names[0]: self.ids[0]} | columns)


def read_training(
    models: Models,
    source: Source,
    id_name: str | None,
    chosen: Sequence[str],
    group: str | None,
    task: str | None,
) -> Training:
    """`source` is that of the labels. Rows are sorted by id, so no file's order matters."""
    truth = Sheet(source, "the labels", id_name or "id", guessed=id_name is None)
    ids = truth.ids()
    order = pc.sort_indices(ids).to_numpy()
    groups = None
    if group:
        (group,) = truth.require([group], "group")
        groups = np.asarray(pc.rank(truth.keys(group), tiebreaker="dense"))[order]
    labels = sorted(truth.require(chosen, "label") or set(truth.columns) - {group})
    if not labels:
        raise HivemixError(f"{truth.name} has an id and a group, but no label.")
    layout = Layout(truth.id_name, labels, list(models), group, bool(chosen))
    sheets = _sheets(models, source, layout)
    first = next(sheets)
    if not chosen:
        labels = [name for name in labels if not _is_remark(truth, name, first)] or labels
        layout = replace(layout, labels=labels)
    if classes := _classes(first, layout):
        layout, targets = (
            replace(layout, labels=classes),
            _one_hot(truth, labels[0], first, classes),
        )
        are_chances = task != "regression"
    else:
        targets, are_chances = _targets(truth, labels, task)
    lining = _Lining(layout, ids, truth.name, are_chances, task == "multiclass")
    rows = Rows(lining.of(first, sheets), targets).take(order)
    if task == "multiclass" and len(wrong := np.flatnonzero(targets.sum(1) != 1)):
        raise HivemixError(f"{truth.place(int(wrong[0]))}: a multiclass row has exactly one 1.")
    found = TASKS[task] if task else task_of(rows) if are_chances else TASKS["regression"]
    return Training(layout, found, rows, groups)


def read_test(models: Models, reading: Source, layout: Layout, task: Task) -> Test:
    """The rows and the columns come in the order of the first model's."""
    sheets = _sheets(models, reading, layout)
    first = next(sheets)
    are_chances, sums_to_one = task.name != "regression", task.name == "multiclass"
    lining = _Lining(layout, first.ids(), first.name, are_chances, sums_to_one)
    places = {name: place for place, name in enumerate(lining.columns_of(first))}
    columns = {name: places[name] for name in first.columns if name in places}
    return Test(first.table.select([first.id_name]), columns, lining.of(first, sheets))


def _sheets(models: Models, reading: Source, layout: Layout) -> Iterator[Sheet]:
    for name, data in models.items():
        yield Sheet(replace(reading, data=data), f"the model {name!r}", layout.id)


def _values_in(sheet: Sheet, layout: Layout) -> list[str]:
    group = sheet.find(layout.group) if layout.group else None
    columns = [column for column in sheet.columns if column != group]
    labels = {*map(sheet.find, layout.labels)}
    return [name for name in columns if name in labels or not sheet.holds_words(name)] or columns


def _is_remark(truth: Sheet, column: str, predicted: Sheet) -> bool:
    """Words other than yes and no, which nothing predicts."""
    if predicted.find(column) or not truth.holds_words(column):
        return False
    try:
        OutcomeReader(Target(column)).read(truth.table[:1])
    except BadValueError:
        return True
    return False


@dataclass(frozen=True)
class _Lining:
    layout: Layout
    ids: pa.Array
    origin: str  # of the ids
    are_chances: bool
    sums_to_one: bool

    def of(self, first: Sheet, others: Iterator[Sheet]) -> Array:
        """One table's text is in memory at a time, beside the first."""
        models = self.layout.models
        predictions = np.empty((len(self.ids), len(self.layout.labels), len(models)))
        for number, name in enumerate(models):
            values = self._values(next(others) if number else first)
            predictions[..., sorted(models).index(name)] = values
        return predictions

    def columns_of(self, sheet: Sheet) -> list[str]:
        labels, values = self.layout.labels, _values_in(sheet, self.layout)
        if len(labels) == 1 and (
            lone := values[0] if len(values) == 1 else sheet.find(_LONE_COLUMN)
        ):
            return [lone]
        columns = sheet.require(labels, "label", _CHOOSING)
        if (others := sorted({*values} - {*columns})) and not self.layout.allows_others:
            raise HivemixError(
                f"{sheet.name} predicts {listed(others)}, but the labels have no such column. "
                f"{_CHOOSING}"
            )
        return columns

    def _values(self, sheet: Sheet) -> Array:
        columns, rows = self.columns_of(sheet), sheet.rows_of(self.ids, self.origin)
        values = np.array([sheet.numbers(column, self.are_chances) for column in columns]).T
        if self.sums_to_one and len(wrong := np.flatnonzero(misses_one(values))):
            raise HivemixError(
                f"{sheet.place(int(wrong[0]))}: these probabilities do not sum to 1. To stack "
                "each class by itself, give --task binary."
            )
        return values[rows]


def _classes(sheet: Sheet, layout: Layout) -> list[str]:
    """Where the labels are one column of classes, the predictions have a column for each."""
    (label, *others), values = layout.labels, _values_in(sheet, layout)
    if others or len(values) == 1 or sheet.find(label) or sheet.find(_LONE_COLUMN):
        return []
    return sorted(values)


def _one_hot(truth: Sheet, label: str, sheet: Sheet, classes: list[str]) -> Array:
    values = truth.keys(label).dictionary_encode()
    columns = sheet.require(values.dictionary.to_pylist(), f"{label!r} class")
    places = np.array([classes.index(column) for column in columns])[values.indices.to_numpy()]
    return (places[:, None] == np.arange(len(classes))).astype(np.float64)


def _targets(truth: Sheet, labels: list[str], task: str | None) -> tuple[Array, bool]:
    """And whether they are yes or no."""
    if task != "regression":
        readers = [OutcomeReader(Target(label)) for label in labels]
        try:
            columns = [reader.read(truth.table).positives for reader in readers]
        except BadValueError as error:
            if task or not _is_number(truth, error):
                raise HivemixError(error.at(truth.place(error.row))) from None
        else:
            if task or all(len(reader.negative_labels) < 2 for reader in readers):
                return np.array(columns, np.float64).T, True
    values = np.array([truth.numbers(label) for label in labels]).T
    if not task:
        _refuse_strays(truth, labels, values)
    return values, False


def _refuse_strays(truth: Sheet, labels: list[str], values: Array) -> None:
    """A few typos among yes and no must not turn the task into a regression."""
    strays = min((~np.isin(values, (no, 1)) for no in (0, -1)), key=np.count_nonzero)
    if strays.sum() <= max(1, _MOST_TYPOS * strays.size):
        advice = "If the labels are quantities, give --task regression."
        for label, column in zip(labels, strays.T, strict=True):
            with truth.cells(label) as cells:
                cells.refuse(column, f"is out of place among labels of two values. {advice}")


def _is_number(truth: Sheet, error: BadValueError) -> bool:
    with truth.cells(str(error.column)) as cells:
        return bool(np.isfinite(cells.numbers().values[error.row]))
