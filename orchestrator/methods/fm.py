"""`fm`: the linear model that `lbfgs` finds, and then a machine that learns what that one lacks.

The machine first learns beside the search's linear models, which have not seen the held-out rows.
The best one then goes on from there with all the rows, beside the last linear model.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from hivemix_core.learners.holdout import FOLDS
from orchestrator import factor_schedule, machines
from orchestrator.checks import check_count, total
from orchestrator.factor_schedule import FIRST_RATE, STRENGTHS, Schedule
from orchestrator.folds import hold_out
from orchestrator.l2_search import Search
from orchestrator.methods import lbfgs
from orchestrator.state import State
from orchestrator.workspace import Workspace

_MOST_PASSES, _UNJUDGED_PASSES = 100, 10
_ENOUGH_TO_JUDGE = 100  # of `machines.evidence`
_LEAST_GAIN = 2.0  # in the log likelihood of the held-out rows


def plan(work: Workspace, state: State) -> None:
    with _as_linear(state):
        lbfgs.plan(work, state)
    is_settled = state.search or state.watch or state.options.epochs
    if not is_settled and machines.evidence(state) >= _ENOUGH_TO_JUDGE:
        assert state.l2 is not None  # which was given, so that only the machine needs the search
        state.search = Search([state.l2], 1, state.packed.mass / FOLDS)
    state.own = {"phase": "linear", "folds": 0}


def epoch(work: Workspace, state: State) -> None:
    phases = {"linear": _fit_linear, "search": _search, "last": _use_all_rows}
    phases[state.own["phase"]](work, state)


def export(work: Workspace, state: State) -> int:
    own, seeds = state.own, state.options.seeds or 1
    scale, offset = state.scaling
    reads = ["names", "share", "linear", "factored", "machines"]
    owners = work.run(
        "export_machine", reads=reads, strength=own["strength"], scale=scale, offset=offset
    )
    check_count("export", "owners", len(owners), state.packed.owners)
    state.scoring = {"factors": {"rank": own["rank"] * seeds}}
    state.more |= {"rank": own["rank"], "seeds": seeds, "learning_rate": _first_rate(state)}
    state.more["features_with_factors"] = own["features"] if own["strength"] else 0
    return total(owners, "weights")


def fit_folds(work: Workspace, state: State, folds: int, fitted: int) -> Iterator[float]:
    """The machines take the steps that the best one took."""
    with _as_linear(state):
        yield from lbfgs.fit_folds(work, state, folds, fitted)
    if not (strength := state.own["strength"]):
        return
    machines.join_teams(work, state, fitted, "weights", rows=True)
    work.set("machines", [])
    machines.start(work, state, fitted)
    for number, step in enumerate([*state.own["steps"], None]):
        work.sweep()
        (judged,), _ = machines.learn(work, state, number, step, [strength], send_margins=not step)
        if step:
            machines.mix(work, state)
        yield judged / state.packed.mass * folds / fitted


@contextmanager
def _as_linear(state: State) -> Iterator[None]:
    options = state.options
    state.options = replace(
        options, learner=options.plain_learner, epochs=None, rank=None, seeds=None
    )
    try:
        yield
    finally:
        state.options = options


def _fit_linear(work: Workspace, state: State) -> None:
    search = state.search
    with _as_linear(state):
        lbfgs.epoch(work, state)
    if search and not (state.search or state.watch):
        assert state.l2 is not None
        blend = search.blends_at(state.l2)
        bias = (blend @ state.bias_due()).tolist()
        _spread(work, ["best", "tried"], state.accepted(), blend.tolist(), bias)
        work.set("search weights", work.relations.pop("weights"))
        state.own["folds"] = search.folds
    if state.done:
        _begin_factors(work, state)


def _spread(
    work: Workspace, source: list[str], accepted: list[bool], blend: Any, bias: list[float]
) -> None:
    reads = [*source, "share", "to_shards", "to_judges"]
    work.run("spread", reads=reads, accepted=accepted, blend=blend, bias=bias, dtype="f8")


def _begin_factors(work: Workspace, state: State) -> None:
    own, (source, accepted, bias) = state.own, state.chosen()
    _spread(work, source, accepted, [[1.0]], bias)
    work.set("linear", work.relations.pop("trial"))
    for kind in ("pairs", "frame"):
        work.set(kind, [])
    state.more.pop("stopped_early", None)
    state.validation.pop("epoch", None)
    own["strength"] = 0.0
    if not machines.choose(work, state, own["folds"] or 1):
        return
    state.done = False
    if own["folds"]:
        own["judged_mass"] = hold_out(work, state, own["folds"]).mass
        machines.join_teams(work, state, own["folds"], "search weights", rows=True)
        work.set("search weights", [])
    else:
        machines.join_teams(work, state, 0, "weights", rows=True)
    machines.start(work, state, own["folds"] or 1)
    if state.watch:
        own["judged_mass"] = state.watch.mass
    if "judged_mass" in own:
        schedule = Schedule(_first_rate(state), machines.slowness(state))
        own |= {"phase": "search", "schedule": asdict(schedule)}
    else:
        passes = state.options.epochs or _UNJUDGED_PASSES
        steps = factor_schedule.unjudged(_first_rate(state), passes)
        own |= {"phase": "last", "strength": 1.0, "steps": steps, "left": list(steps)}


def _search(work: Workspace, state: State) -> None:
    own, schedule = state.own, Schedule(**state.own["schedule"])
    taken = len(schedule.steps)
    out_of_time = taken == (state.options.epochs or _MOST_PASSES)
    step = None if out_of_time else schedule.next_step()
    judged, _ = machines.learn(work, state, taken, step, STRENGTHS)
    schedule.observe(np.divide(judged, own["judged_mass"]))
    state.record("factor search", schedule.losses[-1])
    if schedule.best == taken:
        work.set("best machines", list(work.relations["machines"]))
        state.validation["logloss"] = schedule.losses[-1]
    state.converged = schedule.has_levelled()
    if step and (state.options.epochs or not state.converged):
        machines.mix(work, state)
        schedule.steps.append(step)
    else:
        _end_search(work, state, schedule)
    own["schedule"] = asdict(schedule)


def _end_search(work: Workspace, state: State, schedule: Schedule) -> None:
    """Factors that gain no more than chance might are not worth their size."""
    events = state.own["judged_mass"] / state.sgd["typical_weight"]
    gain = (schedule.losses[0] - min(schedule.losses)) * events
    if gain <= _LEAST_GAIN * (2 * schedule.losses[0] if state.options.regression else 1):
        state.validation["logloss"], state.done = schedule.losses[0], True
        return
    state.own |= {"strength": schedule.strength, "steps": schedule.steps[: schedule.best]}
    work.set("machines", list(work.relations["best machines"]))
    state.done = bool(state.watch)
    if not state.done:
        state.own |= {"phase": "last", "left": schedule.last_steps()}
        machines.join_teams(work, state, 0, "weights", rows=False)
        machines.start(work, state, 1)


def _use_all_rows(work: Workspace, state: State) -> None:
    step = state.own["left"].pop(0)
    _, fitted = machines.learn(work, state, len(state.history), step, [1.0])
    machines.mix(work, state)
    state.record("factors", fitted / state.packed.mass)
    state.done = not state.own["left"]
    if state.validation["kind"] == "training":
        state.validation["logloss"] = state.last_loss


def _first_rate(state: State) -> float:
    return state.options.learning_rate or FIRST_RATE
