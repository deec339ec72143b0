"""Outcomes with many labels: a set of them in each row, or one class among several."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import HivemixError
from hivemix_core.features.block import BlockBuilder
from hivemix_core.features.cells import MISSING, NUMBER, WORD, Cells, Numbers
from hivemix_core.features.feature_arrays import holds_arrays
from hivemix_core.features.targets import OutcomeReader, Outcomes, Target
from hivemix_core.features.terms import TEXT, Terms, one_per_row, row_of, starts_of
from hivemix_core.formats.table_text import is_text
from hivemix_core.jit import NO_DOUBLES, Array
from hivemix_core.records import Payload

MOST_LABELS = 5_000
_MOST_GUESSED_CLASSES = 100
_LEAST_ROWS = 5  # of a class, or with a list, for it to be more than a typo
_LEAST_OF_AN_EVEN_SHARE = 0.2
_LEAST_SHARE_OF_LISTS = 0.01


class LabelSets(NamedTuple):
    """Row `i` has the labels `ids[starts[i] : starts[i + 1]]`, which are places in the model's."""

    starts: Array  # int64
    ids: Array  # uint32

    def rows(self) -> Array:
        """The row of each of the `ids`."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def marks(self, labels: int) -> Array:
        """For each label, whether each row has it."""
        marks = np.zeros((labels, len(self.starts) - 1), bool)
        marks[self.ids, self.rows()] = True
        return marks


class LabelReader(OutcomeReader):
    """Gathers the rows' labels as a block does their features.

    Every row is one event, so the `Outcomes` only carry its weight, which stands as `positives`.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._sets = BlockBuilder(0, keep_names=True)

    def read(self, table: pa.Table, weights: Array = NO_DOUBLES) -> Outcomes:
        weights = self._weights(table, weights)
        self._sets.add([self._terms(table)])
        check_label_count(self.count())
        masses = (weights if len(weights) else np.ones(len(table))).astype(np.float32)
        return Outcomes(masses, np.zeros_like(masses))

    def count(self) -> int:
        """Of the distinct labels so far."""
        return self._sets.index.size - 1

    def payload(self) -> Payload:
        """For `numbered`. The `ids` are places in this shard's own `names`."""
        assert self._sets.names
        starts, ids, _ = self._sets.block()
        return {"starts": starts, "ids": ids, "names": self._sets.names.array()}

    def label_totals(self, weights: Array) -> dict[str, list[float]]:
        """For each label that occurs, the weight and the number of its rows that have a weight."""
        starts, ids, names = self.payload().values()
        masses = np.repeat(weights, np.diff(starts))
        sums = np.array([np.bincount(ids, some, len(names)) for some in (masses, masses > 0)])
        return {names[int(i)].as_py(): sums[:, i].tolist() for i in np.unique(ids)}

    def _terms(self, table: pa.Table) -> Terms:
        target = self.target
        if target.labels:
            marks = np.array([self._labels(Cells(table, name)) > 0 for name in target.labels])
            names = pa.array(target.names or target.labels, TEXT)
            return Terms(names, starts_of(marks.sum(axis=0)), picks=marks.T.nonzero()[1])
        assert target.label
        cells = Cells(table, target.label)
        if target.task == "multilabel":
            return _listed(cells)
        classes = _spelled(cells)
        cells.refuse(_is_empty(classes), "is not a class. Every row needs one.")
        if target.names:
            known = pc.is_in(classes, pa.array(target.names, TEXT)).to_numpy(zero_copy_only=False)
            cells.refuse(~known, "is not one of the classes that training saw enough of.")
        return one_per_row(classes)


def numbered(payload: Payload, names: list[str]) -> LabelSets:
    """A reader's sets, without the labels that `names` lacks."""
    places = pc.index_in(payload["names"], pa.array(names, TEXT)).fill_null(-1).to_numpy()
    ids = places[payload["ids"]]
    return LabelSets(starts_of(ids >= 0)[payload["starts"]], ids[ids >= 0].astype(np.uint32))


def in_order(names: list[str]) -> list[str]:
    """Numbers by size, then words."""
    table = pa.table({"name": pa.array(names, TEXT)})
    sizes = pa.array(Cells(table, "name").numbers().values, from_pandas=True)
    ranked = table.append_column("size", sizes)
    return ranked.sort_by([("size", "ascending"), ("name", "ascending")])["name"].to_pylist()


def check_label_count(count: int) -> None:
    if count > MOST_LABELS:
        raise HivemixError(f"there are over {MOST_LABELS:,} labels, which is the limit.")


def evident_task(target: Target, cells: Cells, in_lines: bool) -> Target | None:
    """For a sample of labels that are not binary: the target, if they leave no doubt of it."""
    if _holds_lists(cells):  # numbers might be marks, as in [0, 1, 1], and not names
        return replace(target, task="multilabel") if is_text(cells.array.type.value_type) else None
    if in_lines:
        lists = _listed(cells)
        enough = max(_LEAST_ROWS, _LEAST_SHARE_OF_LISTS * len(cells.array))
        # With only two values, the commas may be decimal ones: 1,0 and 0,0.
        if np.sum(np.diff(lists.starts) > 1) >= enough and len(lists.names.unique()) > 2:
            return replace(target, task="multilabel")
    values, kinds = cells.numbers()
    if (kinds == MISSING).any() or (values[kinds == NUMBER] % 1).any():
        return None
    classes, counts = (field.to_pylist() for field in pc.value_counts(_spelled(cells)).flatten())
    enough = max(_LEAST_ROWS, _LEAST_OF_AN_EVEN_SHARE * len(values) / len(classes))
    distinct = len({name.casefold() for name in classes}) == len(classes)
    if 2 < len(classes) <= _MOST_GUESSED_CLASSES and distinct and min(counts) >= enough:
        return replace(target, task="multiclass", names=classes)
    return None


def _spelled(cells: Cells) -> pa.Array:
    """`+1` and `1.0` are the class `1`. A word such as `none` is a class too."""
    values, kinds = cells.numbers()
    return cells.spelled("", Numbers(values, np.where(kinds == MISSING, np.uint8(WORD), kinds)))


def _is_empty(names: pa.Array) -> Array:
    return pc.binary_length(names).to_numpy() == 0


def _holds_lists(cells: Cells) -> bool:
    return holds_arrays(cells.array.type) and not pa.types.is_map(cells.array.type)


def _listed(cells: Cells) -> Terms:
    """Each cell is an array, or a list with commas. An empty one has no labels."""
    lists = cells.array if _holds_lists(cells) else pc.split_pattern(cells.text(), ",")
    starts = starts_of(pc.list_value_length(lists).fill_null(0).to_numpy())
    names = _spelled(Cells(pa.table({cells.name: pc.list_flatten(lists)}), cells.name))
    if lists is not cells.array:  # an array that was printed would otherwise leave its brackets
        printed = pc.match_substring_regex(names, r"^\[|\]$").to_numpy(zero_copy_only=False)
        if printed.any():
            problem = "has brackets. Write the labels with only commas between them: a,b."
            cells.refuse_row(row_of(starts, int(printed.argmax())), problem)
    present = ~_is_empty(names)
    return Terms(names.filter(present), starts_of(present)[starts])
