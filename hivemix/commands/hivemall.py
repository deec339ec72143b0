"""The commands that bring Hivemall's models in and take ours out."""

import sys
import warnings
from typing import Annotated

import typer

import hivemix
from hivemix.commands.options import Json, ModelName, Overwrite, also_taking, an_engine
from hivemix.commands.running import opened_engine, opened_model, show


@also_taking(an_engine)
def import_(
    context: typer.Context,
    source: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="A (feature, weight) table, or its dump: Hive's text, CSV, TSV or Parquet.",
        ),
    ],
    out: Annotated[str, typer.Option(metavar="MODEL", help="The Parquet file or table to write.")],
    features: Annotated[
        str, typer.Option(metavar="COL", help="The column of arrays that it will score.")
    ] = "features",
    bias: Annotated[
        str | None, typer.Option(metavar="NAME", help="The feature that is the bias. Default: 0.")
    ] = None,
    no_bias: Annotated[bool, typer.Option("--no-bias", help="0 is an ordinary feature.")] = False,
    hashing: Annotated[
        int | None,
        typer.Option("--hash", metavar="N", help="Apply feature_hashing, as with '-features N'."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a model from the weights that Hivemall trained."""

    if no_bias and bias is not None:
        raise hivemix.HivemixError("give --bias or --no-bias, not both.")
    name = None if no_bias else "0" if bias is None else bias
    with opened_engine(context) as on:
        model = hivemix.import_model(
            source,
            out,
            features=features,
            bias=name,
            hashing=hashing,
            overwrite=overwrite,
            engine=on,
        )
        found = model.settings["recipe"]["columns"][0].get("bias")
        facts = {"out": out, "bias": model.bias}
        intercept = f"a bias of {model.bias:+.4f}" if found or model.bias else "no bias"
    count = "1 feature" if (size := model.summary["features"]) == 1 else f"{size:,} features"
    show(as_json, facts | {"features": size}, [f"Wrote {out}, with {count} and {intercept}."])


@also_taking(an_engine)
def export(
    context: typer.Context,
    model: ModelName,
    out: Annotated[
        str,
        typer.Option(
            metavar="TABLE|FILE", help="A table, .parquet, .csv or .tsv; or else Hive's text."
        ),
    ],
    bias: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The bias's name. Default: 0, or as imported."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a model's weights for Hivemall's scoring query to read."""
    from hivemix.hivemall import ExportWarning

    with opened_model(context) as (loaded, options), warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", ExportWarning)
        name = hivemix.export_model(
            loaded, out, bias=bias, overwrite=overwrite, engine=options["engine"]
        )
    wrote = f"Wrote {out}. Its bias is the feature {name}, which each array must hold once."
    show(as_json, {"out": out, "bias": name}, [wrote])
    for warning in raised:
        if warning.category is ExportWarning:
            print(f"hivemix: warning: {warning.message}", file=sys.stderr)
