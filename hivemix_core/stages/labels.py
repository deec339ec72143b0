"""The shards' side of training with many labels. Every model has a row of weights for each."""

from collections.abc import Iterable, Iterator

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.features.labels import LabelSets, numbered
from hivemix_core.jit import Array
from hivemix_core.learners import passes, tiles
from hivemix_core.linear import loss_named
from hivemix_core.linear.base import LabelRows
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.gradient import fitted_and_judged, margin_tallies, sums_wanted
from hivemix_core.stages.routes import Routes, paired, read_routes

_SAFE_ROWS = 1 << 15  # that float32 can add up
_TERMS_FOR_A_MOVE = 4  # for each feature, so that moving the sums out costs little


def name_labels(shard: int, inputs: Inputs, *, names: list[str]) -> Iterator[Record]:
    """Number the shard's labels as the model does, now that every shard's are known."""
    sets = numbered(only(inputs, "found_labels"), names)
    yield Record(shard, "label_sets", 0, sets._asdict())
    yield report(shard, rows=len(sets.starts) - 1)


def label_gradient(
    shard: int, inputs: Inputs, *, learner: str, seed: int, folds: int, moments: bool, labels: int
) -> Iterator[Record]:
    """As `gradient`. The `learner` may also be `softmax`."""
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    sets, parts = LabelSets(**only(inputs, "label_sets")), fitted_and_judged(inputs, folds)
    received, wanted = list(inputs["weights"]), sums_wanted(block, moments)
    sent = paired(routes, received, "weights")
    messages = [{name: np.zeros_like(matrix) for name in wanted} for _, matrix in sent]
    count = len(sent[0][1])
    of_bias, totals = {name: np.zeros(count) for name in wanted}, np.zeros((2, count))
    width, loss = count // len(parts), loss_named(learner)
    for masses, (models, table) in zip(
        parts, fold_tiles(routes, received, len(parts)), strict=True
    ):
        sums, every_row = tiles.zeros(table.shape, table.dtype), slice(len(sets.starts) - 1)
        for name, what in wanted.items():
            totals[:, models] = 0
            runs = [(every_row, block)] if loss.pairs_rows else tiles.runs(block, table)
            for rows, run, is_due in _with_moves(runs, block, sum(map(len, routes.values()))):
                slopes, some = tiles.margins(run, table), _rows_of(sets, rows)
                fitted = masses[0].positives[rows]
                judged = masses[1].positives[rows] if folds else fitted
                outcomes = LabelRows(some, fitted, judged)
                loss.derive_labels(slopes, outcomes, what, labels, [seed, shard], totals[:, models])
                of_bias[name][models] += slopes.sum(axis=0, dtype=np.float64)[:width]
                tiles.scatter(*run, fitted, slopes, what == passes.SECOND_MOMENT, sums)
                for places, message in zip(routes.values(), messages, strict=True):
                    if is_due:
                        tiles.move_sums(places, sums, message[name][models])
    for (owner, places), message in zip(routes.items(), messages, strict=True):
        for name, values in of_bias.items():
            message[name][:, np.flatnonzero(places[:1] == 0)] = values[:, None]
        shared = {f"{name}_of_bias": values for name, values in of_bias.items()}
        yield Record(owner, "gradients", shard, message | shared)
    yield report(shard, rows=len(block.starts) - 1, loss=totals[0], held_loss=totals[1])


def tally_labels(shard: int, inputs: Inputs, *, folds: int, by_fold: bool) -> Iterator[Record]:
    """As `tally_margins`, with two more rows: each bin's label and, if `by_fold`, its fold."""
    block, parts = Block(**only(inputs, "block")), fitted_and_judged(inputs, folds)
    judged = np.array([masses for _, masses in parts], np.float64)
    fold_of_row, whole = judged.sum(axis=1).argmax(axis=0), judged.sum(axis=0)
    margins, tallies = held_margins(block, inputs, fold_of_row, len(parts)), []
    sides: Iterable[Array] = [whole]
    if "label_sets" in inputs:
        marks = LabelSets(**only(inputs, "label_sets")).marks(margins.shape[1])
        sides = (whole[0] * [some, ~some] for some in marks)
    runs = [fold_of_row == fold for fold in range(folds)] if by_fold else [slice(None)]
    for label, masses in enumerate(sides):
        for fold, rows in enumerate(runs):
            bins = margin_tallies(margins[rows, label], masses[:, rows])
            tallies.append(np.vstack([bins, np.tile([[label], [fold]], bins.shape[1])]))
    yield report(shard, rows=len(margins), tallies=np.hstack(tallies))


def held_margins(block: Block, inputs: Inputs, fold_of_row: Array, folds: int) -> Array:
    """Each row's margins under the model of its own fold."""
    received = list(inputs["weights"])
    labels = len(received[0].payload["weights"]) // folds
    margins = np.zeros((len(fold_of_row), labels))
    for fold, (_, table) in enumerate(
        fold_tiles(read_routes(inputs, "to_owners"), received, folds)
    ):
        held = fold_of_row == fold
        margins[held] = tiles.margins(block.rows(held), table)[:, :labels]
    return margins


def fold_tiles(routes: Routes, messages: list[Record], folds: int) -> Iterator[tuple[slice, Array]]:
    """For each fold, its rows of the weights, and their tiles."""
    weights = paired(routes, messages, "weights")
    offsets = np.sum([message.payload["offset"][:, 0] for message in messages], axis=0)
    width = len(offsets) // folds
    for first in range(0, len(offsets), width):
        yield (models := slice(first, first + width)), tiles.tiles_of(weights, models, offsets)


def _with_moves(
    runs: Iterable[tuple[slice, Block]], block: Block, features: int
) -> Iterator[tuple[slice, Block, bool]]:
    """Say after which runs the sums must move out, before small terms start to be rounded away."""
    since = 0
    for rows, run in runs:
        terms = run.starts[-1] - block.starts[since]
        is_due = rows.stop - since >= _SAFE_ROWS and terms >= _TERMS_FOR_A_MOVE * features
        since = rows.stop if is_due else since
        yield rows, run, is_due or rows.stop == len(block.starts) - 1


def _rows_of(sets: LabelSets, rows: slice) -> LabelSets:
    return sets._replace(starts=sets.starts[rows.start : rows.stop + 1])
