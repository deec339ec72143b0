"""The default method: L-BFGS on the exact summed gradient, after a search for `l2`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.jit import Array
from hivemix_core.learners.holdout import FOLDS
from hivemix_core.linear import loss_named
from hivemix_core.linear.base import Loss, Tangent
from orchestrator import l2_search, validation
from orchestrator.calibration import calibrate
from orchestrator.checks import check_count, total
from orchestrator.descent import Descent
from orchestrator.folds import hold_out
from orchestrator.l2_search import Search
from orchestrator.state import State
from orchestrator.workspace import Workspace

_MOST_EPOCHS = 1000
_EPOCHS_FOR_A_SEARCH = 10
_TINY_EVENTS, _TINY_RARER_EVENTS = 100, 10  # too few to hold any out
_SMALL_TERMS = 2_000_000  # a held-out estimate then costs next to nothing
_SEARCH_TOLERANCE, _LABEL_SEARCH_TOLERANCE = 1e-4, 1e-3  # the labels' errors average out
_MOST_LABEL_TERMS = 200_000_000  # over a search's folds, candidates and labels
_FOLD_TOLERANCE = 1e-8  # as fine as float32 can go
_PATIENCE = 5  # steps that do no better on the validation rows
_SQUARED_CURVATURE = 4  # as a multiple of the logistic loss's at even odds
_OWNER_STATE = ["share", "to_shards", "to_judges", "best", "tried"]


def plan(work: Workspace, state: State) -> None:
    options, packed = state.options, state.packed
    if options.epochs == 1:
        state.done = True
        if state.watch:
            validation.note_mix(work, state)
        return
    events = packed.positive_events + packed.negative_events
    rarer = min(packed.positive_events, packed.negative_events)
    rarer = state.labels.rarer_events() if state.labels else rarer
    tiny = events < _TINY_EVENTS or rarer < _TINY_RARER_EVENTS
    scale = l2_search.unit(packed.typical_value, state.sgd["typical_weight"])
    scale *= _SQUARED_CURVATURE if options.regression else float(_tangent(state).curvature[0])
    scale *= l2_search.for_long_rows(packed.terms / packed.rows)
    hurried = (options.epochs or _MOST_EPOCHS) < _EPOCHS_FOR_A_SEARCH
    candidates = []
    if options.l2 is not None:
        state.l2, state.l2_source = options.l2, "given"
        cheap = not options.epochs and packed.terms * state.width <= _SMALL_TERMS
        to_calibrate = options.needs_calibration and not hurried
        if (cheap or to_calibrate) and not (tiny or state.watch):
            candidates = [options.l2]
    elif hurried or (tiny and not state.watch):
        state.l2, state.l2_source = 1.0 if tiny else l2_search.unsearched(scale), "default"
    else:
        state.l2_source, candidates = "searched", l2_search.first_candidates(scale)

    if candidates and state.watch:
        state.search = Search(candidates, 1, state.watch.events, state.watch.mass)
        state.search.constant_logloss = state.validation["constant_logloss"]
        state.restart = _first_models(state, len(candidates), afresh=False)
    elif candidates:
        folds = _search_folds(state, rarer, len(candidates))
        if state.labels and state.labels.task == "multilabel":
            events *= state.width
        state.search = Search(candidates, folds, held_events=events * folds / FOLDS)
        # The first epoch's weights have seen the held-out rows, so these models start afresh.
        state.restart = _first_models(state, folds * len(candidates), afresh=True)
    else:
        state.restart = _first_models(state, 1, afresh=bool(state.labels))
    if state.search:
        state.search.squared = options.learner == "ridge"


def epoch(work: Workspace, state: State) -> None:
    search, packed = state.search, state.packed
    if search and not state.watch and "folds" not in work.relations:
        search.held_mass, search.constant_logloss = hold_out(work, state, search.folds)
    loss, held_loss = _descend(work, state)
    descent = state.descent
    assert descent
    budget = state.options.epochs or _MOST_EPOCHS
    if search:
        search.losses = np.where(descent.accepted, held_loss, search.losses or held_loss).tolist()
        state.record("search", search.scores().min())
        out_of_time = len(state.history) > budget // 2
        tolerance = _LABEL_SEARCH_TOLERANCE if state.labels else _SEARCH_TOLERANCE
        if out_of_time or _converged(state, search.tolerances(tolerance)).all():
            _end_round(work, state, search, out_of_time)
        return
    state.losses = np.where(descent.accepted, loss, state.losses or loss).tolist()
    (mean,), (objective,) = (
        state.by_model(np.array(state.losses)),
        state.by_model(descent.objective),
    )
    state.record("lbfgs", mean / packed.mass, objective=objective / packed.mass)
    if state.validation["kind"] == "training":
        state.validation["logloss"] = state.last_loss
    tolerance = _tolerance(state)
    state.converged = bool(_converged(state, tolerance)[0])
    exhausted = _converged(state, min(tolerance, 1e-10))[0]  # given epochs are used if they can be
    stop = exhausted if state.options.epochs else state.converged
    state.done = bool(stop) or len(state.history) == budget
    judged = state.watch and descent.accepted[0]
    if judged and validation.note(work, state, held_loss[0]) == _PATIENCE and not state.done:
        state.done = state.more["stopped_early"] = True
    if state.done and state.options.needs_calibration and not state.calibration:
        best, accepted, bias = state.chosen()
        calibrate(work, state, best, 0, accepted=accepted, blend=[[1.0]], bias=bias, dtype="f8")


def fit_folds(work: Workspace, state: State, folds: int, fitted: int) -> Iterator[float]:
    """They have the chosen `l2`, and start afresh since the model has seen every row."""
    assert state.l2 is not None
    state.search, state.watch = Search([state.l2], fitted, held_events=0), None
    work.drop("to_judges")
    state.restart = _first_models(state, fitted, afresh=True)
    for _ in range(state.options.epochs or _MOST_EPOCHS):
        work.sweep()
        _, held_loss = _descend(work, state)
        loss = state.by_model(held_loss).sum() / state.packed.mass * folds / fitted
        state.record("search", loss)
        yield loss
        if _converged(state, max(_tolerance(state), _FOLD_TOLERANCE)).all():
            break
    models = _blended(state, np.eye(fitted).tolist())
    reads = ["best", "tried", "share", "to_shards"]
    work.run("spread", reads=reads, accepted=state.accepted(), dtype="f4", **models)


def _search_folds(state: State, rarer_events: float, candidates: int) -> int:
    packed, rows = state.packed, state.width * candidates
    folds = l2_search.choose_folds(rarer_events, packed.features * rows, packed.terms * candidates)
    if not state.labels:
        return folds
    if state.options.needs_calibration:  # a rare label's calibration needs every row
        return FOLDS
    return max(min(folds, _MOST_LABEL_TERMS // (packed.terms * rows + 1)), 1)


def _first_models(state: State, count: int, afresh: bool) -> dict[str, Any]:
    """The parameters of `spread`, for the first epoch's weights or for none."""
    options, packed = state.options, state.packed
    share = 0.0 if afresh or options.l1 else 1.0  # few of SGD's weights are zero
    if state.labels:
        biases = _loss(state).tangent(state.labels.base_margins()).margin.tolist()
        return {"blend": [[0.0]] * count, "bias": biases * count, "labels": state.width}
    margin = packed.bias
    if not options.regression:  # SGD has learned log odds
        (margin,), (slope,), _ = _tangent(state)
        share *= float(slope)
    bias = 0.0 if options.start else float(margin) - share * packed.bias
    return {"blend": [[share]] * count, "bias": [bias] * count}


