"""The owners' side of a factorization machine.

An owner keeps `factored`, which says which of its features have factors, and `machines`: their rows
of the machine of each fold and seed. Machines see each value times its feature's `scale`.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.features.keys import keys_of
from hivemix_core.features.terms import starts_of
from hivemix_core.jit import Array
from hivemix_core.learners.factors import Units, first_machine
from hivemix_core.learners.vectors import add_at
from hivemix_core.model_file import FACTORS_SCHEMA
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.routes import paired, read_routes

_LEAST_SIZE = 1e-6  # of a feature's values; its steps must fit a float


def choose_factored(owner: int, inputs: Inputs, *, least: float, most: int) -> Iterator[Record]:
    """Give factors to the `most` frequent of the features that have `least` events."""
    routes, share = read_routes(inputs, "to_shards"), only(inputs, "share")
    names, biases = only(inputs, "names")["names"], share["biases"]
    events, squares = sums = np.zeros((2, len(names)))
    for places, amounts in paired(routes, inputs["feature_sums"], "sums"):
        add_at(places, amounts.astype(np.float64), sums)
    wanted = (events >= least) & (squares > _LEAST_SIZE**2 * events)
    if wanted.sum() > most:
        wanted &= events > np.partition(events[wanted], -most - 1)[-most - 1]
    wanted[:biases] = True
    places = np.flatnonzero(wanted)
    # Large values would drown the others. Small ones, such as those of a long text's words, come in
    # crowds whose pairs are mostly noise, so they are made smaller still.
    sizes = np.sqrt(squares[places] / events[places])
    scales = np.minimum(sizes, 1 / sizes).astype(np.float32)
    masses = squares[places] * scales**2
    factored = {"places": places, "scales": scales, "masses": masses, "biases": biases}
    yield Record(owner, "factored", 0, factored | {"keys": keys_of(names.take(places))})

    rows, of_all = np.full(len(names) + 1, -1, np.int32), np.ones(len(names) + 1, np.float32)
    rows[places], of_all[places] = np.arange(len(places)), scales
    whole = {"count": len(places), "biases": biases}
    for shard, some in routes.items():
        yield Record(shard, "seats", owner, whole | {"rows": rows[some], "scales": of_all[some]})
    of_all[:-1] *= share.get("scales", 1)  # the validation rows have no idf
    for shard, some in (read_routes(inputs, "to_judges") if "to_judges" in inputs else {}).items():
        seats = whole | {"rows": rows[some], "scales": of_all[some]}
        yield Record(shard, "judged_seats", owner, seats)
    masses = masses[biases:]
    sums_of_mass = {"mass": masses.sum(), "log_mass": np.sum(masses * np.log(masses))}
    yield report(owner, features=len(masses), **sums_of_mass)


def start_machines(
    owner: int,
    inputs: Inputs,
    *,
    rank: int,
    seeds: list[int],
    folds: int,
    teams: int,
    units: list[float],
) -> Iterator[Record]:
    """From the hashes; or, if there are `machines`, from each seed's mean over their folds."""
    factored = only(inputs, "factored")
    if "machines" in inputs:
        machines = only(inputs, "machines")["present"].mean(axis=0)
    else:
        keys = factored["keys"]
        machines = np.array([first_machine(keys, seed, rank, Units(*units)) for seed in seeds])
    machines = np.repeat(machines[None], folds, axis=0)
    yield from _sent(owner, factored, machines, machines, teams)


def mix_machines(owner: int, inputs: Inputs, *, momentum: float) -> Iterator[Record]:
    """Average the teams' machines. They go on from a point further along the same way."""
    before, learned = only(inputs, "machines")["present"], list(inputs["learned"])
    teams = len(learned)
    present = sum((record.payload["machines"] for record in learned), np.zeros_like(before)) / teams
    ahead = present + np.float32(momentum) * (present - before)
    yield from _sent(owner, only(inputs, "factored"), present, ahead, teams)
    yield report(owner, teams=teams, finite=bool(np.isfinite(ahead).all()))


def export_machine(
    owner: int, inputs: Inputs, *, strength: float, scale: float, offset: float
) -> Iterator[Record]:
    """The linear model plus `strength` times the seeds' mean, times `scale`, plus `offset`."""
    share, names = only(inputs, "share"), only(inputs, "names")["names"]
    weights = only(inputs, "trial")["weights"][0].astype(np.float64)
    biases, idf = share["biases"], np.broadcast_to(share.get("scales", 1), len(weights))
    has_factors, factors = np.zeros(len(weights), bool), np.empty((0, 0), np.float32)
    if strength:
        factored, (machines,) = only(inputs, "factored"), only(inputs, "machines")["present"]
        places, machines = factored["places"], machines * factored["scales"][:, None]
        weights[places] += strength * machines[:, :, -1].mean(axis=0)
        sizes = np.sqrt(strength * scale / len(machines)) * idf[places]
        factors = (np.hstack(machines[:, :, :-1]) * sizes[:, None])[biases:].astype(np.float32)
        has_factors[places[biases:]] = True
    weights *= scale * idf
    weights[:biases] += offset
    kept = (weights != 0) | has_factors
    kept[:biases] = True
    table = pa.table([names, weights, _lists(factors, has_factors)], FACTORS_SCHEMA.names)
    yield Record(owner, "model", 0, {"table": table if kept.all() else table.filter(kept)})
    yield report(owner, weights=int(kept.sum()))


def _sent(
    owner: int, factored: Payload, present: Array, ahead: Array, teams: int
) -> Iterator[Record]:
    yield Record(owner, "machines", 0, {"present": present})
    message = {"present": present, "ahead": ahead} | {n: factored[n] for n in ("masses", "biases")}
    for team in range(teams):
        yield Record(team, "to_learn", owner, message)


def _lists(factors: Array, has_factors: Array) -> pa.Array:
    ends = pa.array(starts_of(has_factors * factors.shape[1]), pa.int32())
    return pa.ListArray.from_arrays(ends, factors.ravel(), mask=pa.array(~has_factors))
