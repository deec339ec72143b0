"""The default method: L-BFGS on the exact summed gradient, after a search for `l2`."""

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.jit import Array
from hivemix_core.learners.holdout import FOLDS
from hivemix_core.metrics import constant_log_loss
from orchestrator import l2_search
from orchestrator.checks import check_count, total
from orchestrator.descent import Descent
from orchestrator.l2_search import Search
from orchestrator.state import Packed, State
from orchestrator.workspace import Workspace

MIX = "evidence"
SGD_PENALTY = False

_MOST_EPOCHS = 1000
_EPOCHS_FOR_A_SEARCH = 10
_TINY_EVENTS, _TINY_RARER_EVENTS = 100, 10  # too few to hold any out
_SMALL_TERMS = 2_000_000  # a held-out estimate then costs next to nothing
_SEARCH_TOLERANCE = 1e-4
_OWNER_STATE = ["share", "to_shards", "best", "tried"]


def plan(state: State) -> None:
    options, packed = state.options, state.packed
    if options.epochs == 1:
        state.done = True
        return
    events = packed.positive_events + packed.negative_events
    rarer = min(packed.positive_events, packed.negative_events)
    tiny = events < _TINY_EVENTS or rarer < _TINY_RARER_EVENTS
    scale = min(packed.typical_value, 1) ** 2 * state.sgd["typical_weight"]
    candidates = []
    if options.l2 is not None:
        state.l2, state.l2_source = options.l2, "given"
        if not tiny and not options.epochs and packed.terms <= _SMALL_TERMS:
            candidates = [options.l2]
    elif tiny or (options.epochs or _MOST_EPOCHS) < _EPOCHS_FOR_A_SEARCH:
        state.l2, state.l2_source = 1.0 if tiny else l2_search.rounded(10 * scale), "default"
    else:
        state.l2_source, candidates = "searched", l2_search.first_candidates(scale)

    if candidates:
        folds = l2_search.choose_folds(rarer, packed.features * len(candidates))
        state.search = Search(candidates, folds, held_events=events * folds / FOLDS)
        # The first epoch's weights have seen the held-out rows, so these models start afresh.
        models = folds * len(candidates)
        state.restart = {"blend": [[0.0]] * models, "bias": [packed.bias] * models}
    else:
        state.restart = {"blend": [[1.0]], "bias": [0.0]}


def epoch(work: Workspace, state: State) -> None:
    search, packed = state.search, state.packed
    if search and "folds" not in work.relations:
        _hold_out(work, state, search)
    loss, held_loss = _descend(work, state)
    descent = state.descent
    assert descent
    budget = state.options.epochs or _MOST_EPOCHS
    if search:
        search.losses = np.where(descent.accepted, held_loss, search.losses or held_loss).tolist()
        state.record("search", search.scores().min())
        out_of_time = len(state.history) > budget // 2
        if out_of_time or _converged(state, _SEARCH_TOLERANCE)[search.contenders()].all():
            _end_round(work, state, search, out_of_time)
        return
    logloss = loss[0] / packed.mass if descent.accepted[0] else state.history[-1]["logloss"]
    state.record("lbfgs", logloss, objective=descent.objective[0] / packed.mass)
    tolerance = _tolerance(packed)
    state.converged = bool(_converged(state, tolerance)[0])
    exhausted = _converged(state, min(tolerance, 1e-10))[0]  # given epochs are used if they can be
    stop = exhausted if state.options.epochs else state.converged
    state.done = bool(stop) or len(state.history) == budget


def _descend(work: Workspace, state: State) -> tuple[Array, Array]:
    """One pass. Returns each model's summed loss, on fitted and on held-out events."""
    packed, search, first = state.packed, state.search, state.restart is not None
    l2 = search.candidates * search.folds if search else [state.l2]
    if state.restart:
        dtype = "float64" if _tolerance(packed) < 1e-10 and not search else "float32"
        work.run(
            "spread", reads=_OWNER_STATE, accepted=state.accepted(), dtype=dtype, **state.restart
        )
        work.set("pairs", [])
    else:
        assert state.descent
        work.run("step", reads=[*_OWNER_STATE, "frame", "pairs"], **state.descent.next_step())

    shards = work.run(
        "gradient",
        reads=["block", "to_owners", "folds" if search else "outcomes"],
        uses_up=["weights"],
        folds=search.folds if search else 0,
        moments=first,
    )
    check_count("gradient", "rows", total(shards, "rows"), packed.rows)
    owners = work.run(
        "sum_up",
        reads=["share", "to_shards", *([] if first else ["best", "frame", "pairs"])],
        uses_up=["trial", "gradients"],
        l2=l2,
        # Features of one row move together, so the plain diagonal would overshoot.
        crowding=min(max(packed.terms / packed.rows / 3, 1), 4) if first else None,
        epoch=len(state.history),
    )
    check_count("sum", "owners", len(owners), packed.owners)
    products = {name: total(owners, name) for name in owners[0]}
    objective = total(shards, "loss") + products["penalty"]
    if first:
        if not np.isfinite(objective + products["gradient_norm"]).all():
            raise HivemixError("the gradient overflowed. Scale down the values or the row weights.")
        state.descent, state.restart = Descent.begin(objective, products["gradient_norm"]), None
    else:
        assert state.descent
        memory = _memory(packed.features * len(l2))
        state.descent.observe(objective, products, memory)
        work.set("pairs", [*work.relations["pairs"], *work.relations.pop("pair")][-memory:])
    return total(shards, "loss"), total(shards, "held_loss")


def _hold_out(work: Workspace, state: State, search: Search) -> None:
    packed, seed = state.packed, state.options.seed
    reports = work.run("hold_out", reads=["outcomes", "row_ids"], seed=seed, folds=search.folds)
    check_count("hold-out", "rows", total(reports, "rows"), packed.rows)
    held = list(zip(total(reports, "positives"), total(reports, "negatives"), strict=True))
    search.held_mass = float(np.sum(held))
    for positives, negatives in filter(any, held):
        share = (positives + negatives) / search.held_mass
        rate = (packed.positives - positives) / (packed.mass - positives - negatives)
        search.constant_logloss += float(share * constant_log_loss(positives, negatives, rate))


def _end_round(work: Workspace, state: State, search: Search, out_of_time: bool) -> None:
    blend = None if out_of_time else search.shift()
    if blend is None:
        state.l2, blend, state.search = search.choice(), search.blend_of_best(), None
        state.validation = {
            "kind": "held-out",
            "logloss": float(search.scores().min()),
            "constant_logloss": search.constant_logloss,
        }
        work.set("folds", [])
    state.restart = {"blend": blend, "bias": np.dot(blend, state.bias_due()).tolist()}


def _converged(state: State, tolerance: float) -> Array:
    """For each model. On separable data the objective nears zero, and stops being the yardstick."""
    packed, descent = state.packed, state.descent
    assert descent
    floor = packed.mass * constant_log_loss(packed.positives, packed.negatives) / 100
    return descent.promises.max(axis=0) <= tolerance * descent.objective.clip(floor)


def _tolerance(packed: Packed) -> float:
    """The share of the objective still worth gaining. Cheap passes can afford a smaller one."""
    terms, tolerances = np.log([(3e3, 3e4, 1e6, 2e7), (1e-20, 1e-8, 1e-7, 1e-4)])
    return float(np.exp(np.interp(np.log(packed.terms + 1), terms, tolerances)))


def _memory(weights: int) -> int:
    """How many pairs to keep: more converge sooner, but each is two vectors."""
    return int(np.clip(4_000_000 // weights, 3 if weights > 1e8 else 5, 20))
