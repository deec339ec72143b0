"""The commands that apply a model to rows."""

import sys
from typing import Annotated

import typer

from hivemix.commands.fixing import Fix, NoFix, fix_in
from hivemix.commands.options import (
    Clicks,
    Data,
    Impressions,
    Json,
    Label,
    ModelName,
    Overwrite,
    Weight,
    also_taking,
    an_engine,
    option,
    reading,
    resources,
)
from hivemix.commands.running import opened_model, show
from hivemix_core.errors import HivemixError


def measuring(
    label: Label = None,
    weight: Weight = None,
    clicks: Clicks = None,
    impressions: Impressions = None,
    by: Annotated[
        str | None, option("Scoring", "COL", "Also give the figures for each value of a column.")
    ] = None,
    fix: Fix = None,
) -> None:
    """The options of the commands that compare predictions with outcomes."""


@also_taking(reading, an_engine, resources)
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
        list[str] | None,
        typer.Option(metavar="COLS", help="Columns to copy; 'row' for numbers, or VW's 'tag'."),
    ] = None,
    actual: Annotated[
        bool, typer.Option("--actual", help="Write the rows' own labels, in the same form.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each row's largest contributions, by name.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many --explain lists. Default: 5.")
    ] = None,
    as_json: Json = False,
    fix: Fix = None,
    no_fix: NoFix = False,
) -> None:
    """Write each row's prediction, in order: a probability, a number, or one for each label."""
    if as_json and out in (None, "-"):
        raise HivemixError("--json needs --out, since the predictions would be printed too.")
    with opened_model(context) as (loaded, options):
        options["explain"] = options.pop("top") or explain
        options["keep"] = ",".join(keep or ())
        options["fix"] = fix_in(fix, options.pop("no_fix"))
        if out in (None, "-"):
            options["out"] = sys.stdout.buffer
            options["progress"] &= not sys.stdout.isatty()
        rows = loaded.write_predictions(data, **options)
    if as_json:
        show(as_json, {"out": out, "rows": rows}, ())


@also_taking(measuring, reading, an_engine, resources)
def evaluate(
    context: typer.Context,
    model: ModelName,
    data: Data,
    as_json: Json = False,
) -> None:
    """Measure log loss and AUC, or RMSE and RMSLE. The outcome is by default training's."""
    from hivemix.evaluation_text import evaluation_lines

    with opened_model(context) as (loaded, options):
        result = loaded.evaluate(data, **options)
    show(as_json, result, evaluation_lines(result))


@also_taking(measuring, reading, an_engine, resources)
def report(
    context: typer.Context,
    model: ModelName,
    data: Data,
    out: Annotated[str, typer.Option(metavar="FILE", help="The HTML page to write.")],
    as_json: Json = False,
) -> None:
    """Write an HTML page with curves, each column's share and the strongest features."""
    with opened_model(context) as (loaded, options):
        result = loaded.report(data, **options)
    show(as_json, {"out": out} | result, [f"Wrote {out}, about {result['rows']:,} rows."])


@also_taking(an_engine)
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
    fix: Fix = None,
    no_fix: NoFix = False,
) -> None:
    """Print a query that scores a table as `predict` does, with no Python."""
    with opened_model(context) as (loaded, options):
        dialect = dialect or getattr(options["engine"], "dialect", None)
        kept = ",".join(keep or ())
        query = loaded.sql(
            table,
            kept,
            dialect=dialect,
            weights=weights,
            features=features,
            fix=fix_in(fix, no_fix),
        )
    sys.stdout.buffer.write(f"{query}\n".encode())  # names must not be escaped to suit a terminal
