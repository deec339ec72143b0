"""`mlp`, `cnn` and `gru`: each task trains whole nets, one for each of its seeds or folds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.features.recipe import Recipe
from hivemix_core.tensor_file import Nets
from orchestrator.checks import Reports, check_count, total
from orchestrator.state import State
from orchestrator.support import LEARNERS_WITH, NETS
from orchestrator.workspace import Workspace

_SIZES = [name for name, takers in LEARNERS_WITH.items() if set(takers) <= set(NETS)]


def plan(work: Workspace, state: State) -> None:
    """There is nothing to decide: the nets' sizes are chosen where they are trained."""


def epoch(work: Workspace, state: State) -> None:
    """All of the nets' epochs at once. The history has their mean losses."""
    tasks = _train(work, state, [None])
    nets = [net for task in tasks for net in task["nets"]]
    for losses in zip(*(net["history"] for net in nets), strict=False):
        state.record("adam", _mean_loss(state, losses))
    held = [net["held_loss"] for net in nets if net.get("held_loss") is not None]
    loss = (
        _mean_loss(state, held)
        if held
        else state.last_loss
        if state.history
        else state.constant_loss
    )
    state.validation |= {"kind": "single held-out" if held else "training", "logloss": loss}
    state.scoring = {"nets": {"seeds": len(nets), "sizes": tasks[0]["sizes"]}}
    state.more = {"seeds": len(nets), "learning_rate": tasks[0]["sizes"]["learning_rate"]}
    state.done, state.converged = True, not state.options.epochs


def fit_folds(work: Workspace, state: State, folds: int, fitted: int) -> Iterator[float]:
    _train(work, state, range(fitted))
    return iter(())


def export(work: Workspace, state: State) -> int:
    return state.packed.features


def fetch(work: Workspace) -> Nets:
    (names,) = (record.payload["names"] for record in work.collect("names"))
    features = pa.table({"feature": names, "weight": np.arange(len(names), dtype=np.float64)})
    records = sorted(work.collect("net"), key=lambda record: record.part)
    return Nets(features, [record.payload for record in records])


def _train(work: Workspace, state: State, left_out: Sequence[int | None]) -> Reports:
    options, seeds = state.options, state.options.seeds or 1
    pairs = [(options.seed + i, fold) for fold in left_out for i in range(seeds)]
    nets = [[number, *pair] for number, pair in enumerate(pairs)]
    tasks = min(len(nets), work.engine.slots)
    prefixes = [column.word_prefix for column in Recipe.from_plain(state.reading["recipe"]).texts]
    reads = ["block", "outcomes", "folds", "names", "share", "to_shards"]
    work.run("send_to_nets", reads=reads, tasks=tasks, prefixes=prefixes)
    given: dict[str, Any] = {n: getattr(options, n) for n in (*_SIZES, "learning_rate", "epochs")}
    reports = work.run(
        "train_nets",
        uses_up=["net_rows", "net_features"],
        kind=options.learner,
        given={name: value for name, value in given.items() if value is not None},
        texts=len(prefixes),
        regression=options.regression,
        nets=[nets[task::tasks] for task in range(tasks)],
        share=1 / seeds,
        threads=work.engine.threads_for(tasks),
    )
    check_count("train", "rows", total(reports, "rows"), tasks * state.packed.rows)
    return reports


def _mean_loss(state: State, losses: Sequence[float]) -> float:
    return float(np.mean(losses)) / (2 if state.options.regression else 1)
