"""`--oof`: each training row's prediction from a model that was fitted without it."""

from dataclasses import replace
from typing import Any

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.learners.holdout import FEW_GROUPS, FOLDS
from orchestrator.calibration import fold_links
from orchestrator.checks import Reports, check_count, total
from orchestrator.job import Job
from orchestrator.methods import lbfgs
from orchestrator.progress import Progress
from orchestrator.scoring import check_names, write_predictions
from orchestrator.state import Setup, State
from orchestrator.workspace import Workspace


def prepare(state: State, setup: Setup, shards: Reports) -> None:
    """Note the groups if they are few, and refuse what would fail only after the training."""
    options = state.options
    if options.oof:
        check_names([setup.identifying["id"]], state.labels.names if state.labels else None, "--id")
    if not options.group:
        return
    ids, sizes = np.hstack([shard["groups"] for shard in shards])
    ids, places = np.unique(ids, return_inverse=True)
    if len(ids) < (least := (options.folds or FOLDS) if options.oof else 2):
        advice = " Give fewer --folds." if len(ids) > 1 else ""
        raise HivemixError(f"--group needs {least} groups or more, and finds {len(ids)}.{advice}")
    if len(ids) <= FEW_GROUPS:
        state.groups = [ids.tolist(), np.bincount(places, sizes).astype(int).tolist()]


def write(work: Workspace, finished: State, job: Job, progress: Progress) -> dict[str, Any]:
    """It takes over the owners, so the model must have been exported. Returns its summary."""
    assert job.oof
    state = replace(finished, history=list(finished.history))
    folds, rows = state.options.folds or FOLDS, state.packed.rows
    progress.begin(f"Fitting {folds} folds")
    for number, loss in enumerate(lbfgs.fit_folds(work, state, folds), start=1):
        progress.advance(1, f"epoch {number}, out-of-fold loss {loss:.5f}")
    links = None if state.options.learner == "logistic" else fold_links(work, state, folds)
    progress.begin("Writing out-of-fold predictions")
    shards = work.run(
        "predict_held",
        reads=["block", "to_owners", "outcomes", "label_sets", "folds", "identities"],
        uses_up=["weights"],
        folds=folds,
        links=links,
        labels=state.labels and state.labels.to_plain(),
        rows=rows,
        parts=state.packed.shards,
    )
    check_count(
        "out-of-fold", "rows", total(work.run("put_in_order", uses_up=["held"]), "rows"), rows
    )
    write_predictions(work, job.oof, rows)
    return {"folds": folds, "logloss": total(shards, "loss") / state.packed.mass}
