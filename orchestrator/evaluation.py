"""The figures of `evaluate`, from the reports of the shards and the rankers."""

from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core import curves, groups, metrics
from orchestrator.checks import Reports, check_count, total


def binary_results(sums: dict[str, float], ranks: Reports, rate: float | None) -> dict[str, Any]:
    """`rate` is the training's, which an imported model lacks."""
    positives, negatives, pairs = _merge_ranks(ranks)
    return {
        **metrics.rates_and_loss(sums),
        "constant_logloss": metrics.constant_log_loss(positives, negatives, rate),
        "auc": pairs / (positives * negatives) if positives and negatives else None,
        **metrics.rate_errors(sums),
    }


def tracing_of(labels: list[str]) -> str:
    return "apart" if len(labels) <= curves.MOST_LABELS_APART else "together"


def label_curves(labels: list[str], ranks: Reports) -> list[dict[str, Any]]:
    """Each label's against the rest; or of many, one over every pair of a row and a label."""
    if tracing_of(labels) == "together":
        steps = curves.merged([report["steps 0"] for report in ranks])
        return [curves.curves_of(steps, by_width=True)]
    each = (ranks[i % len(ranks)][f"steps {i // len(ranks)}"] for i in range(len(labels)))
    return [{"label": n, **curves.curves_of(s)} for n, s in zip(labels, each, strict=True)]


def merged_groups(reports: Reports, by: str, rows: int) -> pa.Table:
    table = pa.concat_tables(report["groups"] for report in reports)
    groups.check_groups(len(table), by, groups.MOST_GROUPS)
    check_count("rank", "rows", int(table["rows"].to_numpy().sum()), rows)
    return table


def _merge_ranks(reports: Reports) -> tuple[float, float, float]:
    """The weight of the positives, of the negatives, and of their pairs that are in order."""
    names = ("bands", "positives", "negatives")
    _, *totals = metrics.tally(*(np.concatenate([r[name] for r in reports]) for name in names))
    pairs = metrics.ordered_pairs(*totals) + total(reports, "gain")
    return float(totals[0].sum()), float(totals[1].sum()), pairs
