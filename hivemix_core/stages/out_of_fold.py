"""Predicting each training row by the model that has not seen it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core import label_scores, metrics, regression
from hivemix_core.features.block import Block
from hivemix_core.features.labels import LabelSets
from hivemix_core.features.targets import Outcomes
from hivemix_core.jit import Array
from hivemix_core.learners.holdout import copies_drawn
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.labels import held_margins


def predict_held(
    shard: int,
    inputs: Inputs,
    *,
    folds: int,
    links: list[Any] | None,
    labels: dict[str, Any] | None,
    target: dict[str, Any],
    rows: int,
    parts: int,
) -> Iterator[Record]:
    """Send the rows' ids and predictions to `parts` that each take a run of all the `rows`.

    `links` are the scales and the offsets that make log odds of the margins, by fold and label.
    """
    outcomes, fold_of_row = only(inputs, "outcomes"), only(inputs, "folds")["of_row"]
    margins = _margins(inputs, fold_of_row, folds)
    if links:
        scales, offsets = np.array(links)
        margins = margins * scales[fold_of_row] + offsets[fold_of_row]
    if labels:
        sets, weights = LabelSets(**only(inputs, "label_sets")), outcomes["positives"]
        loss = label_scores.summed_loss(margins, sets, weights, labels["task"])
        columns = label_scores.columns_of(margins, **labels)
    elif scaling := target.get("scaling"):
        weights, rates = Outcomes(**outcomes).weights_and_rates()
        loss = float(np.sum(weights * (margins[:, 0] - rates) ** 2) / 2)
        fitted = scaling[0] + scaling[1] * margins[:, 0]
        columns = {"prediction": regression.predictions(fitted, target["log"])}
    else:
        sums = metrics.row_sums(margins[:, 0], outcomes["positives"], outcomes["negatives"])
        loss = float(dict(sums)["loss"].sum())
        columns = {"prediction": metrics.probabilities(margins[:, 0])}
    known = only(inputs, "identities")
    table = pa.table({known["table"].column_names[0]: known["table"][0]} | columns)
    destinations = known["rows"] * parts // rows
    for part in np.unique(destinations).tolist():
        mine = destinations == part
        yield Record(
            part, "held", shard, {"table": table.filter(mine), "rows": known["rows"][mine]}
        )
    yield report(shard, rows=len(table), loss=loss)


def sample_held(
    shard: int,
    inputs: Inputs,
    *,
    folds: int,
    link: list[float],
    regression: bool,
    per_mass: float,
    seed: int,
) -> Iterator[Record]:
    """Report held events, drawn by their weight, as rows of ids, labels and margins.

    `link` is the scale and the offset of the margins, and for `regression` of the labels too.
    """
    outcomes, fold_of_row = Outcomes(**only(inputs, "outcomes")), only(inputs, "folds")["of_row"]
    ids, (scale, offset) = only(inputs, "row_ids")["ids"], link
    margins = _margins(inputs, fold_of_row, folds)[:, 0] * scale + offset
    weights, rates = outcomes.weights_and_rates()
    sides = [(weights, rates * scale + offset)]
    if not regression:
        sides = [(outcomes.negatives, np.zeros(len(ids))), (outcomes.positives, np.ones(len(ids)))]
    drawn = []
    for side, (masses, labels) in enumerate(sides):
        copies = copies_drawn(masses * (fold_of_row < folds) * per_mass, ids, seed + side + 1)
        rows = np.repeat(np.arange(len(ids)), copies)
        drawn.append([ids[rows], labels[rows], margins[rows]])
    yield report(shard, rows=len(ids), drawn=np.hstack(drawn))


def _margins(inputs: Inputs, fold_of_row: Array, folds: int) -> Array:
    if "held_margins" in inputs:
        return np.sum([record.payload["margins"] for record in inputs["held_margins"]], 0)[:, None]
    return held_margins(Block(**only(inputs, "block")), inputs, fold_of_row, folds)


def put_in_order(part: int, inputs: Inputs) -> Iterator[Record]:
    held = [record.payload for record in inputs["held"]]
    order = np.argsort(np.concatenate([each["rows"] for each in held]))
    table = pa.concat_tables(each["table"] for each in held).take(order)
    for number, batch in enumerate(table.to_batches(label_scores.rows_at_once(table.num_columns))):
        yield Record(part, "predictions", number, {"table": pa.table(batch)})
    yield report(part, rows=len(table))
