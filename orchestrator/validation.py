"""Judging each epoch's weights on other rows, and keeping the best."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Needs, Source
from hivemix_core.jit import Array
from orchestrator import packing
from orchestrator.checks import check_count, total
from orchestrator.progress import Progress
from orchestrator.state import SAME_WEIGHTS, Setup, State, Watch
from orchestrator.workspace import Workspace

SHARD_STATE = ["judged block", "judged outcomes", "judged to_owners"]


def pack_rows(work: Workspace, source: Source, setup: Setup, layout: str, bars: Progress) -> Watch:
    """It comes before the training rows are packed, so that a fault here costs little."""
    recipe, target = Recipe.from_plain(setup.reading["recipe"]), Target(**setup.reading["target"])
    unweighted = replace(target, weight=None)  # a sampled training set has weights; its test, none
    required = [*(column.name for column in recipe.columns), *unweighted.columns()]
    needs = Needs(required, [target.weight] if target.weight else [], labelled=True)
    with closing(work.engine.open(source, needs, Progress())) as dataset:
        packing.check_layout(layout, dataset, "be validated on")
        target = target if target.weight in dataset.columns else unweighted
        reading: dict[str, Any] = setup.reading | {"target": target.to_plain()}
        terms = packing.survey(work, dataset, 0, roles={}, profile=setup.profile, **reading)[
            "terms"
        ]
        shards = packing.choose_shards(work.engine, dataset, terms, None)
        seed, owners = setup.options.seed, setup.owners
        reports = packing.pack(
            work, dataset, bars, shards, seed, owners=owners, checksum=True, **reading
        )
    for kind in ("block", "outcomes", "to_owners", "keys"):
        work.set(f"judged {kind}", work.relations.pop(kind))
    squares = total(reports, "squares") if target.is_number else None
    watch = Watch(dataset.rows, total(reports, "positives"), total(reports, "negatives"), squares)
    if target.is_number and not watch.mass > 0:
        raise HivemixError("every validation row has weight 0, so they can judge nothing.")
    if not (target.is_number or (watch.positives > 0 and watch.negatives > 0)):
        raise HivemixError("the validation rows are all of one class, so they can judge nothing.")
    watch.events = total(reports, "positive_events") + total(reports, "negative_events")
    return watch


def meet(work: Workspace, state: State, watch: Watch) -> None:
    work.run("meet", reads=["names"], uses_up=["judged keys"])
    constant = state.constant_on(watch)
    state.watch, state.validation = watch, {"kind": "validation", "constant_logloss": constant}


def judge(work: Workspace, state: State, learner: str) -> Array:
    """The summed loss of each model that the owners have lent."""
    assert state.watch
    how: dict[str, Any] = {
        "learner": learner,
        "seed": state.options.seed,
        "shift": state.options.shift,
    }
    reports = work.run("judge", reads=SHARD_STATE, uses_up=["lent"], **how)
    check_count("judge", "rows", total(reports, "rows"), state.watch.rows)
    return total(reports, "loss")


def note(work: Workspace, state: State, loss: float) -> int:
    """Keep the best weights if this summed loss of theirs is the lowest so far.

    Returns for how many such weights in a row it has not been.
    """
    watch, (accepted,) = state.watch, state.accepted()
    assert watch
    state.history[-1]["validation_loss"] = loss = float(loss / watch.mass)
    watch.waited += 1
    if watch.loss is None or loss < watch.loss:
        watch.loss, watch.waited = loss, 0
        watch.accepted, watch.bias = accepted, state.bias_due()[0]
        work.set("kept", list(work.relations["tried" if accepted else "best"]))
        state.validation |= {"logloss": loss, "rows": watch.rows, "epoch": len(state.history)}
    return watch.waited


def note_mix(work: Workspace, state: State) -> int:
    """`note`, for the weights of an SGD epoch."""
    work.run("spread", reads=["best", "share", "to_judges"], **SAME_WEIGHTS)
    work.drop("trial")
    return note(work, state, judge(work, state, state.options.plain_learner)[0])
