"""The epoch scheduler. It starts steps and adds up their reports; it never sees a weight."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Needs, Source, listed
from hivemix_core.layouts import TEXT_LAYOUTS
from hivemix_core.learners.sgd import default_rate
from hivemix_core.metrics import constant_log_loss
from hivemix_core.records import Payload
from orchestrator import packing
from orchestrator.checks import total
from orchestrator.engines.base import Dataset, Engine
from orchestrator.methods import METHODS
from orchestrator.options import Options
from orchestrator.plans import plan_for
from orchestrator.progress import Progress
from orchestrator.state import Packed, Setup, State
from orchestrator.support import check_supported
from orchestrator.weights import Weights, deliver
from orchestrator.workspace import Workspace

if TYPE_CHECKING:
    from orchestrator.tables import Destination

_TOTALS = ("rows", "terms", "positives", "negatives", "positive_events", "negative_events")


@dataclass(frozen=True)
class Job:
    source: Source
    target: Target
    roles: Roles
    options: Options
    into: "Destination | None" = None  # without one, the weights come to the client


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
        with _surveyed(work, job, progress) as (_, setup, _):
            return "\n".join(plan_for(engine, job.options).describe(work, setup))
    finally:
        work.clear()


def first_epoch(work: Workspace, job: Job, progress: Progress) -> State:
    """Survey and pack the rows, learn from each shard, and mix."""
    plan = plan_for(work.engine, job.options)
    with _surveyed(work, job, progress) as (dataset, setup, facts):
        reports = plan.prepare(work, dataset, setup, progress)
    totals = {name: total(reports, name) for name in _TOTALS}
    for side in ("positives", "negatives"):
        if not totals[side] > 0:
            raise HivemixError(f"the data has no {side}; there is nothing to learn from one class.")

    progress.begin("Mixing shards")
    loss, counts = plan.first_epoch(work, setup, reports)
    sizes = {"shards": setup.shards, "owners": setup.owners, "features": counts["features"]}
    packed = Packed(**totals, **sizes, typical_value=facts["typical_value"])
    reading = setup.reading | {"layout": dataset.layout, "ignore": job.roles.ignore}
    reading["arrays"] = facts["arrays"]
    state = State(job.options, reading, setup.sgd, packed, work.relations, counts)
    state.record("sgd", loss / packed.mass)
    state.validation = {
        "kind": "progressive",
        "logloss": state.history[0]["logloss"],
        "constant_logloss": constant_log_loss(packed.positives, packed.negatives),
    }
    METHODS[job.options.method].plan(state)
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
        "rows": packed.rows,
        "features": packed.features - 1,  # without the bias
        "positive_rate": packed.positives / packed.mass,
        "l2": state.l2,
        "l2_source": state.l2_source,
        "epochs": len(state.history),
        "converged": state.converged,
        "validation": state.validation,
        "shards": packed.shards,
        "owners": packed.owners,
        "learning_rate": state.sgd["rate"],
        "seed": state.options.seed,
    }
    settings = {"learner": state.options.learner, **state.reading}
    settings |= {"training": training, "history": state.history}
    return deliver(engine, work.relations["model"][0], count, settings, into), settings


@contextmanager
def _surveyed(
    work: Workspace, job: Job, progress: Progress
) -> Iterator[tuple[Dataset, Setup, Payload]]:
    engine, target, roles, options = work.engine, job.target, job.roles, job.options
    check_supported(engine.name, options.method, options.learner)
    method = METHODS[options.method]
    progress.begin("Reading rows")
    needs = Needs([*target.columns(), *roles.columns()], others=True, labelled=True)
    with closing(engine.open(job.source, needs, progress)) as dataset:
        _check_columns(dataset, target, roles)
        progress.begin("Surveying columns")
        known = {"roles": asdict(roles), "target": asdict(target)}
        facts = packing.survey(work, dataset, options.seed, recipe=None, **known)
        shards = packing.choose_shards(engine, dataset, facts["terms"], options.shards)
        sgd = _sgd_settings(options, facts, shards, method.SGD_PENALTY)
        setup = Setup(
            options,
            {"recipe": facts["recipe"], "target": asdict(target)},
            sgd,
            method.MIX,
            _base_margin(facts, sgd["typical_weight"]),
            shards,
            packing.choose_owners(engine, facts["features"], options.owners),
            list(job.into.table.parts[:-1]) if job.into else [],
        )
        yield dataset, setup, facts


def _sgd_settings(options: Options, facts: Payload, shards: int, penalised: bool) -> dict[str, Any]:
    events = facts["positive_events"] + facts["negative_events"]
    return {
        "seed": options.seed,
        "epoch": 1,
        "rate": options.learning_rate or default_rate(facts["row_size"]),
        "l2": (options.l2 or 0.0) / shards if penalised else 0.0,
        "typical_weight": (facts["positives"] + facts["negatives"]) / events if events else 1.0,
    }


def _check_columns(dataset: Dataset, target: Target, roles: Roles) -> None:
    if both := set(roles.categorical) & set(roles.numeric):
        raise HivemixError(f"column {both.pop()!r} cannot be both categorical and numeric.")
    if dataset.layout in TEXT_LAYOUTS:
        about_namespaces = dataset.layout == "vw" and not (roles.categorical or roles.numeric)
        if named := [*target.columns(), *([] if about_namespaces else roles.columns())]:
            raise HivemixError(
                "LIBSVM and VW lines carry their own labels and features. Leave out the options "
                f"that name columns: {listed(named)}."
            )
    elif not (target.label or target.clicks):
        choices = (
            f" The columns are {listed(dataset.columns)}." if dataset.layout == "table" else ""
        )
        raise HivemixError(
            f"name the outcome with --label, or --clicks and --impressions.{choices}"
        )


def _base_margin(facts: dict[str, Any], weight: float) -> float:
    """The sample's log odds. A class that it lacks is taken to be rarer than one of its rows."""
    return math.log((facts["positives"] or weight / 2) / (facts["negatives"] or weight / 2))
