"""The commands. Each is a thin call to the Python API."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import hivemix
from hivemix.cli_options import (
    Clicks,
    Conf,
    Data,
    Decimal,
    EngineName,
    Format,
    Impressions,
    Json,
    Label,
    Memory,
    ModelName,
    Overwrite,
    Separator,
    Shards,
    Threads,
    Weight,
    Where,
    option,
)

app = typer.Typer(
    help="Train sparse models where the data lives.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"hivemix {hivemix.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
def train(
    context: typer.Context,
    data: Data,
    out: Annotated[str, typer.Option(metavar="MODEL", help="The Parquet file or table to write.")],
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the HiveQL or Pig that a run would submit.")
    ] = False,
    as_json: Json = False,
    label: Label = None,
    weight: Weight = None,
    clicks: Clicks = None,
    impressions: Impressions = None,
    ignore: Annotated[list[str] | None, option("Columns", "COLS", "Not features.")] = None,
    categorical: Annotated[list[str] | None, option("Columns", "COLS", "Only categories.")] = None,
    numeric: Annotated[list[str] | None, option("Columns", "COLS", "Only quantities.")] = None,
    cross: Annotated[
        list[str] | None, option("Columns", "A,B", "Add combinations of values. May be repeated.")
    ] = None,
    day_first: Annotated[
        bool | None,
        option("Columns", None, "For dates like 01/02/2024.", "--day-first/--month-first"),
    ] = None,
    method: Annotated[str, option("Learning", "NAME", "lbfgs or ipm.")] = "lbfgs",
    learner: Annotated[str, option("Learning", "NAME", "The loss.")] = "logistic",
    epochs: Annotated[
        int | None, option("Learning", "N", "Passes over the data. Default: until converged.")
    ] = None,
    l2: Annotated[
        float | None, option("Learning", "X", "The penalty, LIBLINEAR's 1/C. Default: chosen.")
    ] = None,
    learning_rate: Annotated[
        float | None,
        option("Learning", "X", "The step size of SGD. Default: 0.1, less for long rows."),
    ] = None,
    seed: Annotated[int, option("Learning", "N", "For dealing, shuffling and holding out.")] = 0,
    where: Where = None,
    format: Format = None,
    separator: Separator = None,
    decimal: Decimal = None,
    engine: EngineName = "local",
    conf: Conf = None,
    shards: Shards = None,
    owners: Annotated[
        int | None, option("Running", "N", "Parts of the model. Default: by size.")
    ] = None,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Train a model, and say how good it is on rows that it had not seen."""
    from hivemix.summaries import epoch_lines, training_lines

    options = _options(context)
    for role in ("ignore", "categorical", "numeric"):
        options[role] = ",".join(options[role] or ())
    options["cross"] = [names.split(",") for names in cross or ()]
    options["progress"] |= engine != "local"  # a long job's log should show its epochs
    model = hivemix.train(data, **options)
    if dry_run:
        print(model)
    else:
        lines = [f"Wrote {out}.", *epoch_lines(model), *training_lines(model.summary)]
        _print(as_json, model.summary, lines)


@app.command()
def predict(
    context: typer.Context,
    model: ModelName,
    data: Data,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=".csv, .tsv, .parquet or a table. Default: print CSV."),
    ] = None,
    overwrite: Overwrite = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLS", help="Columns to copy, or VW's 'tag'.")
    ] = None,
    where: Where = None,
    format: Format = None,
    separator: Separator = None,
    decimal: Decimal = None,
    engine: EngineName = "local",
    conf: Conf = None,
    shards: Shards = None,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Write the probability of label 1 for each row, in order."""
    with _opened(context) as (loaded, options):
        options["keep"] = ",".join(keep or ())
        if out in (None, "-"):
            options["out"] = sys.stdout.buffer
            options["progress"] &= not sys.stdout.isatty()
        loaded.write_predictions(data, **options)


@app.command()
def evaluate(
    context: typer.Context,
    model: ModelName,
    data: Data,
    as_json: Json = False,
    label: Label = None,
    weight: Weight = None,
    clicks: Clicks = None,
    impressions: Impressions = None,
    where: Where = None,
    format: Format = None,
    separator: Separator = None,
    decimal: Decimal = None,
    engine: EngineName = "local",
    conf: Conf = None,
    shards: Shards = None,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Measure log loss and AUC. The outcome's columns default to those of training."""
    from hivemix.summaries import evaluation_lines

    with _opened(context) as (loaded, options):
        result = loaded.evaluate(data, **options)
    _print(as_json, result, evaluation_lines(result))


