"""The epoch scheduler. It starts steps and adds up their reports; it never sees a weight."""

from typing import TYPE_CHECKING, Any

from hivemix_core.errors import HivemixError
from hivemix_core.features.fixed import checked_fix
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Target
from hivemix_core.records import Payload
from orchestrator import out_of_fold, validation
from orchestrator.checks import total
from orchestrator.engines.base import Engine
from orchestrator.job import Job, surveyed
from orchestrator.labels import Labels
from orchestrator.methods import METHODS, bagging
from orchestrator.plans import packed, plan_for
from orchestrator.progress import Progress
from orchestrator.state import Counts, Packed, Setup, State
from orchestrator.support import PREDICTION_MIXES
from orchestrator.weights import Weights, deliver
from orchestrator.workspace import Workspace

if TYPE_CHECKING:
    from orchestrator.tables import Destination

_NOTED = ("l1", "min_count", "sample_negatives", "start")  # in the summary, if they are given
_TOTALS = ("rows", "terms", "positives", "negatives", "positive_events", "negative_events")


def train(engine: Engine, job: Job, progress: Progress) -> tuple[Weights, dict[str, Any]]:
    """The model's weights and settings."""
    work = Workspace(engine, {})
    try:
        state = first_epoch(work, job, progress)
        progress.begin("Training", job.options.epochs)
        if state.history:
            progress.epoch_done(**state.history[-1])
        while not state.done:
            next_epoch(engine, state)
            progress.epoch_done(**state.history[-1])
        count = plan_for(engine, state.options).export(work, state)
        if job.oof:
            state.more["out_of_fold"] = out_of_fold.write(work, state, job, progress)
        return _delivered(work, state, count, job.into)
    finally:
        work.clear()


def describe(engine: Engine, job: Job, progress: Progress) -> str:
    """What `train` would submit. It reads the rows to settle the details, and creates nothing."""
    work = Workspace(engine, {})
    try:
        with surveyed(work, job, progress) as (_, setup, _):
            return "\n".join(plan_for(engine, job.options).describe(work, setup))
    finally:
        work.clear()


def first_epoch(work: Workspace, job: Job, progress: Progress) -> State:
    """Survey and pack the rows, learn from each shard, and mix. Many labels have no SGD epoch."""
    plan, options = plan_for(work.engine, job.options), job.options
    with surveyed(work, job, progress) as (dataset, setup, facts):
        reading = _reading(job, setup, dataset.layout, facts)
        watch = job.validation and validation.pack_rows(
            work, job.validation, setup, dataset.layout, progress
        )
        reports = plan.prepare(work, dataset, setup, progress)
    totals = {name: total(reports, name) for name in _TOTALS}
    labels = None
    if setup.task != "binary":
        labels = Labels.found(Target(**setup.reading["target"]), reports)
        totals |= labels.mean_totals()
    for side in ("positives", "negatives"):
        if not totals[side] > 0:
            rows = "the sample" if options.sample_negatives else "the data"
            raise HivemixError(f"{rows} has no {side}; there is nothing to learn from one class.")

    def state_of(counts: Counts) -> State:
        sizes = {"shards": setup.shards, "owners": setup.owners, "features": counts["features"]}
        data = Packed(**totals, **sizes, typical_value=facts["typical_value"])
        state = State(options, reading, setup.sgd, data, work.relations, counts, dataset.rows)
        state.labels = labels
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
    else:
        progress.begin("Mixing shards")
        loss, counts = plan.first_epoch(work, setup, reports)
        state = state_of(counts)
        state.record("sgd", loss / state.packed.mass)
        state.validation = {"kind": "progressive", "logloss": state.last_loss}
    state.validation["constant_logloss"] = state.constant_logloss
    if watch:
        validation.meet(work, state, watch)
    METHODS[options.method].plan(work, state)
    return state


def next_epoch(engine: Engine, state: State) -> None:
    """Advance the state by one pass. What it named before stays on the engine until the next."""
    work = Workspace(engine, state.relations)
    work.sweep()
    METHODS[state.options.method].epoch(work, state)


def export(
    engine: Engine, state: State, into: "Destination | None" = None
) -> tuple[Weights, dict[str, Any]]:
    work = Workspace(engine, state.relations)
    return _delivered(work, state, plan_for(engine, state.options).export(work, state), into)


def _delivered(
    work: Workspace, state: State, count: int, into: "Destination | None"
) -> tuple[Weights, dict[str, Any]]:
    training = {
        "method": state.options.method,
        "rows": state.rows_read,
        "features": state.packed.features - 1,  # without the bias
        "positive_rate": state.positive_rate,
        "l2": state.l2,
        "l2_source": state.l2_source,
        "epochs": len(state.history),
        "converged": state.converged,
        "validation": state.validation,
        "shards": state.packed.shards,
        "owners": state.packed.owners,
        "learning_rate": state.sgd["rate"],
        "seed": state.options.seed,
        "learner": state.options.learner,
        "mix": state.options.mix,
        "weights": count,
    }
    given = {name: getattr(state.options, name) for name in _NOTED}
    given["calibration"] = state.calibration
    training |= {name: value for name, value in given.items() if value} | state.more
    settings = {"learner": state.options.learner, **state.reading}
    if state.labels:
        settings["labels"] = state.labels.to_plain()
        training |= {"task": state.labels.task, "labels": state.width}
        training["positive_rates"] = state.labels.rates().tolist()
    if (mix := str(state.options.mix)) in PREDICTION_MIXES:
        settings["ensemble"] = {"models": state.more["models"], "mix": mix.partition("-")[2]}
    settings |= {"training": training, "history": state.history}
    return deliver(work.engine, work.relations["model"][0], count, settings, into), settings


def _reading(job: Job, setup: Setup, layout: str, facts: Payload) -> dict[str, Any]:
    """The model's settings that say how rows are read."""
    before = job.start.settings if job.start else {}
    reading = setup.reading | {"layout": layout, "arrays": facts["arrays"]}
    reading["ignore"] = facts["ignore"] or before.get("ignore", [])
    fixed = checked_fix(Recipe.from_plain(facts["recipe"]), job.fix) or before.get("fixed")
    return reading | ({"fixed": fixed} if fixed else {})
