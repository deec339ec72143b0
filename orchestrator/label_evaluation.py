"""Evaluating a model of many labels: where the true ones are, and what the reports add up to."""

from dataclasses import replace
from typing import Any

import numpy as np

from hivemix_core import label_scores, metrics
from hivemix_core.errors import HivemixError
from hivemix_core.features.labels import in_order
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import folded, listed
from orchestrator.checks import Reports, check_count, total


def outcome(given: Target, trained: Target, labels: dict[str, Any], by: str | None) -> Target:
    """Columns are matched to the labels by name. If none has a label's name, they go in order."""
    task, names = labels["task"], labels["names"]
    if by:
        raise HivemixError(f"--by does not go with a {task} model. Pick the rows with --where.")
    if task == "multilabel" and given.label != trained.label:
        given = given.as_list() or given
    if not given.labels:
        return replace(given, task=task)
    if task == "multiclass":
        raise HivemixError("this model has one column of classes, and several are given.")
    own = given.names or given.labels
    if sorted(own) == sorted(names):
        return given
    by_name = {folded(name): name for name in names}
    found = [by_name[folded(name)] for name in own if folded(name) in by_name]
    if len(own) != len(names) or len(set(found)) not in (0, len(names)):
        raise HivemixError(f"give a column for each of the model's labels: {listed(names)}.")
    return replace(given, names=found or names)


def results(settings: dict[str, Any], shards: Reports, rankers: Reports) -> dict[str, Any]:
    task, names = settings["labels"]["task"], settings["labels"]["names"]
    check_count("rank", "labels", sum(len(ranker["labels"]) for ranker in rankers), len(names))
    sums = [rankers[i % len(rankers)]["labels"][i // len(rankers)] for i in range(len(names))]
    each = [_of_label(name, some) for name, some in zip(names, sums, strict=True)]
    aucs = [label["auc"] for label in each if label["auc"] is not None]
    weight, positives = total(shards, "positives"), np.array([some["positives"] for some in sums])
    rates = np.array(settings["training"]["positive_rates"])
    unknown = {name for shard in shards for name in shard["labels"]} - set(names)
    return {
        "rows": total(shards, "rows"),
        "outcome": task,
        "weight": weight,
        "logloss": total(shards, "loss") / weight,
        "constant_logloss": label_scores.constant_loss(positives, weight, rates, task),
        "auc": float(np.mean(aucs)) if aucs else None,
        "accuracy" if task == "multiclass" else "precision_at_1": total(shards, "hits") / weight,
        "labels": each,
        "unknown_labels": in_order(list(unknown)),
    }


def _of_label(name: str, sums: dict[str, float]) -> dict[str, Any]:
    pairs = sums["positives"] * sums["negatives"]
    auc = sums["pairs"] / pairs if pairs else None
    return {"label": name, **metrics.rates_and_loss(sums), "auc": auc}
