"""The commands. Each is a thin call to the Python API."""

import codecs
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import hivemix

app = typer.Typer(
    help="Train sparse models where the data lives.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(panel: str, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)


def _unescaped(separator: str | None) -> str | None:
    escaped = separator is not None and len(separator) > 1 and separator.isascii()
    return codecs.decode(str(separator), "unicode_escape", "ignore") if escaped else separator


Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...", help="CSV, TSV, Parquet, LIBSVM or VW: files, folders, globs."
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Label = Annotated[str | None, _option("Outcome", "COL", "0/1, -1/+1, yes/no or true/false.")]
Weight = Annotated[str | None, _option("Outcome", "COL", "Row weights.")]
Clicks = Annotated[str | None, _option("Outcome", "COL", "Click counts, in place of --label.")]
Impressions = Annotated[str | None, _option("Outcome", "COL", "The showings behind --clicks.")]
Where = Annotated[
    str | None, _option("Reading", "SQL", "Use only rows that match, like 'day < 7'.")
]
Format = Annotated[str | None, _option("Reading", "NAME", "csv, tsv, parquet, libsvm or vw.")]
Separator = Annotated[
    str | None,
    _option("Reading", "CHAR", r"Between fields, like ';' or '\x01'.", callback=_unescaped),
]
Decimal = Annotated[str | None, _option("Reading", "MARK", "',' for 1.234,5 or '.' for 1,234.5.")]
EngineName = Annotated[str, _option("Running", "NAME", "Where the stages run.")]
Shards = Annotated[
    int | None, _option("Running", "N", "Parts of the rows. Default: by size.", min=1)
]
Threads = Annotated[int | None, _option("Running", "N", "Default: one for each core.")]
Memory = Annotated[
    str | None, _option("Running", "SIZE", "Past this, use work files. Default: a third of RAM.")
]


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
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The Parquet file to write.")],
    as_json: Json = False,
    label: Label = None,
    weight: Weight = None,
    clicks: Clicks = None,
    impressions: Impressions = None,
    ignore: Annotated[list[str] | None, _option("Columns", "COLS", "Not features.")] = None,
    categorical: Annotated[list[str] | None, _option("Columns", "COLS", "Only categories.")] = None,
    numeric: Annotated[list[str] | None, _option("Columns", "COLS", "Only quantities.")] = None,
    cross: Annotated[
        list[str] | None, _option("Columns", "A,B", "Add combinations of values. May be repeated.")
    ] = None,
    day_first: Annotated[
        bool | None,
        _option("Columns", None, "For dates like 01/02/2024.", "--day-first/--month-first"),
    ] = None,
    method: Annotated[str, _option("Learning", "NAME", "lbfgs or ipm.")] = "lbfgs",
    learner: Annotated[str, _option("Learning", "NAME", "The loss.")] = "logistic",
    epochs: Annotated[
        int | None, _option("Learning", "N", "Passes over the data. Default: until converged.")
    ] = None,
    l2: Annotated[
        float | None, _option("Learning", "X", "The penalty, LIBLINEAR's 1/C. Default: chosen.")
    ] = None,
    learning_rate: Annotated[
        float | None,
        _option("Learning", "X", "The step size of SGD. Default: 0.1, less for long rows."),
    ] = None,
    seed: Annotated[int, _option("Learning", "N", "For dealing, shuffling and holding out.")] = 0,
    where: Where = None,
    format: Format = None,
    separator: Separator = None,
    decimal: Decimal = None,
    engine: EngineName = "local",
    shards: Shards = None,
    owners: Annotated[
        int | None, _option("Running", "N", "Parts of the model. Default: by size.")
    ] = None,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Train a model, and say how good it is on rows that it had not seen."""
    from hivemix.summaries import training_lines

    options = _options(context)
    for role in ("ignore", "categorical", "numeric"):
        options[role] = ",".join(options[role] or ())
    options["cross"] = [names.split(",") for names in cross or ()]
    model = hivemix.train(data, **options)
    _print(as_json, model.summary, [f"Wrote {out}.", *training_lines(model.summary)])


@app.command()
def predict(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=".csv, .tsv or .parquet. Default: print CSV."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLS", help="Columns to copy, or VW's 'tag'.")
    ] = None,
    where: Where = None,
    format: Format = None,
    separator: Separator = None,
    decimal: Decimal = None,
    engine: EngineName = "local",
    shards: Shards = None,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Write the probability of label 1 for each row, in order."""
    from hivemix.arguments import output_path

    loaded, options = hivemix.load(model), _options(context)
    options["keep"] = ",".join(keep or ())
    if out is None or str(out) == "-":
        options["out"] = sys.stdout.buffer
        options["progress"] &= not sys.stdout.isatty()
    else:
        output_path(out, model)
    loaded.write_predictions(data, **options)


@app.command()
def evaluate(
    context: typer.Context,
    model: ModelFile,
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
    shards: Shards = None,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Measure log loss and AUC. The outcome's columns default to those of training."""
    from hivemix.summaries import evaluation_lines

    result = hivemix.load(model).evaluate(data, **_options(context))
    _print(as_json, result, evaluation_lines(result))


@app.command()
def inspect(
    model: ModelFile,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many features to list.")] = 20,
    as_json: Json = False,
) -> None:
    """Show a model's settings, its loss by epoch and its strongest features."""
    from hivemix.summaries import inspection_lines

    loaded = hivemix.load(model)
    weights = {"bias": loaded.bias, "strongest": loaded.strongest(top).to_pylist()}
    _print(as_json, loaded.settings | weights, inspection_lines(loaded, top))


def _options(context: typer.Context) -> dict[str, Any]:
    """A command's options, which have the names of the Python API's."""
    options = {k: v for k, v in context.params.items() if k not in ("data", "model", "as_json")}
    return options | {"progress": sys.stderr.isatty()}


def _print(as_json: bool, facts: dict[str, Any], lines: Iterable[str]) -> None:
    print(json.dumps(facts) if as_json else "\n".join(lines))
