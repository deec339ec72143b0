"""The command line: which commands it has."""

from typing import Annotated

import typer

import hivemix
from hivemix.commands import cleaning, hivemall, models, scoring, stacking, training, workers

app = typer.Typer(
    help="Train sparse models where the data lives.",
    epilog="Start with: hivemix train DATA --label COL --out MODEL\n\n"
    "Then: hivemix predict MODEL DATA --out FILE",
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


for command in (
    training.train,
    scoring.predict,
    scoring.evaluate,
    scoring.report,
    models.inspect,
    scoring.sql,
    models.copy,
    hivemall.import_,
    hivemall.export,
    cleaning.clean,
    workers.doctor,
    workers.pack_env,
):
    app.command(command.__name__.strip("_").replace("_", "-"))(command)
app.command(cls=stacking.ManyFilesCommand)(stacking.stack)
