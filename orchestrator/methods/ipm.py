"""Iterative Parameter Mixing: every epoch is SGD on each shard, from the last epoch's average."""

from typing import Any

from orchestrator.methods import sgd
from orchestrator.state import State
from orchestrator.workspace import Workspace, check_count, total

MIX = "avg"
SGD_PENALTY = True
_MOST_EPOCHS = 10  # by default; the training loss can go on falling long after the test loss turns
_LEAST_GAIN = 1e-3


def plan(state: State) -> None:
    if state.options.l2 is not None:
        state.l2, state.l2_source = state.options.l2, "given"
    state.done = state.options.epochs == 1


def epoch(work: Workspace, state: State) -> None:
    packed, number = state.packed, len(state.history) + 1
    same: dict[str, Any] = {"accepted": [False], "blend": [[1.0]], "bias": [0.0], "dtype": "f4"}
    work.run("spread", reads=["best", "share", "to_shards"], **same)
    work.drop("trial")
    reports = work.run(
        "learn",
        reads=["block", "outcomes", "to_owners"],
        uses_up=["weights"],
        sgd=sgd.later_settings(state.sgd, number),
    )
    check_count("learn", "rows", total(reports, "rows"), packed.rows)
    mixed = work.run("mix", reads=["best", "to_shards"], uses_up=["updates"], rule=MIX, bias=None)
    sgd.check_mix(mixed, packed.shards, packed.owners, number)

    before, loss = state.history[-1]["logloss"], total(reports, "loss") / packed.mass
    state.record("sgd", loss)
    state.converged = loss > before * (1 - _LEAST_GAIN)
    if state.options.epochs:
        state.done = number == state.options.epochs
    else:
        state.done = state.converged or number == _MOST_EPOCHS
