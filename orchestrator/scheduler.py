"""The epoch scheduler. It starts steps and adds up their reports; it never sees a weight."""

from typing import TYPE_CHECKING, Any

from hivemix_core.errors import HivemixError
from hivemix_core.features.fixed import checked_fix
from hivemix_core.features.recipe import Recipe
from hivemix_core.metrics import constant_log_loss
from hivemix_core.records import Payload
from orchestrator import validation
from orchestrator.checks import total
from orchestrator.engines.base import Engine
from orchestrator.job import Job, surveyed
from orchestrator.methods import METHODS, bagging
from orchestrator.plans import plan_for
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
        while True:
            progress.epoch_done(**state.history[-1])
            if state.done:
                return export(engine, state, job.into)
            next_epoch(engine, state)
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
    """Survey and pack the rows, learn from each shard, and mix."""
    plan, options = plan_for(work.engine, job.options), job.options
    with surveyed(work, job, progress) as (dataset, setup, facts):
        reading = _reading(job, setup, dataset.layout, facts)
        watch = job.validation and validation.pack_rows(
            work, job.validation, setup, dataset.layout, progress
        )
        reports = plan.prepare(work, dataset, setup, progress)
    totals = {name: total(reports, name) for name in _TOTALS}
    for side in ("positives", "negatives"):
        if not totals[side] > 0:
            rows = "the sample" if options.sample_negatives else "the data"
            raise HivemixError(f"{rows} has no {side}; there is nothing to learn from one class.")

    def state_of(counts: Counts) -> State:
        sizes = {"shards": setup.shards, "owners": setup.owners, "features": counts["features"]}
        packed = Packed(**totals, **sizes, typical_value=facts["typical_value"])
        return State(options, reading, setup.sgd, packed, work.relations, counts, dataset.rows)

    if options.method == "bagging":
        progress.begin("Fitting the bags")
        members, counts = plan.bag(work, setup, reports)
        bagging.conclude(state := state_of(counts), members)
        return state
    progress.begin("Mixing shards")
    loss, counts = plan.first_epoch(work, setup, reports)
    state = state_of(counts)
    state.record("sgd", loss / state.packed.mass)
    state.validation = {
        "kind": "progressive",
        "logloss": state.last_loss,
        "constant_logloss": constant_log_loss(totals["positives"], totals["negatives"]),
    }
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
    work, packed = Workspace(engine, state.relations), state.packed
    count = plan_for(engine, state.options).export(work, state)
    training = {
        "method": state.options.method,
        "rows": state.rows_read,
        "features": packed.features - 1,  # without the bias
        "positive_rate": state.positive_rate,
        "l2": state.l2,
        "l2_source": state.l2_source,
        "epochs": len(state.history),
        "converged": state.converged,
        "validation": state.validation,
        "shards": packed.shards,
        "owners": packed.owners,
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
    if (mix := str(state.options.mix)) in PREDICTION_MIXES:
        settings["ensemble"] = {"models": state.more["models"], "mix": mix.partition("-")[2]}
    settings |= {"training": training, "history": state.history}
    return deliver(engine, work.relations["model"][0], count, settings, into), settings


def _reading(job: Job, setup: Setup, layout: str, facts: Payload) -> dict[str, Any]:
    """The model's settings that say how rows are read."""
    before = job.start.settings if job.start else {}
    reading = setup.reading | {"layout": layout, "arrays": facts["arrays"]}
    reading["ignore"] = job.roles.ignore or before.get("ignore", [])
    fixed = checked_fix(Recipe.from_plain(facts["recipe"]), job.fix) or before.get("fixed")
    return reading | ({"fixed": fixed} if fixed else {})
