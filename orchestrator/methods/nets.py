"""`mlp`, `cnn` and `gru`: each task trains whole nets, one for each of its seeds or folds."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Recipe
from hivemix_core.nets.sizes import sizes_for
from hivemix_core.tensor_file import Nets
from orchestrator.checks import check_count, total
from orchestrator.engines.local import machine
from orchestrator.state import State
from orchestrator.support import LEARNERS_WITH, NETS
from orchestrator.workspace import Workspace

SLICE_SECONDS = 60.0  # of training between two checkpoints
_COPIES_IN_TRAINING = 3
_SIZES = [name for name, takers in LEARNERS_WITH.items() if set(takers) <= set(NETS)]


def plan(work: Workspace, state: State) -> None:
    """The nets' sizes are chosen where they are trained."""
    state.own = _agenda(work, state, [None])
    if work.engine.name == "local":  # an executor's memory is not known
        _check_room(state, len(state.own["to_do"]))


def epoch(work: Workspace, state: State) -> None:
    """One slice. Until the last, the history only shows how far the nets have come."""
    sizes, nets = _slice(work, state, "net"), state.own["facts"]
    if any(state.own["to_do"]):
        while len(state.history) < sum(len(net["history"]) for net in nets) // len(nets):
            state.record("adam", _latest_loss(state))
        return
    state.history.clear()
    for losses in zip(*(net["history"] for net in nets), strict=False):
        state.record("adam", _mean_loss(state, losses))
    held = [net["held_loss"] for net in nets if "held_loss" in net]
    loss = _mean_loss(state, held) if held else _latest_loss(state)
    state.validation |= {"kind": "single held-out" if held else "training", "logloss": loss}
    state.scoring = {"nets": {"seeds": len(nets), "sizes": sizes}}
    state.more = {"seeds": len(nets), "learning_rate": sizes["learning_rate"]}
    state.done, state.converged = True, not state.options.epochs


def fit_folds(work: Workspace, state: State, folds: int, fitted: int) -> Iterator[float]:
    """Yields training losses, since the nets see their held rows only at the end."""
    state.own = _agenda(work, state, range(fitted))
    while any(state.own["to_do"]):
        work.sweep()
        _slice(work, state, "held_margins")
        yield _latest_loss(state)


def export(work: Workspace, state: State) -> int:
    return state.packed.features


def fetch(work: Workspace) -> Nets:
    (names,) = (record.payload["names"] for record in work.collect("names"))
    features = pa.table({"feature": names, "weight": np.arange(len(names), dtype=np.float64)})
    records = sorted(work.collect("net"), key=lambda record: record.part)
    return Nets(features, [record.payload for record in records])


def _check_room(state: State, at_once: int) -> None:
    """The system would kill the process, with no word of why."""
    options, features = state.options, state.packed.features
    given = {name: value for name in ("layers", "embedding") if (value := getattr(options, name))}
    width = sizes_for(options.learner, state.packed.rows, [], given).table_width(options.learner)
    copies = _COPIES_IN_TRAINING * at_once + (options.seeds or 1) - at_once
    if (needed := 4 * features * width * copies) > machine.memory():
        raise HivemixError(
            f"the first layer for {features:,} features needs {needed / 1e9:,.0f} GB, more than "
            "this machine has. Drop rare features with --min-count, or give fewer --seeds."
        )


def _agenda(work: Workspace, state: State, left_out: Sequence[int | None]) -> dict[str, Any]:
    """For each task, the nets that it has yet to finish; and for each net, its latest facts."""
    pairs = itertools.product(left_out, state.options.all_seeds)
    nets = [[number, seed, fold] for number, (fold, seed) in enumerate(pairs)]
    tasks = min(len(nets), work.engine.slots)
    to_do = [nets[task::tasks] for task in range(tasks)]
    return {"to_do": to_do, "facts": [{"history": []} for _ in nets]}


def _slice(work: Workspace, state: State, made: str) -> dict[str, Any]:
    """Train for a while, and add to the relations of the kind `made`. Returns the nets' sizes.

    The rows are sent afresh each time, or else a checkpoint would hold a copy for each task.
    """
    options, to_do = state.options, state.own["to_do"]
    tasks = [task for task, nets in enumerate(to_do) if nets]
    prefixes = [column.word_prefix for column in Recipe.from_plain(state.reading["recipe"]).texts]
    reads = ["block", "outcomes", "folds", "names", "share", "to_shards"]
    work.run("send_to_nets", reads=reads, tasks=tasks, prefixes=prefixes)
    given: dict[str, Any] = {n: getattr(options, n) for n in (*_SIZES, "learning_rate", "epochs")}
    work.set("made before", work.relations.pop(made, []))
    work.set("paused before", work.relations.pop("paused_net", []))
    reports = work.run(
        "train_nets",
        reads=["paused before"],
        uses_up=["net_rows", "net_features"],
        kind=options.learner,
        given={name: value for name, value in given.items() if value is not None},
        texts=len(prefixes),
        regression=options.regression,
        nets=to_do,
        share=1 / (options.seeds or 1),
        threads=work.engine.threads_for(len(to_do)),
        seconds=SLICE_SECONDS,
    )
    check_count("train", "rows", total(reports, "rows"), len(tasks) * state.packed.rows)
    work.set(made, [*work.relations["made before"], *work.relations.get(made, [])])
    for kind in ("made before", "paused before"):
        work.set(kind, [])
    for task, report in zip(tasks, reports, strict=True):
        for net in report["nets"]:
            state.own["facts"][net["number"]] = net
        del to_do[task][: sum("paused" not in net for net in report["nets"])]
    return reports[0]["sizes"]


def _latest_loss(state: State) -> float:
    losses = [net["history"][-1] for net in state.own["facts"] if net["history"]]
    return _mean_loss(state, losses) if losses else state.constant_loss


def _mean_loss(state: State, losses: Sequence[float]) -> float:
    return float(np.mean(losses)) / (2 if state.options.regression else 1)
