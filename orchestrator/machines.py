"""Running the stages of a factorization machine. What they are sized by is in `state.own`."""

import math
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.learners import losses
from hivemix_core.learners.factors import Units
from orchestrator import validation
from orchestrator.checks import check_count, total
from orchestrator.packing import tasks_for
from orchestrator.state import State
from orchestrator.workspace import Workspace

_RANKS = {16: 2e6, 32: 2e7, 64: math.inf}  # and the evidence up to which each is the default
_TEAM_TERMS = (1_000_000, 64_000_000)  # as `packing` has them for a shard
_BYTES_PER_TERM, _BYTES_PER_FACTOR = 24, 40  # a task holds several copies of a machine
_TEAMS_FOR_SPEED = 4  # more are made only for memory
_MOMENTUM = 0.6
_LEAST_LOSS = 1e-10  # of a constant's; a linear model that does better leaves nothing to learn


def evidence(state: State) -> float:
    """The events, where a binary one counts as its variance."""
    return state.packed.mass / state.sgd["typical_weight"] * _curvature(state)


def slowness(state: State) -> float:
    """The mean of many teams' machines moves less far in a pass, so it needs more of them."""
    return max(state.own["teams"] / 2, 1) ** 0.35


def choose(work: Workspace, state: State, folds: int) -> bool:
    """Settle the rank, the teams and the features with factors. Returns whether any can pair."""
    packed, weight, engine = state.packed, state.sgd["typical_weight"], work.engine
    rank = state.options.rank or next(r for r, most in _RANKS.items() if evidence(state) <= most)
    shards = work.run(
        "sum_features", reads=["block", "outcomes", "to_owners"], typical_weight=weight
    )
    check_count("sum-features", "rows", total(shards, "rows"), packed.rows)
    room = engine.task_memory // (
        _BYTES_PER_FACTOR * (rank + 1) * folds * len(state.options.all_seeds)
    )
    owners = work.run(
        "choose_factored",
        reads=["names", "share", "to_shards", "to_judges"],
        uses_up=["feature_sums"],
        least=evidence(state) ** (1 / 3) / _curvature(state),
        most=room // packed.owners,
    )
    check_count("choose", "owners", len(owners), packed.owners)
    state.own |= {"rank": rank, "features": total(owners, "features")}
    loss, constant = state.validation["logloss"], state.validation["constant_logloss"]
    if state.own["features"] < 2 or not loss > _LEAST_LOSS * constant > 0:
        return False
    mass, left = total(owners, "mass"), 2 * loss if state.options.regression else loss / constant
    state.own["teams"] = _teams(work, total(shards, "terms"), packed.shards)
    state.own["units"] = Units(
        weight,
        typical_mass=math.exp(total(owners, "log_mass") / mass),
        row_size=mass * weight / packed.mass,
        curvature=_curvature(state),
        noise=math.sqrt(left * _curvature(state)),
    )
    return True


def join_teams(work: Workspace, state: State, folds: int, weights: str, *, rows: bool) -> None:
    """Give the teams the margins under some linear `weights`, and perhaps the `rows` too."""
    how = {"teams": state.own["teams"], "folds": folds}
    reads = ["block", "to_owners", "folds" if folds else "outcomes", weights, *["seats"] * rows]
    shards = work.run("join_team", reads=reads, first_part=0, **how)
    check_count("join", "rows", total(shards, "rows"), state.packed.rows)
    if state.watch:
        work.set(
            "trained", [*work.relations.pop("team_rows"), *work.relations.pop("team_outcomes")]
        )
        reads = [*validation.SHARD_STATE, "lent", "judged_seats"]
        work.run("join_team", reads=reads, first_part=state.packed.shards, **how)


def start(work: Workspace, state: State, folds: int) -> None:
    how = {name: state.own[name] for name in ("rank", "teams", "units")}
    reads = ["factored", "machines"]
    work.run("start_machines", reads=reads, seeds=state.options.all_seeds, folds=folds, **how)


def learn(
    work: Workspace,
    state: State,
    epoch: int,
    step: dict[str, float] | None,
    strengths: list[float],
    **more: Any,
) -> tuple[list[float], float]:
    """The summed losses: of the judged rows at each strength, and of the fitted rows."""
    # The mean of the teams' steps is short. To make up for all of that would add too much noise.
    boost = state.own["teams"] ** 0.25
    teams = work.run(
        "learn_factors",
        reads=["team_rows", "team_outcomes", "to_learn", *["trained"] * bool(state.watch)],
        units=state.own["units"],
        loss=losses.SQUARED if state.options.regression else losses.LOGISTIC,
        seeds=state.options.all_seeds,
        epoch=epoch,
        step=step and step | {"rate": step["rate"] * boost},
        strengths=strengths,
        **more,
    )
    rows = state.packed.rows + (state.watch.rows if state.watch else 0)
    check_count("learn", "rows", total(teams, "rows"), rows)
    check_count("learn", "owners", total(teams, "owners"), len(teams) * state.packed.owners)
    return total(teams, "judged").tolist(), total(teams, "fitted")


def mix(work: Workspace, state: State) -> None:
    reads, momentum = ["factored", "machines"], 1 - (1 - _MOMENTUM) / math.sqrt(slowness(state))
    owners = work.run("mix_machines", reads=reads, uses_up=["learned"], momentum=momentum)
    check_count("mix", "updates", total(owners, "teams"), state.own["teams"] * state.packed.owners)
    if not all(owner["finite"] for owner in owners):
        raise HivemixError("the factors overflowed. Lower --learning-rate.")


def _teams(work: Workspace, terms: int, shards: int) -> int:
    at_once = min(work.engine.slots, _TEAMS_FOR_SPEED)
    teams = tasks_for(work.engine, terms, _TEAM_TERMS, _BYTES_PER_TERM, at_once)
    return max(min(teams, terms // _TEAM_TERMS[0], shards), 1)


def _curvature(state: State) -> float:
    return 1.0 if state.options.regression else state.positive_rate * (1 - state.positive_rate)