@app.command()
def inspect(
    context: typer.Context,
    model: ModelName,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many features to list.")] = 20,
    as_json: Json = False,
    engine: EngineName = "local",
    conf: Conf = None,
) -> None:
    """Show a model's settings, its loss by epoch and its strongest features."""
    from hivemix.summaries import inspection_lines

    with _opened(context) as (loaded, _):
        weights = {"bias": loaded.bias, "strongest": loaded.strongest(top).to_pylist()}
        _print(as_json, loaded.settings | weights, inspection_lines(loaded, top))


@app.command()
def sql(
    context: typer.Context,
    model: ModelName,
    table: Annotated[str, typer.Option(metavar="NAME", help="The table of rows to score.")],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLS", help="Columns to copy. Default: all.")
    ] = None,
    dialect: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="duckdb, spark or hive. Default: that of --engine."),
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Where the query finds the model.")
    ] = None,
    features: Annotated[
        str, typer.Option(metavar="COL", help="The feature array, for a LIBSVM or VW model.")
    ] = "features",
    engine: EngineName = "local",
    conf: Conf = None,
) -> None:
    """Print a query that scores a table as `predict` does, with no Python."""
    with _opened(context) as (loaded, options):
        dialect = dialect or getattr(options["engine"], "dialect", None)
        kept = ",".join(keep or ())
        query = loaded.sql(table, kept, dialect=dialect, weights=weights, features=features)
    sys.stdout.buffer.write(f"{query}\n".encode())  # names must not be escaped to suit a terminal


@app.command()
def copy(
    context: typer.Context,
    model: ModelName,
    out: Annotated[str, typer.Option(metavar="MODEL", help="The Parquet file or table to write.")],
    overwrite: Overwrite = False,
    engine: EngineName = "local",
    conf: Conf = None,
) -> None:
    """Copy a model between a file and a table, with its settings."""
    with _opened(context) as (loaded, options):
        loaded.save(out, engine=options["engine"], overwrite=overwrite)
    print(f"Wrote {out}.")


@app.command()
def doctor(
    context: typer.Context, as_json: Json = False, engine: EngineName = "local", conf: Conf = None
) -> None:
    """Run a tiny job on an engine, and name what is wrong and the remedy."""
    from hivemix.places import engine_for
    from orchestrator.doctor import examine

    findings = {}
    with engine_for(None, engine, conf=_options(context)["conf"]) as opened:
        for subject, finding in examine(opened):
            findings[subject] = finding
            if not as_json:
                print(f"{subject:8} {finding}", flush=True)
    _print(as_json, findings, ["The engine works."])


@app.command()
def pack_env(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .tar.gz to write.")],
    as_json: Json = False,
) -> None:
    """Pack Python, hivemix and its compiled kernels, for workers that have none of them."""
    from hivemix.progress_bars import progress_display
    from orchestrator.environment import pack_environment

    with progress_display(sys.stderr.isatty()) as bars:
        facts = pack_environment(out.expanduser(), bars)
    _print(as_json, facts, [f"Wrote {out}. Ship it with --conf hivemix.environment={out}"])


@contextmanager
def _opened(context: typer.Context) -> Iterator[tuple["hivemix.Model", dict[str, Any]]]:
    """The command's model, and its options with the engine open."""
    from hivemix.places import engine_for

    options = _options(context)
    running = (options.pop(name, None) for name in ("engine", "threads", "memory", "conf"))
    with engine_for(None, *running) as engine:
        yield hivemix.load(context.params["model"], engine=engine), options | {"engine": engine}


def _options(context: typer.Context) -> dict[str, Any]:
    """A command's options, which have the names of the Python API's."""
    options = {k: v for k, v in context.params.items() if k not in ("data", "model", "as_json")}
    pairs = [setting.partition("=") for setting in options["conf"] or ()]
    if not all(key and equals for key, equals, _ in pairs):
        raise hivemix.HivemixError("--conf takes KEY=VALUE, like --conf spark.master=yarn.")
    options["conf"] = {key: value for key, _, value in pairs}
    return options | {"progress": sys.stderr.isatty()}


def _print(as_json: bool, facts: dict[str, Any], lines: Iterable[str]) -> None:
    print(json.dumps(facts) if as_json else "\n".join(lines))
