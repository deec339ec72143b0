"""Several learners as one model: each is trained, and a stacker learns from their held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Recipe
from hivemix_core.formats.files import is_paths, listed_paths
from hivemix_core.formats.source import Source
from hivemix_core.jit import Array
from hivemix_core.records import Record
from hivemix_core.stacking.of_margins import fit_stacker
from hivemix_core.tensor_file import Members, Nets
from orchestrator import out_of_fold, scheduler
from orchestrator.checkpoints import Checkpoint
from orchestrator.engines.base import Engine
from orchestrator.job import Job, check_job
from orchestrator.progress import Progress
from orchestrator.workspace import Workspace

# What a blend takes from its first model.
_SHARED = ("recipe", "target", "layout", "arrays", "ignore", "fixed", "profile")
_SUMMARY = (
    "method",
    "rows",
    "task",
    "constant",
    "positive_rate",
    "shards",
    "owners",
    "seed",
    "warnings",
)


def train(
    engine: Engine, jobs: Sequence[Job], progress: Progress, checkpoint: Checkpoint
) -> tuple[Members, dict[str, Any]]:
    for job in jobs:
        check_job(engine, job)
    source, judged = _rereadable(jobs[0].source), jobs[0].validation
    judged = judged and _rereadable(judged)
    jobs = [replace(job, source=source, validation=judged) for job in jobs]
    weights, members, drawn = zip(
        *(_member(engine, job, progress, checkpoint) for job in jobs), strict=True
    )
    row_ids, labels, _ = drawn[0]
    if not all(np.array_equal(each[0], row_ids) for each in drawn):
        raise HivemixError("the blend's models held out different rows. Has the data changed?")
    first, margins = members[0], np.column_stack([each[2] for each in drawn])
    task = first["target"].get("task", "binary")
    stacker, losses = fit_stacker(task, margins, labels, row_ids, jobs[0].options.seed, progress)

    constant, *singles, blended = losses
    loss = "logloss" if task == "binary" else "rmsle" if first["target"]["log"] else "rmse"
    names = _names(members)
    training = {name: first["training"][name] for name in _SUMMARY if name in first["training"]}
    training |= {
        "learner": ",".join(dict.fromkeys(member["learner"] for member in members)),
        "features": max(member["training"]["features"] for member in members),
        "validation": {"kind": "out-of-fold", loss: blended, f"constant_{loss}": constant},
        "members": [{"name": n, loss: each} for n, each in zip(names, singles, strict=True)],
        "stackers": stacker["members"],
    }
    settings = {"learner": training["learner"]} | {n: first[n] for n in _SHARED if n in first}
    settings |= {"members": list(members), "stacker": stacker, "training": training}
    return Members(list(weights)), settings


def _rereadable(source: Source) -> Source:
    """Each of the models reads the rows for itself."""
    if isinstance(source.data, pa.RecordBatchReader):
        return replace(source, data=source.data.read_all())
    if is_paths(source.data) and any(Path(each).is_fifo() for each in listed_paths(source.data)):
        raise HivemixError("a blend reads its data once for each learner, so it cannot be a pipe.")
    return source


def _member(
    engine: Engine, job: Job, progress: Progress, checkpoint: Checkpoint
) -> tuple[Any, dict[str, Any], Array]:
    work = Workspace(engine, {})
    try:
        checkpoint.recognise(work, state := scheduler.first_epoch(work, job, progress))
        if records := checkpoint.member():
            return _member_in(records)
        state, count = scheduler.later_epochs(work, state, progress, checkpoint)
        weights, settings = scheduler.delivered(work, state, count, None)
        work.drop("model", "net")
        member = weights, settings, out_of_fold.sample(work, state, progress)
        checkpoint.save_member(work, _records_of(*member))
        return member
    finally:
        work.clear()


def _records_of(weights: Any, settings: dict[str, Any], drawn: Array) -> list[Record]:
    table, nets = (
        (weights.features, weights.tensors) if isinstance(weights, Nets) else (weights, [])
    )
    payloads = [{"table": table, "settings": settings, "drawn": drawn}, *nets]
    return [Record(0, "member", part, payload) for part, payload in enumerate(payloads)]


def _member_in(records: list[Record]) -> tuple[Any, dict[str, Any], Array]:
    first, *nets = (record.payload for record in records)
    return Nets(first["table"], nets) if nets else first["table"], first["settings"], first["drawn"]


def _names(members: Sequence[dict[str, Any]]) -> list[str]:
    """A learner that is there twice is told apart by its weighting."""
    learners = [member["learner"] for member in members]
    return [
        f"{name} {Recipe.from_plain(member['recipe']).texts[0].weighting}"
        if learners.count(name) > 1
        else name
        for name, member in zip(learners, members, strict=True)
    ]