def _loss(state: State) -> Loss:
    return loss_named(state.options.learner)


def _tangent(state: State) -> Tangent:
    return _loss(state).tangent(np.array([state.packed.bias]))


def _descend(work: Workspace, state: State) -> tuple[Array, Array]:
    """One pass. Returns each model's summed loss, on fitted and on held-out or validation rows."""
    packed, search, first = state.packed, state.search, state.restart is not None
    by_model = search.candidates * search.folds if search else [state.l2]
    l2 = [each for each in by_model for _ in range(state.width)]
    options, folds = state.options, search.folds if search and not state.watch else 0
    l1 = options.l1 or 0.0
    if state.restart:
        dtype = "float64" if _tolerance(state) < 1e-10 and not search else "float32"
        reads = [*_OWNER_STATE, "start"]
        work.run("spread", reads=reads, accepted=state.accepted(), dtype=dtype, **state.restart)
        work.set("pairs", [])
    else:
        assert state.descent
        work.run(
            "descend", reads=[*_OWNER_STATE, "frame", "pairs"], l1=l1, **state.descent.next_step()
        )

    how: dict[str, Any] = {"learner": options.learner}
    if state.labels:
        how = {"learner": "softmax"} if state.labels.task == "multiclass" else how
        how["labels"] = state.width
    shards = work.run(
        "label_gradient" if state.labels else "gradient",
        reads=["block", "to_owners", "label_sets", "folds" if folds else "outcomes"],
        uses_up=["weights"],
        seed=options.seed,
        folds=folds,
        moments=first,
        **how,
    )
    check_count("gradient", "rows", total(shards, "rows"), packed.rows)
    loss, held_loss = total(shards, "loss"), total(shards, "held_loss")
    if first and _loss(state).pairs_rows and not np.all(state.by_model(loss)):
        raise HivemixError(
            "no shard has both a positive and a negative to rank. Use fewer --shards."
        )
    owners = work.run(
        "sum_up",
        reads=["share", "start", "to_shards", *([] if first else ["best", "frame", "pairs"])],
        uses_up=["trial", "gradients"],
        l2=l2,
        l1=l1,
        # Features of one row move together, so the plain diagonal would overshoot.
        crowding=min(max(packed.terms / packed.rows / 3, 1), 4) if first else None,
        epoch=len(state.history),
    )
    check_count("sum", "owners", len(owners), packed.owners)
    products = {name: total(owners, name) for name in owners[0]}
    if labels := state.labels:
        loss, held_loss = labels.joined(loss), labels.joined(held_loss)
        products |= {name: labels.joined(products[name]) for name in products if name != "offset"}
    objective = loss + products["penalty"]
    if first:
        if not np.isfinite(objective + products["gradient_norm"]).all():
            raise HivemixError("the gradient overflowed. Scale down the values or the row weights.")
        state.descent, state.restart = Descent.begin(objective, products["gradient_norm"]), None
    else:
        assert state.descent
        memory = _memory(packed.features * len(l2))
        state.descent.observe(objective, products, memory)
        work.set("pairs", [*work.relations["pairs"], *work.relations.pop("pair")][-memory:])
    return loss, validation.judge(work, state, options.learner) if state.watch else held_loss


