"""Scoring with a model of many labels, whose weights reach the shards as an ensemble's do."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core import curves, label_scores, members, metrics
from hivemix_core.features.labels import numbered
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.look_up import block_and_lists


def score_labels(
    shard: int, inputs: Inputs, *, task: str, names: list[str], rankers: int
) -> Iterator[Record]:
    """As `score`. Each of the `rankers` gets all the predictions for some of the labels."""
    margins = members.margins(*block_and_lists(inputs), len(names))
    if not rankers:
        yield Record(shard, "margins", 0, {"margins": margins, "task": task, "names": names})
        yield report(shard, rows=len(margins))
        return
    sets = numbered(only(inputs, "found_labels"), names)
    weights, marks = only(inputs, "outcomes")["positives"], sets.marks(len(names))
    odds = label_scores.log_odds(margins, task).T
    for ranker in range(rankers):
        mine = {"odds": odds[ranker::rankers].astype(np.float32), "marks": marks[ranker::rankers]}
        yield Record(ranker, "tallies", shard, mine | {"weights": weights})
    hits = marks[margins.argmax(axis=1), np.arange(len(weights))]
    yield report(
        shard,
        rows=len(margins),
        loss=label_scores.summed_loss(margins, sets, weights, task),
        hits=float(weights[hits].sum(dtype=float)),
    )


def rank_labels(ranker: int, inputs: Inputs, *, traced: str | None = None) -> Iterator[Record]:
    """Report the sums and the ordered pairs of each of this ranker's labels.

    Their curves may be `traced`, `apart` or `together`.
    """
    steps = []
    parts = [record.payload for record in inputs["tallies"]]
    weights, labels = np.concatenate([part["weights"] for part in parts]), []
    for label in range(len(parts[0]["odds"])):
        odds, marks = (
            np.concatenate([p[name][label] for p in parts]) for name in ("odds", "marks")
        )
        odds, masses = odds.astype(np.float64), (weights * marks, weights * ~marks)
        sums = {
            name: float(each.sum(dtype=float)) for name, each in metrics.row_sums(odds, *masses)
        }
        scores, *tallied = metrics.tally(metrics.probabilities(odds), *masses)
        labels.append(sums | {"pairs": metrics.ordered_pairs(*tallied)})
        if traced:
            steps.append(curves.steps_of(scores, *tallied))
    steps = [curves.merged(steps)] if traced == "together" else steps
    yield report(ranker, labels=labels, **{f"steps {i}": each for i, each in enumerate(steps)})


def actual(shard: int, inputs: Inputs, *, names: list[str]) -> Iterator[Record]:
    """The rows' own labels, as numbers or as 0 and 1, in the place of their margins."""
    if "amounts" in inputs:
        columns = [only(inputs, "amounts")["labels"]]
    else:
        columns = list(numbered(only(inputs, "found_labels"), names).marks(len(names)).view("i1"))
    yield Record(shard, "margins", 0, {"actual": pa.table(columns, names)})
    yield report(shard, rows=len(columns[0]))
