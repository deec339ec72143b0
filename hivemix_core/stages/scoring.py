"""Scoring packed shards. Weights come from owners, so no task needs the whole model."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core import metrics
from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.features.cells import Cells
from hivemix_core.features.keys import KeyIndex, keys_of, split_by_owner
from hivemix_core.jit import Array
from hivemix_core.layouts import LINE, TEXT_LAYOUTS
from hivemix_core.learners.passes import margins
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.routes import paired, read_routes, weight_table


def load(part: int, inputs: Inputs, *, owners: int) -> Iterator[Record]:
    """Send a part of a `(feature, weight)` relation to its owners."""
    table = pa.concat_tables(record.payload["table"] for record in inputs["model"])
    keys, weights = keys_of(Cells(table, "feature").text()), table["weight"].to_numpy()
    for owner, places in enumerate(split_by_owner(keys, owners)):
        yield Record(owner, "owned", part, {"keys": keys[places], "weights": weights[places]})


def look_up(owner: int, inputs: Inputs) -> Iterator[Record]:
    """Answer each shard's keys with their weights. A feature that the model lacks has weight 0."""
    parts = [record.payload for record in inputs.get("owned", ())]
    size = sum(len(part["keys"]) for part in parts)
    index, weights = KeyIndex(expected=size), np.zeros(size + 1)
    for part in parts:
        weights[index.add(part["keys"])[0]] = part["weights"]
    for request in inputs["keys"]:
        found = weights.take(index.find(request.payload["keys"]))
        yield Record(request.part, "weights", owner, {"weights": found[None]})
    yield report(owner, weights=size)


def score(shard: int, inputs: Inputs, *, rankers: int) -> Iterator[Record]:
    """Emit the margins; or, to evaluate, the loss and a tally of the predictions for `rankers`."""
    table = weight_table(paired(read_routes(inputs, "to_owners"), inputs["weights"], "weights"))
    scores = margins(Block(**only(inputs, "block")), table)
    if not rankers:
        yield Record(shard, "margins", 0, {"margins": scores})
        yield report(shard, rows=len(scores))
        return
    outcomes = only(inputs, "outcomes")
    masses = outcomes["positives"], outcomes["negatives"]
    tallied = metrics.tally(metrics.probabilities(scores), *masses)
    destinations = metrics.bands_of(tallied[0]) % rankers
    for ranker in range(rankers):
        parts = (column[destinations == ranker] for column in tallied)
        yield Record(ranker, "tallies", shard, dict(zip(_TALLY, parts, strict=True)))
    sums = {name: float(each.sum(dtype=float)) for name, each in metrics.row_sums(scores, *masses)}
    yield report(shard, rows=len(scores), sums=sums)


def attach(shard: int, inputs: Inputs, *, layout: str, keep: list[str]) -> Iterator[Record]:
    """Put the predictions beside the rows that they are for."""
    scores, done = only(inputs, "margins")["margins"], 0
    for record in inputs["rows"]:
        count = len(record.payload["ids"])
        table = with_predictions(record.payload["table"], layout, keep, scores[done : done + count])
        yield Record(shard, "predictions", record.part, {"table": table})
        done += count
    yield report(shard, rows=done)


def with_predictions(rows: pa.Table, layout: str, keep: Sequence[str], scores: Array) -> pa.Table:
    columns = {name: _kept(rows, layout, name) for name in keep}
    return pa.table(columns | {"prediction": metrics.probabilities(scores)})


def _kept(rows: pa.Table, layout: str, name: str) -> pa.ChunkedArray:
    if layout == "vw" and name == "tag":
        from hivemix_core.features.sparse_text import vw_tags

        return vw_tags(rows[LINE])
    if layout in TEXT_LAYOUTS and name == LINE:
        return pc.replace_substring_regex(rows[LINE], r"(?s)[\r\n].*", "")
    if layout != "table":
        raise HivemixError(
            f"cannot keep {name!r}: only tables have columns. Text has a 'line', and VW text a "
            "'tag'."
        )
    return rows[name]


_TALLY = ("scores", "positives", "negatives")


def rank(ranker: int, inputs: Inputs) -> Iterator[Record]:
    """Report each band's totals, and what knowing the order inside the bands adds to the AUC."""
    parts = [record.payload for record in inputs["tallies"]]
    columns: list[Array] = [np.concatenate([part[name] for part in parts]) for name in _TALLY]
    scores, *masses = metrics.tally(*columns)
    bands, *totals = metrics.tally(metrics.bands_of(scores), *masses)
    gain = metrics.ordered_pairs(*masses) - metrics.ordered_pairs(*totals)
    yield report(ranker, bands=bands, positives=totals[0], negatives=totals[1], gain=gain)
