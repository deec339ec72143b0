"""The epoch scheduler. It starts steps and adds up their reports; it never sees a weight."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from hivemix_core.errors import HivemixError
from hivemix_core.features.fixed import checked_fix
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Target
from hivemix_core.records import Payload
from orchestrator import out_of_fold, validation
from orchestrator.checkpoints import Checkpoint
from orchestrator.checks import total
from orchestrator.engines.base import Engine
from orchestrator.job import Job
from orchestrator.labels import Labels
from orchestrator.methods import bagging, method_for
from orchestrator.options import Options
from orchestrator.plans import packed, plan_for
from orchestrator.progress import Progress
from orchestrator.state import Counts, Packed, Setup, State
from orchestrator.summary import as_reported, settings_of
from orchestrator.support import OWN_METHODS
from orchestrator.surveying import surveyed
from orchestrator.weights import AnyWeights, deliver
from orchestrator.workspace import Workspace

if TYPE_CHECKING:
    from orchestrator.tables import Destination

Stored = TypeVar("Stored")
_TOTALS = ("rows", "terms", "positives", "negatives", "positive_events", "negative_events")


def train(
    engine: Engine,
    job: Job,
    progress: Progress,
    checkpoint: Checkpoint,
    store: Callable[[AnyWeights, dict[str, Any]], Stored],
) -> Stored:
    """The checkpoint lasts until `store` has dealt with the model's weights and settings."""
    work = Workspace(engine, {})
    try:
        checkpoint.recognise(work, state := first_epoch(work, job, progress))
        state, count = later_epochs(work, state, progress, checkpoint)
        if job.oof:
            state.more["out_of_fold"] = out_of_fold.write(work, state, job, progress)
        model = delivered(work, state, count, job.into)
        work.drop_unpinned()
        stored = store(*model)
        checkpoint.give_up(work)
        return stored
    finally:
        work.clear()


def later_epochs(
    work: Workspace, state: State, progress: Progress, checkpoint: Checkpoint
) -> tuple[State, int]:
    """Train to the end and export. Also returns the number of weights."""
    state, shown = checkpoint.resume(work, state), 0
    progress.begin("Training", state.options.epochs)
    while True:
        for entry in state.history[shown:]:
            progress.epoch_done(**as_reported(state, entry))
        if state.done:
            return state, _exported(work, state)
        shown = len(state.history)
        next_epoch(work.engine, state)
        checkpoint.save(work, state)


def describe(engine: Engine, job: Job, progress: Progress) -> str:
    """What `train` would submit. It reads the rows to settle the details, and creates nothing."""
    work = Workspace(engine, {})
    try:
        with surveyed(work, job, progress) as (_, setup, _):
            return "\n".join(plan_for(engine, setup.options).describe(work, setup))
    finally:
        work.clear()


def first_epoch(work: Workspace, job: Job, progress: Progress) -> State:
    """Survey and pack the rows and, for one linear model, learn from each shard and mix."""
    with surveyed(work, job, progress) as (dataset, setup, facts):
        plan, options = plan_for(work.engine, setup.options), setup.options
        reading = _reading(job, setup, dataset.layout, facts)
        watch = job.validation and validation.pack_rows(
            work, job.validation, setup, dataset.layout, progress
        )
        reports = plan.prepare(work, dataset, setup, progress)
    totals = {name: total(reports, name) for name in _TOTALS}
    labels = None
    if setup.has_many_labels:
        labels = Labels.found(Target(**setup.reading["target"]), reports)
        totals |= labels.mean_totals()
    if options.regression:
        totals["squares"] = total(reports, "squares")
    _check_outcomes(totals, options)

    def state_of(counts: Counts) -> State:
        sizes = {"shards": setup.shards, "owners": setup.owners, "features": counts["features"]}
        data = Packed(**totals, **sizes, typical_value=facts["typical_value"])
        state = State(options, reading, setup.sgd, data, work.relations, counts, dataset.rows)
        state.labels, state.doubts = labels, facts["doubts"]
        out_of_fold.prepare(state, setup, reports)
        return state

    if options.method == "bagging":
        progress.begin("Fitting the bags")
        members, counts = plan.bag(work, setup, reports)
        bagging.conclude(state := state_of(counts), members)
        return state
    if labels:
        state = state_of(packed.settle_labels(work, setup, reports, labels.names))
        state.validation = {"kind": "training"}
    elif options.learner in OWN_METHODS:
        state = state_of(packed.own(work, setup, reports, setup.bias))
        state.validation = {"kind": "training"}
    else:
        progress.begin("Mixing shards")
        loss, counts = plan.first_epoch(work, setup, reports)
        state = state_of(counts)
        state.record("sgd", loss / state.packed.mass)
        state.validation = {"kind": "progressive", "logloss": state.last_loss}
    state.validation["constant_logloss"] = state.constant_loss
    if watch:
        validation.meet(work, state, watch)
    if hasattr(method := method_for(options), "plan"):
        method.plan(work, state)
    return state


def next_epoch(engine: Engine, state: State) -> None:
    """Advance the state by one pass. What it named before stays on the engine until the next."""
    work = Workspace(engine, state.relations)
    work.sweep()
    method_for(state.options).epoch(work, state)


def export(
    engine: Engine, state: State, into: "Destination | None" = None
) -> tuple[AnyWeights, dict[str, Any]]:
    work = Workspace(engine, state.relations)
    return delivered(work, state, _exported(work, state), into)


def _exported(work: Workspace, state: State) -> int:
    method, plan = method_for(state.options), plan_for(work.engine, state.options)
    return (method if hasattr(method, "export") else plan).export(work, state)


def delivered(
    work: Workspace, state: State, count: int, into: "Destination | None"
) -> tuple[AnyWeights, dict[str, Any]]:
    settings = settings_of(state, count)
    if hasattr(method := method_for(state.options), "fetch"):
        return method.fetch(work), settings
    return deliver(work.engine, work.relations["model"][0], count, settings, into), settings


def _check_outcomes(totals: dict[str, float], options: Options) -> None:
    if options.regression:
        if not totals["positive_events"]:
            raise HivemixError("every row has weight 0; there is nothing to learn from.")
        return
    for side in ("positives", "negatives"):
        if not totals[side] > 0:
            rows = "the sample" if options.sample_negatives else "the data"
            raise HivemixError(f"{rows} has no {side}; there is nothing to learn from one class.")


def _reading(job: Job, setup: Setup, layout: str, facts: Payload) -> dict[str, Any]:
    """The model's settings that say how rows are read."""
    before = job.start.settings if job.start else {}
    reading = setup.reading | {
        "layout": layout,
        "arrays": facts["arrays"],
        "profile": setup.profile,
    }
    reading["ignore"] = facts["ignore"] or before.get("ignore", [])
    fixed = checked_fix(Recipe.from_plain(facts["recipe"]), job.fix) or before.get("fixed")
    return reading | ({"fixed": fixed} if fixed else {})
