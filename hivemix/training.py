"""`hivemix.train`."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal, overload

from hivemix import arguments
from hivemix.arguments import Names, names_in
from hivemix.fixing import Fixes, fixes_in
from hivemix.learners import variants
from hivemix.model import Model, load, predictions_output
from hivemix.places import Conf, PathLike, engine_for, located, output_for
from hivemix.progress_bars import progress_display
from hivemix.tensor_model import file_for, model_of
from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.files import is_paths
from hivemix_core.formats.source import Source
from orchestrator import scheduler
from orchestrator.checkpoints import checkpoint_for
from orchestrator.engines.base import Engine
from orchestrator.job import Job
from orchestrator.leftovers import Claim
from orchestrator.options import Options
from orchestrator.starting import Start
from orchestrator.support import NETS
from orchestrator.weights import AnyWeights

# The arguments that `Options` takes as they are.
_PASSED_ON = {field.name for field in fields(Options) if field.type is not bool} - {"learner"}


@overload
def train(
    data: Any, label: Any = None, *, dry_run: Literal[False] = ..., **options: Any
) -> Model: ...
@overload
def train(data: Any, label: Any = None, *, dry_run: Literal[True], **options: Any) -> str: ...
def train(
    data: Any,
    label: Any = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    task: str | None = None,
    log_target: bool = False,
    oof: PathLike | None = None,
    folds: int | None = None,
    group: Any = None,
    id: Any = None,
    weight: Any = None,
    clicks: Any = None,
    impressions: Any = None,
    ignore: Names = (),
    categorical: Names = (),
    numeric: Names = (),
    text: Names = (),
    weighting: Names | None = None,
    max_words: int | None = None,
    cross: str | Sequence[Names] = (),
    day_first: bool | None = None,
    fix: Fixes = None,
    min_count: int | None = None,
    start: Model | PathLike | None = None,
    validation: Any = None,
    validation_where: str | None = None,
    sample_negatives: float | None = None,
    method: str = "lbfgs",
    learner: Names | None = None,
    mix: str | None = None,
    bags: int | None = None,
    epochs: int | None = None,
    l2: float | None = None,
    l1: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    seeds: int | None = None,
    rank: int | None = None,
    layers: str | Sequence[int] | None = None,
    embedding: int | None = None,
    filters: int | None = None,
    filter_width: int | None = None,
    units: str | int | Sequence[int] | None = None,
    batch_size: int | None = None,
    dropout: float | None = None,
    shards: int | None = None,
    owners: int | None = None,
    engine: Any = None,
    conf: Conf = None,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: bool = False,
    **reading: str | None,
) -> Model | str:
    """Train a model. By default it is linear, and minimises the summed loss + `l2` / 2 * |w|^2.

    `data` is a path, folder or glob, or a list of them; a pandas or Arrow table, or a dict of
    columns; a SciPy or NumPy matrix; a Spark DataFrame; or a table or URL on a cluster. `label`,
    `weight`, `clicks` and `impressions` name columns, or for data in memory may hold a value for
    each row. `engine` is a name, a URL or a SparkSession. `reading` takes `where`, `format`,
    `separator` and `decimal`. The other arguments are the options of `hivemix train`. A `dry_run`
    returns the script in place of a model. Where the outcome is given as values, `validation` is
    `(data, label)`, or `(data, clicks, impressions)`, perhaps with the weights at the end.

    For many labels, `label` is a list of columns, or a matrix or table with a column for each.
    `group` and `id` may also hold a value for each row.
    """
    given = dict(locals())
    target, extra = arguments.target_from(
        data, task, label=label, clicks=clicks, impressions=impressions, weight=weight
    )
    if log_target:
        target = replace(target, task=target.task or "regression", log=True)
    id, group = (arguments.column_of(*each, extra) for each in (("id", id), ("(group)", group)))
    crosses = arguments.crosses_in(cross)
    readings = names_in(ignore), names_in(categorical), names_in(numeric)
    (roles, options), *others = variants(
        learner,
        weighting,
        Roles(*readings, crosses, day_first, names_in(text)),
        **{name: value for name, value in given.items() if name in _PASSED_ON},
        start=start is not None,
        validation=validation is not None or validation_where is not None,
        oof=oof is not None,
        group=group is not None,
    )
    with engine_for(data, engine, threads, memory, conf) as on, progress_display(progress) as bars:
        source = Source(located(data, on), extra_columns=extra, **reading)
        judged = _validation_rows(source, validation, validation_where, on)
        inputs = [each.data for each in (source, judged) if each]
        place: Any = None
        if out is not None:
            as_tensors = others or options.learner in NETS
            place = (
                file_for(out, *inputs) if as_tensors else output_for(out, on, overwrite, *inputs)
            )
        table = place if hasattr(place, "table") else None
        earlier = None
        if start is not None:
            loaded = start if isinstance(start, Model) else load(start, engine=on)
            earlier = Start(loaded._weights, loaded.settings)
            if not target.columns() and loaded.settings["layout"] == "table":
                target = Target(**loaded.settings["target"])
            elif (before := Target(**loaded.settings["target"])).is_number and not target.task:
                target = replace(target, task=before.task, log=before.log)
        held = None if oof is None else predictions_output(oof, on, overwrite, *inputs)
        if held is not None and _spelled(held) == _spelled(place):
            raise HivemixError("--oof and --out name the same place. Give each its own.")
        job = Job(source, target, roles, options, table, earlier, judged, fixes_in(fix))
        job = replace(job, oof=held, id=id, group=group)
        jobs = [job, *(replace(job, roles=each[0], options=each[1]) for each in others)]
        if dry_run:
            return "\n".join(scheduler.describe(on, each, bars) for each in jobs)

        def stored(weights: AnyWeights, settings: dict[str, Any]) -> Model:
            model = model_of(weights, settings)
            if out is not None and table is None:
                bars.begin("Writing the model")
                model.save(out, engine=on)
            return model

        with checkpoint_for(on, None if place is None else _claim(on, place)) as checkpoint:
            if not others:
                return scheduler.train(on, job, bars, checkpoint, stored)
            from orchestrator import blending

            return stored(*blending.train(on, jobs, bars, checkpoint))


def _claim(engine: Engine, place: Any) -> Claim:
    out = _spelled(place)
    if hasattr(place, "table"):
        return Claim(engine.site, out, list(place.table.parts[:-1]), None, [])
    return Claim(engine.site, out, [], out.rpartition("/")[0], [])


def _spelled(place: Any) -> str:
    if isinstance(place, Path):
        return str(place.resolve())
    return str(place.table).lower() if hasattr(place, "table") else getattr(place, "url", "")


def _validation_rows(source: Source, given: Any, where: str | None, on: Engine) -> Source | None:
    """They are read as the training rows are, but `--where` has a twin of its own."""
    if given is None:
        if where is not None and source.where is None:
            raise HivemixError(
                "--validation-where picks rows of the training data, so leave them out of training "
                "with --where. Or name other data with --validation."
            )
        return None if where is None else replace(source, where=where)
    data, *values = given if isinstance(given, tuple) and not is_paths(given) else (given,)
    names = [name for name in source.extra_columns if name not in ("id", "(group)")]
    if not len([name for name in names if name != "(weight)"]) <= len(values) <= len(names):
        wanted = ", ".join(["data", *(name.strip("()") for name in names)])
        raise HivemixError(f"give validation as the training rows are given: ({wanted}).")
    extra = dict(zip(names, values, strict=False))
    return replace(source, data=located(data, on), where=where, extra_columns=extra)
