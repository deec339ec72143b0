"""For `--oof` and blends: each row's prediction from a model that was fitted without it."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.jit import Array
from hivemix_core.learners.holdout import FEW_GROUPS, FOLDS
from orchestrator.calibration import fold_links
from orchestrator.checks import Reports, check_count, total
from orchestrator.folds import hold_out
from orchestrator.job import Job
from orchestrator.methods import method_for
from orchestrator.predictions import check_names, write_predictions
from orchestrator.progress import Progress
from orchestrator.state import Setup, State
from orchestrator.summary import as_reported
from orchestrator.workspace import Workspace

_SHARD_STATE = ["block", "to_owners", "outcomes", "folds"]
_ENOUGH_TO_BLEND = 10_000  # held-out events of the rarer class
_MOST_TO_BLEND = 500_000


def prepare(state: State, setup: Setup, shards: Reports) -> None:
    """Note the groups if they are few, and refuse what would fail only after the training."""
    options = state.options
    if options.oof:
        check_names([setup.identifying["id"]], state.labels.names if state.labels else None, "--id")
    if not options.group:
        return
    ids, sizes = np.hstack([shard["groups"] for shard in shards])
    ids, places = np.unique(ids, return_inverse=True)
    if len(ids) < (least := (options.folds or FOLDS) if options.oof or options.blended else 2):
        advice = " Give fewer --folds." if len(ids) > 1 else ""
        raise HivemixError(f"--group needs {least} groups or more, and finds {len(ids)}.{advice}")
    if len(ids) <= FEW_GROUPS:
        state.groups = [ids.tolist(), np.bincount(places, sizes).astype(int).tolist()]


def write(work: Workspace, finished: State, job: Job, progress: Progress) -> dict[str, Any]:
    """It takes over the owners, so the model must have been exported. Returns its summary."""
    assert job.oof
    folds, rows = finished.options.folds or FOLDS, finished.packed.rows
    state, _ = _fit_folds(work, finished, folds, progress)
    links = fold_links(work, state, folds) if state.options.needs_calibration else None
    progress.begin("Writing out-of-fold predictions")
    shards = work.run(
        "predict_held",
        reads=[*_SHARD_STATE, "label_sets", "identities"],
        uses_up=["weights", "held_margins"],
        folds=folds,
        links=links,
        labels=state.labels and state.labels.to_plain(),
        target=state.reading["target"],
        rows=rows,
        parts=state.packed.shards,
    )
    check_count(
        "out-of-fold", "rows", total(work.run("put_in_order", uses_up=["held"]), "rows"), rows
    )
    write_predictions(work, job.oof, rows)
    loss = total(shards, "loss") / state.packed.mass
    return as_reported(state, {"folds": folds, "logloss": loss})


def sample(work: Workspace, finished: State, progress: Progress) -> Array:
    """Enough held-out events for a blend: their rows' ids, their labels and their margins.

    Which events are drawn depends on the rows and the seed alone. As for `write`, the model must
    have been exported.
    """
    packed, folds = finished.packed, finished.options.folds or FOLDS
    rarer = min(packed.positive_events, packed.negative_events)
    fitted = min(math.ceil(folds * _ENOUGH_TO_BLEND / rarer), folds)
    state, mass = _fit_folds(work, finished, fitted, progress)
    events = packed.positive_events + packed.negative_events
    link = state.calibration
    shards = work.run(
        "sample_held",
        reads=[*_SHARD_STATE, "row_ids"],
        uses_up=["weights", "held_margins"],
        folds=fitted,
        link=(link["scale"], link["offset"]) if link else state.scaling,
        regression=state.options.regression,
        # Rounded, since the last digits of the sums depend on the shards.
        per_mass=float(f"{min(events / packed.mass, _MOST_TO_BLEND / (mass or 1)):.6g}"),
        seed=state.options.seed,
    )
    check_count("out-of-fold", "rows", total(shards, "rows"), packed.rows)
    drawn = np.hstack([shard["drawn"] for shard in shards])
    return drawn[:, np.lexsort(drawn[1::-1])]


def _fit_folds(
    work: Workspace, finished: State, fitted: int, progress: Progress
) -> tuple[State, float]:
    """Returns the state of their descent, and the mass that they hold out."""
    state = replace(finished, history=list(finished.history), own=copy.deepcopy(finished.own))
    folds = state.options.folds or FOLDS
    progress.begin(f"Fitting {fitted} of {folds} folds")
    held = hold_out(work, state, fitted, of=folds)
    for number, loss in enumerate(method_for(state.options).fit_folds(work, state, folds, fitted)):
        progress.epoch_done(**as_reported(state, {"epoch": number + 1, "loss": loss}))
    return state, held.mass