def _end_round(work: Workspace, state: State, search: Search, out_of_time: bool) -> None:
    blend = None if out_of_time else search.shift()
    if blend is None:
        state.l2, state.search = search.choice(), None
        by_fold = search.blends_at(state.l2)
        blend = by_fold.mean(axis=0, keepdims=True).tolist()
        if not state.watch:
            _conclude_hold_out(work, state, search, by_fold.tolist())
    state.restart = _blended(state, blend)


def _conclude_hold_out(
    work: Workspace, state: State, search: Search, by_fold: list[list[float]]
) -> None:
    state.validation = {
        "kind": "held-out",
        "logloss": float(search.scores().min()),
        "constant_logloss": search.constant_logloss,
    }
    if state.options.needs_calibration:
        models = _blended(state, by_fold) | {"accepted": state.accepted(), "dtype": "f4"}
        calibrate(work, state, ["best", "tried"], search.folds, **models)
    work.set("folds", [])


def _blended(state: State, blend: list[list[float]]) -> dict[str, Any]:
    bias = np.dot(blend, np.reshape(state.bias_due(), (-1, state.width)))
    return {"blend": blend, "bias": bias.ravel().tolist(), "labels": state.width}


def _converged(state: State, tolerance: float | Array) -> Array:
    """For each model. On separable data the objective nears zero, and stops being the yardstick."""
    packed, descent = state.packed, state.descent
    assert descent
    floor = packed.mass * state.constant_loss / 100
    promised, objective = map(state.by_model, (descent.promises.max(axis=0), descent.objective))
    return promised <= tolerance * objective.clip(floor)


def _tolerance(state: State) -> float:
    """The share of the objective still worth gaining. Cheap passes can afford a smaller one."""
    terms, tolerances = np.log([(3e3, 3e4, 5e5, 2e7), (1e-20, 1e-8, 1e-6, 1e-4)])
    return float(np.exp(np.interp(np.log(state.packed.terms * state.width + 1), terms, tolerances)))


def _memory(weights: int) -> int:
    """How many pairs to keep: more converge sooner, but each is two vectors."""
    return int(np.clip(4_000_000 // weights, 3 if weights > 1e8 else 5, 20))
