"""What becomes of a shard's margins: predictions, or the sums that evaluate them."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core import curves, groups, label_scores, metrics, regression, residuals
from hivemix_core.explanations import explanation_columns
from hivemix_core.jit import Array
from hivemix_core.layouts import kept_column
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.look_up import margins_of


def score(shard: int, inputs: Inputs, *, model: dict[str, Any], **wanted: Any) -> Iterator[Record]:
    return scored(shard, inputs, margins_of(inputs, model), **wanted)


def scored(
    shard: int,
    inputs: Inputs,
    margins: Array,
    *,
    rankers: int = 0,
    number: dict[str, Any] | None = None,
    member: int = 0,
    sampled: float = 0,
) -> Iterator[Record]:
    """Emit the margins; or, to evaluate, the loss and a tally of the predictions for `rankers`.

    For regression, `number` holds the last arguments of `regression.row_sums`. `member` numbers
    the models of a blend. `sampled` is the share of a regression's rows to report for residuals.
    """
    if not rankers:
        yield Record(shard, "margins", member, {"margins": margins, "number": number})
        yield report(shard, rows=len(margins))
        return
    facts = {}
    if number:
        amounts = only(inputs, "amounts")
        each_row = functools.partial(regression.row_sums, margins, **amounts, **number)
        if sampled:
            facts["sample"] = residuals.sample_of(
                shard, sampled, margins, **amounts, log=number["log"]
            )
    else:
        outcomes = only(inputs, "outcomes")
        masses = outcomes["positives"], outcomes["negatives"]
        each_row = functools.partial(metrics.row_sums, margins, *masses)
        tallied = metrics.tally(metrics.probabilities(margins), *masses)
        bands = metrics.bands_of(tallied[0])
        edges = np.searchsorted(bands, np.arange(bands[0], bands[-1] + 2, dtype=bands.dtype))
        runs = [slice(*run) for run in itertools.pairwise(edges.tolist())]  # one for each band
        for ranker in range(rankers):
            mine = runs[(ranker - int(bands[0])) % rankers :: rankers]
            parts = (np.concatenate([each[:0], *(each[run] for run in mine)]) for each in tallied)
            yield Record(ranker, "tallies", shard, dict(zip(_TALLY, parts, strict=True)))
    if "groups" in inputs:
        tables = groups.group_sums(only(inputs, "groups"), each_row(), rankers)
        for ranker, table in enumerate(tables):
            yield Record(ranker, "group_sums", shard, {"table": table})
    sums = {name: float(each.sum(dtype=float)) for name, each in each_row()}
    yield report(shard, rows=len(margins), sums=sums, **facts)


def attach(shard: int, inputs: Inputs, *, layout: str, keep: list[str]) -> Iterator[Record]:
    """Put the predictions beside the rows that they are for."""
    scored, done = only(inputs, "margins"), 0
    for record in inputs["rows"]:
        rows, ids = record.payload["table"], record.payload["ids"]
        table = with_predictions(rows, ids, layout, keep, scored, done)
        yield Record(shard, "predictions", record.part, {"table": table})
        done += len(ids)
    yield report(shard, rows=done)


def with_predictions(
    rows: pa.Table, ids: Array, layout: str, keep: Sequence[str], scored: Payload, start: int
) -> pa.Table:
    """`scored` is a record of kind `margins`, in which these rows begin at `start`."""
    columns = {name: kept_column(rows, layout, name, ids) for name in keep}
    if "actual" in scored:
        actual = scored["actual"].slice(start, len(ids))
        return pa.table(columns | dict(zip(actual.column_names, actual.columns, strict=True)))
    scores = scored["margins"][some := slice(start, start + len(ids))]
    if "names" in scored:
        columns |= label_scores.columns_of(scores, scored["task"], scored["names"])
    else:
        columns["prediction"] = predictions(scores, scored["number"])
    return pa.table(columns | (explanation_columns(scored, some) if "top" in scored else {}))


def batches_of(scored: Payload) -> Iterator[range]:
    """The rows of a record of kind `margins`, as many at a time as are worth writing together."""
    count, *labels = scored["actual" if "actual" in scored else "margins"].shape
    step = label_scores.rows_at_once(max(sum(labels) + 2 * scored.get("top", 0), 4))
    return (range(start, min(start + step, count)) for start in range(0, count, step))


def predictions(margins: Array, number: dict[str, Any] | None) -> Array:
    return (
        regression.predictions(margins, number["log"]) if number else metrics.probabilities(margins)
    )


_TALLY = ("scores", "positives", "negatives")


def rank(
    ranker: int, inputs: Inputs, *, by: dict[str, Any] | None = None, traced: bool = False
) -> Iterator[Record]:
    """Report each band's totals, and what knowing the order inside the bands adds to the AUC.

    With `by`, as `pack_to_score` takes it, also report the sums of this ranker's groups. If
    the curves are `traced`, also report its steps of them.
    """
    facts: dict[str, Any] = {}
    if by:
        facts["groups"] = groups.merged([part.payload["table"] for part in inputs["group_sums"]])
        groups.check_groups(len(facts["groups"]), by["column"], by["most"])
    if "tallies" not in inputs:  # regression has none
        yield report(ranker, **facts)
        return
    parts = [record.payload for record in inputs["tallies"]]
    columns: list[Array] = [np.concatenate([part[name] for part in parts]) for name in _TALLY]
    scores, *masses = metrics.tally(*columns)
    if traced:
        facts["steps"] = curves.steps_of(scores, *masses)
    bands, *totals = metrics.tally(metrics.bands_of(scores), *masses)
    gain = metrics.ordered_pairs(*masses) - metrics.ordered_pairs(*totals)
    yield report(ranker, bands=bands, positives=totals[0], negatives=totals[1], gain=gain, **facts)
