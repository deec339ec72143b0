"""Opening a training job's rows, and settling its details from a sample of them."""

import itertools
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Recipe, Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Needs, listed, positions_of
from hivemix_core.layouts import ROW, TEXT_LAYOUTS
from hivemix_core.learners.sgd import default_rate
from hivemix_core.records import Payload
from orchestrator import packing
from orchestrator.engines.base import Dataset, Engine
from orchestrator.job import Job, check_job
from orchestrator.methods import bagging
from orchestrator.options import Options
from orchestrator.progress import Progress
from orchestrator.starting import check_same_outcome, inherited_columns
from orchestrator.state import Setup
from orchestrator.support import NETS
from orchestrator.workspace import Workspace


@contextmanager
def surveyed(work: Workspace, job: Job, bars: Progress) -> Iterator[tuple[Dataset, Setup, Payload]]:
    engine, options = work.engine, job.options
    check_job(engine, job)
    bars.begin("Reading rows")
    recipe = job.start.settings["recipe"] if job.start else None
    dataset, target = _open_rows(engine, job, bars)
    with closing(dataset):
        options.check_task(target.task)
        _check_columns(dataset, target, job.roles)
        identifying, roles = _identifying(job, dataset, target), job.roles
        if dataset.layout == "table":  # an id is no feature, nor are groups given beside the data
            unused = [job.id, *({job.group} & set(job.source.extra_columns))]
            ignore = [*roles.ignore, *(name for name in dataset.columns if name in unused)]
            roles = replace(roles, ignore=list(dict.fromkeys(ignore)))
        if job.start:
            packing.check_layout(job.start.settings["layout"], dataset, "go on learning from")
        bars.begin("Surveying columns")
        known: dict[str, Any] = {"roles": asdict(roles), "target": asdict(target), "training": True}
        known["profile"] = job.start and job.start.settings.get("profile")
        facts = packing.survey(
            work, dataset, options.seed, recipe=recipe, tasks=options.tasks(), **known
        )
        options = options.for_task(facts["target"].get("task"))
        if job.start:
            check_same_outcome(job.start, facts["target"])
            options = replace(options, text=bool(Recipe.from_plain(facts["recipe"]).texts))
        features = facts["features"] * (facts["labels"] or 1)
        features += len(job.start.weights) if job.start else 0
        terms = facts["terms"] + facts["labels"] * dataset.rows  # a row has a margin for each
        shards = packing.choose_shards(engine, dataset, terms, options.shards, features)
        sgd = _sgd_settings(options, facts, shards)
        setup = Setup(
            options,
            {"recipe": facts["recipe"], "target": facts["target"]},
            bagging.settings(options, sgd, facts, shards) if options.method == "bagging" else sgd,
            str(options.mix),
            0.0
            if options.regression
            else _base_margin(facts, sgd["typical_weight"]) - options.shift,
            shards,
            1
            if options.learner in NETS
            else packing.choose_owners(engine, features, options.owners),
            list(job.into.table.parts[:-1]) if job.into else [],
            job.start.weights if job.start else None,
            identifying,
            facts["profile"],
        )
        yield dataset, setup, facts | {"ignore": roles.ignore}


def _open_rows(engine: Engine, job: Job, bars: Progress) -> tuple[Dataset, Target]:
    """A label like `a,b` lists columns, unless there is a column of that very name."""

    def opened(target: Target) -> tuple[Dataset, Target]:
        named = [name for name in (job.id, job.group) if name and name != ROW]
        needs = Needs([*target.columns(), *job.roles.columns(), *named], others=True, labelled=True)
        if job.start:
            columns = inherited_columns(job.start, job.roles, target)
            needs = Needs([*columns, *target.columns(), *named], labelled=True)
        copied = [job.id] if job.id else []
        optional = [ROW] if job.oof and job.id in (None, ROW) else []
        optional += [job.target.label] if job.target.label and target.labels else []
        return engine.open(
            job.source, replace(needs, optional=optional, copied=copied), bars
        ), target

    if not (as_list := job.target.as_list()):
        return opened(job.target)
    try:
        dataset, _ = opened(as_list)
    except HivemixError as as_a_list:
        try:
            return opened(job.target)
        except HivemixError as error:
            raise (as_a_list if repr(job.target.label) in str(error) else error) from None
    if not positions_of(str(job.target.label), dataset.columns):
        return dataset, as_list
    dataset.close()
    return opened(job.target)


def _identifying(job: Job, dataset: Dataset, target: Target) -> dict[str, Any]:
    if job.id and not job.oof:
        raise HivemixError("--id goes with --oof. To leave a column out, use --ignore.")
    if job.oof and not job.id and ROW in dataset.columns:
        raise HivemixError(
            f"the data has a column {ROW!r}, so that cannot be the name of the rows' numbers. Name "
            "the column of ids with --id."
        )
    if both := {job.id, job.group} & set(target.columns()):
        raise HivemixError(f"column {both.pop()!r} is the outcome, so it cannot be an id or group.")
    identifying = {"id": job.oof and (job.id or ROW), "group": job.group}
    return identifying if any(identifying.values()) else {}


def _sgd_settings(options: Options, facts: Payload, shards: int) -> dict[str, Any]:
    events = facts["positive_events"] + facts["negative_events"]
    return {
        "seed": options.seed,
        "epoch": 1,
        "rate": options.learning_rate or default_rate(facts["row_size"]),
        "l2": (options.l2 or 0.0) / shards if options.method == "ipm" else 0.0,
        "typical_weight": (facts["positives"] + facts["negatives"]) / events if events else 1.0,
        **({"squared": True} if options.regression else {}),
    }


def _check_columns(dataset: Dataset, target: Target, roles: Roles) -> None:
    for one, other in itertools.combinations(("categorical", "numeric", "text"), 2):
        if both := set(getattr(roles, one)) & set(getattr(roles, other)):
            raise HivemixError(f"column {both.pop()!r} cannot be both {one} and {other}.")
    if unused := set(roles.text) & {*roles.ignore, *target.columns()}:
        raise HivemixError(f"column {unused.pop()!r} is not a feature, so it cannot be --text.")
    if dataset.layout in TEXT_LAYOUTS:
        about_namespaces = dataset.layout == "vw" and not (
            roles.categorical or roles.numeric or roles.text
        )
        if named := [*target.columns(), *([] if about_namespaces else roles.columns())]:
            raise HivemixError(
                "LIBSVM and VW lines carry their own labels and features. Leave out the options "
                f"that name columns: {listed(named)}."
            )
    elif not (target.label or target.labels or target.clicks):
        choices = (
            f" The columns are {listed(dataset.columns)}." if dataset.layout == "table" else ""
        )
        raise HivemixError(
            f"name the outcome with --label, or --clicks and --impressions.{choices}"
        )


def _base_margin(facts: dict[str, Any], weight: float) -> float:
    """The sample's log odds. A class that it lacks is taken to be rarer than one of its rows."""
    return math.log((facts["positives"] or weight / 2) / (facts["negatives"] or weight / 2))
