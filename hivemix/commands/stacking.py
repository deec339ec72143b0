"""The `stack` command."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import hivemix
from hivemix.commands.options import Decimal, Json, Separator, Threads, option
from hivemix.commands.running import show

_TAKE_MANY = ("--oof", "--test")
_FOR_LOADED = ("load", "test", "out", "as_json", "separator", "decimal")


class ManyFilesCommand(TyperCommand):
    """Reads `--oof a b` as `--oof a --oof b`, so that a shell's glob can follow the option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        current = ""
        for argument in args:
            if argument.startswith("-"):
                current = argument.partition("=")[0]
            elif current in _TAKE_MANY and spelled[-1] != current:
                spelled.append(current)
            spelled.append(argument)
        return super().parse_args(ctx, spelled)


def stack(
    context: typer.Context,
    oof: Annotated[
        list[str] | None,
        typer.Option(metavar="FILES", help="Each model's out-of-fold predictions, or NAME=FILE."),
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="The true values for those rows.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar="FILES", help="Each model's predictions to combine.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="The result: .csv, .tsv or .parquet.")
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="FILE", help="Keep the stacker, as Parquet.")
    ] = None,
    load: Annotated[
        str | None, typer.Option(metavar="FILE", help="Apply a saved stacker to --test.")
    ] = None,
    as_json: Json = False,
    stacker: Annotated[
        str,
        option(
            "Stacking",
            "NAMES",
            "avg, weights, linear, mlp, cnn1d, cnn2d or gcn. Of all, or of a list, the mean of "
            "those that help.",
        ),
    ] = "all",
    task: Annotated[
        str | None,
        option("Stacking", "NAME", "binary, multiclass or regression. Default: by the data."),
    ] = None,
    folds: Annotated[int, option("Stacking", "N", "For cross-validation.", min=2)] = 5,
    group: Annotated[
        str | None, option("Stacking", "COL", "Of --labels. Each group stays in one fold.")
    ] = None,
    seeds: Annotated[
        int, option("Stacking", "N", "Repeats, with other folds and orders of the models.", min=1)
    ] = 1,
    seed: Annotated[int, option("Stacking", "N", "The first seed.", min=0)] = 0,
    id: Annotated[
        str | None, option("Reading", "COL", "Of --labels. Default: 'id', or else the first.")
    ] = None,
    label: Annotated[
        list[str] | None, option("Reading", "COLS", "Stack only these. Default: all the others.")
    ] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    threads: Threads = None,
) -> None:
    """Learn to combine several models' predictions, from their out-of-fold ones."""
    from hivemix.stacking.text import score_lines, written_lines

    if load is not None:
        _check_loading(context)
        from hivemix.places import local_output

        assert out
        local_output(out, load)
        loaded = hivemix.load_stacker(load)
        written = loaded.write_predictions(test, out, separator=separator, decimal=decimal)
        summary, lines = loaded.summary | {"test": written}, []
    elif oof and labels:
        options = {k: v for k, v in context.params.items() if k not in ("load", "as_json")}
        options |= {"test": test or None, "label": ",".join(label or ())}
        summary = hivemix.stack(**options, progress=sys.stderr.isatty()).summary
        lines = list(score_lines(summary))
    else:
        raise hivemix.HivemixError("give --oof and --labels, or a saved stacker with --load.")
    show(as_json, summary, [*lines, *(written_lines(summary["test"], out) if out else ())])


def _check_loading(context: typer.Context) -> None:
    given = context.params
    for parameter in context.command.params:
        name = str(parameter.name)
        if name not in _FOR_LOADED and given.get(name) and given[name] != parameter.default:
            raise hivemix.HivemixError(f"--{name} is for fitting, and --load fits nothing.")
    if not (given["test"] and given["out"]):
        raise hivemix.HivemixError("--load needs --test and --out.")
