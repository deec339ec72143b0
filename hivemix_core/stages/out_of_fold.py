"""Predicting each training row by the model that has not seen it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core import label_scores, metrics
from hivemix_core.features.block import Block
from hivemix_core.features.labels import LabelSets
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.labels import held_margins


def predict_held(
    shard: int,
    inputs: Inputs,
    *,
    folds: int,
    links: list[Any] | None,
    labels: dict[str, Any] | None,
    rows: int,
    parts: int,
) -> Iterator[Record]:
    """Send the rows' ids and predictions to `parts` that each take a run of all the `rows`.

    `links` are the scales and the offsets that make log odds of the margins, by fold and label.
    """
    block, outcomes = Block(**only(inputs, "block")), only(inputs, "outcomes")
    margins = held_margins(block, inputs, fold_of_row := only(inputs, "folds")["of_row"], folds)
    if links:
        scales, offsets = np.array(links)
        margins = margins * scales[fold_of_row] + offsets[fold_of_row]
    if labels:
        sets, weights = LabelSets(**only(inputs, "label_sets")), outcomes["positives"]
        loss = label_scores.summed_loss(margins, sets, weights, labels["task"])
        columns = label_scores.columns_of(margins, **labels)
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


def put_in_order(part: int, inputs: Inputs) -> Iterator[Record]:
    held = [record.payload for record in inputs["held"]]
    order = np.argsort(np.concatenate([each["rows"] for each in held]))
    table = pa.concat_tables(each["table"] for each in held).take(order)
    for number, batch in enumerate(table.to_batches(label_scores.rows_at_once(table.num_columns))):
        yield Record(part, "predictions", number, {"table": pa.table(batch)})
    yield report(part, rows=len(table))
