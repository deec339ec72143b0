"""Iterative Parameter Mixing: every epoch is SGD on each shard, from the last epoch's mix."""

from orchestrator import validation
from orchestrator.plans import plan_for
from orchestrator.state import State
from orchestrator.workspace import Workspace

MOST_EPOCHS = 10  # by default; the training loss can go on falling long after the test loss turns
_LEAST_GAIN = 1e-3
_PATIENCE = 2  # epochs that do no better on the validation rows


def plan(work: Workspace, state: State) -> None:
    if state.options.l2 is not None:
        state.l2, state.l2_source = state.options.l2, "given"
    state.done = state.options.epochs == 1
    if state.watch:
        validation.note_mix(work, state)


def epoch(work: Workspace, state: State) -> None:
    packed, number = state.packed, len(state.history) + 1
    before = state.last_loss
    loss = plan_for(work.engine, state.options).later_epoch(work, state) / packed.mass
    state.record("sgd", loss)
    state.converged = loss > before * (1 - _LEAST_GAIN)
    if state.options.epochs:
        state.done = number == state.options.epochs
    else:
        state.done = state.converged or number == MOST_EPOCHS
    if state.watch and validation.note_mix(work, state) == _PATIENCE:
        state.done = state.more["stopped_early"] = True
