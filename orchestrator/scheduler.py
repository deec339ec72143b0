"""The epoch scheduler. It starts stages and adds up their reports; it never sees a weight."""

import math
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Needs, Source, listed
from hivemix_core.layouts import TEXT_LAYOUTS
from hivemix_core.metrics import constant_log_loss
from orchestrator import packing
from orchestrator.engines.base import Dataset, Engine
from orchestrator.methods import METHODS, sgd
from orchestrator.options import Options
from orchestrator.progress import Progress
from orchestrator.state import Packed, State
from orchestrator.support import check_supported
from orchestrator.workspace import Workspace, check_count, total

_TOTALS = ("rows", "terms", "positives", "negatives", "positive_events", "negative_events")


def train(
    engine: Engine,
    source: Source,
    target: Target,
    roles: Roles,
    options: Options,
    progress: Progress,
) -> tuple[pa.Table, dict[str, Any]]:
    """The model's weights and settings."""
    work = Workspace(engine, {})
    try:
        state = first_epoch(work, source, target, roles, options, progress)
        progress.begin("Training", options.epochs)
        while not state.done:
            next_epoch(engine, state)
            progress.advance(1, "epoch {epoch}, log loss {logloss:.5f}".format(**state.history[-1]))
        return export(engine, state)
    finally:
        work.clear()


def first_epoch(
    work: Workspace,
    source: Source,
    target: Target,
    roles: Roles,
    options: Options,
    progress: Progress,
) -> State:
    """Survey and pack the rows, learn from each shard, and mix."""
    engine = work.engine
    check_supported(engine.name, options.method, options.learner)
    method = METHODS[options.method]
    progress.begin("Reading rows")
    needs = Needs([*target.columns(), *roles.columns()], others=True, labelled=True)
    dataset = engine.open(source, needs, progress)
    _check_columns(dataset, target, roles)

    progress.begin("Surveying columns")
    known = {"roles": asdict(roles), "target": asdict(target)}
    facts = packing.survey(work, dataset, options.seed, recipe=None, **known)
    shards = packing.choose_shards(engine, dataset, facts["terms"], options.shards)
    owners = packing.choose_owners(engine, facts["features"], options.owners)
    reading = {"recipe": facts["recipe"], "target": asdict(target)}
    learning = sgd.first_settings(options, facts, shards, method.SGD_PENALTY)
    bias = _base_margin(facts, learning["typical_weight"])
    reports = packing.pack(
        work,
        dataset,
        progress,
        shards,
        options.seed,
        owners=owners,
        sgd=learning,
        bias=bias,
        last_pass=options.epochs == 1,
        **reading,
    )
    totals = {name: total(reports, name) for name in _TOTALS}
    for side in ("positives", "negatives"):
        if not totals[side] > 0:
            raise HivemixError(f"the data has no {side}; there is nothing to learn from one class.")

    progress.begin("Mixing shards")
    mixed = work.run("mix", uses_up=["keys", "updates"], rule=method.MIX, bias=bias)
    sgd.check_mix(mixed, shards, owners, epoch=1)
    sizes = {"shards": shards, "owners": owners, "features": total(mixed, "features")}
    packed = Packed(**totals, **sizes, typical_value=facts["typical_value"])
    reading |= {"layout": dataset.layout, "ignore": roles.ignore}
    state = State(options, reading, learning, packed, work.relations)
    state.record("sgd", total(reports, "loss") / packed.mass)
    state.validation = {
        "kind": "progressive",
        "logloss": state.history[0]["logloss"],
        "constant_logloss": constant_log_loss(packed.positives, packed.negatives),
    }
    method.plan(state)
    return state


def next_epoch(engine: Engine, state: State) -> None:
    """Advance the state by one pass. What it named before stays on the engine until the next."""
    work = Workspace(engine, state.relations)
    work.sweep()
    METHODS[state.options.method].epoch(work, state)


def export(engine: Engine, state: State) -> tuple[pa.Table, dict[str, Any]]:
    work, packed = Workspace(engine, state.relations), state.packed
    best: dict[str, Any] = {"accepted": state.accepted(), "bias": state.bias_due()[0]}
    work.run("export", reads=["names", "share", "best", "tried"], **best)
    tables = [record.payload["table"] for record in work.collect("model")]
    check_count("export", "owners", len(tables), packed.owners)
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
    return pa.concat_tables(tables), settings | {"training": training, "history": state.history}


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
