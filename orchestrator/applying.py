"""Bringing a stored model to packed shards, whichever kind of model it is."""

from collections.abc import Callable
from typing import Any

from hivemix_core.model_file import models_in
from orchestrator.checks import Reports, check_count, total
from orchestrator.weights import Weights, relation_of
from orchestrator.workspace import Workspace

_FEATURES = ["block", "to_owners"]
_OUTCOMES = ["outcomes", "amounts", "found_labels", "groups"]


def apply_model(
    work: Workspace,
    weights: Weights,
    settings: dict[str, Any],
    pack: Callable[[dict[str, Any]], None],
    shards: int,
    owners: int,
    wanted: dict[str, Any],
) -> Reports:
    """`pack` packs the rows by a recipe. `wanted` are the parameters of `stages.scoring.scored`."""
    pack(settings["recipe"])
    reports = _score(work, weights, settings, owners, wanted)
    work.drop("keys", *_FEATURES, *_OUTCOMES)
    return reports


def _score(
    work: Workspace, weights: Weights, settings: dict[str, Any], owners: int, wanted: dict[str, Any]
) -> Reports:
    labels = settings.get("labels")
    model = {name: settings[name] for name in ("ensemble", "factors") if name in settings}
    work.set("model", [relation_of(weights, work.engine)])
    work.run("load", uses_up=["model"], owners=owners, labels=labels and labels["names"])
    models = models_in(settings) if labels or settings.get("ensemble") else 0
    owned = work.run("look_up", reads=["keys"], uses_up=["owned"], models=models)
    check_count("look-up", "weights", total(owned, "weights"), len(weights))
    stage, how = ("score_labels", wanted) if labels else ("score", wanted | {"model": model})
    return work.run(stage, reads=[*_FEATURES, *_OUTCOMES], uses_up=["weights"], **how)
