"""The commands that show and move models."""

from typing import Annotated

import typer

from hivemix.commands.options import Json, ModelName, Overwrite, also_taking, an_engine
from hivemix.commands.running import opened_model, show


@also_taking(an_engine)
def inspect(
    context: typer.Context,
    model: ModelName,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many features to list.")] = 20,
    as_json: Json = False,
) -> None:
    """Show a model's settings, its loss by epoch and its strongest features."""
    from hivemix.summaries import inspection_lines
    from hivemix.tensor_model import TensorModel

    with opened_model(context) as (loaded, _):
        weights = {}
        if not isinstance(loaded, TensorModel):
            weights = {"bias": loaded.bias, "strongest": loaded.strongest(top).to_pylist()}
        show(as_json, loaded.settings | weights, inspection_lines(loaded, top))


@also_taking(an_engine)
def copy(
    context: typer.Context,
    model: ModelName,
    out: Annotated[str, typer.Option(metavar="MODEL", help="The Parquet file or table to write.")],
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Copy a model between a file and a table, with its settings."""
    with opened_model(context) as (loaded, options):
        loaded.save(out, engine=options["engine"], overwrite=overwrite)
    show(as_json, {"out": out}, [f"Wrote {out}."])
