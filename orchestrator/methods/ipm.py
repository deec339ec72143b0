"""Iterative Parameter Mixing: every epoch is SGD on each shard, from the last epoch's average."""

from orchestrator.plans import plan_for
from orchestrator.state import State
from orchestrator.workspace import Workspace

MIX = "avg"
SGD_PENALTY = True
MOST_EPOCHS = 10  # by default; the training loss can go on falling long after the test loss turns
_LEAST_GAIN = 1e-3


def plan(state: State) -> None:
    if state.options.l2 is not None:
        state.l2, state.l2_source = state.options.l2, "given"
    state.done = state.options.epochs == 1


def epoch(work: Workspace, state: State) -> None:
    packed, number = state.packed, len(state.history) + 1
    before = state.history[-1]["logloss"]
    loss = plan_for(work.engine, state.options).later_epoch(work, state) / packed.mass
    state.record("sgd", loss)
    state.converged = loss > before * (1 - _LEAST_GAIN)
    if state.options.epochs:
        state.done = number == state.options.epochs
    else:
        state.done = state.converged or number == MOST_EPOCHS
