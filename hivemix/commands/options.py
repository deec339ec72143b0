"""The arguments and options that several commands share."""

import codecs
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from orchestrator.support import ENGINE_FORMS, either

Command = Callable[..., None]


def option(panel: str, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)


def _unescaped(separator: str | None) -> str | None:
    escaped = separator is not None and len(separator) > 1 and separator.isascii()
    return codecs.decode(str(separator), "unicode_escape", "ignore") if escaped else separator


Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, LIBSVM or VW: files, folders, globs; or a table or URL.",
    ),
]
ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model file; on a cluster, a table or URL.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let --out replace a table, or a folder at a URL.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Label = Annotated[
    str | None,
    option("Outcome", "COLS", "0/1, -1/+1, yes/no or true/false; several such; or classes."),
]
Weight = Annotated[str | None, option("Outcome", "COL", "Row weights.")]
Clicks = Annotated[str | None, option("Outcome", "COL", "Click counts, in place of --label.")]
Impressions = Annotated[str | None, option("Outcome", "COL", "The showings behind --clicks.")]
Where = Annotated[str | None, option("Reading", "SQL", "Use only rows that match, like 'day < 7'.")]
Format = Annotated[
    str | None, option("Reading", "NAME", "csv, tsv, unquoted, parquet, libsvm, vw.")
]
Separator = Annotated[
    str | None,
    option("Reading", "CHAR", r"Between fields, like ';' or '\x01'.", callback=_unescaped),
]
Decimal = Annotated[str | None, option("Reading", "MARK", "',' for 1.234,5 or '.' for 1,234.5.")]
EngineName = Annotated[str, option("Running", "NAME", f"{either(ENGINE_FORMS)}.")]
Conf = Annotated[
    list[str] | None, option("Running", "KEY=VALUE", "A setting of the engine's. May be repeated.")
]
Shards = Annotated[
    int | None, option("Running", "N", "Parts of the rows. Default: by size.", min=1)
]
Threads = Annotated[int | None, option("Running", "N", "Default: one for each core.")]
Memory = Annotated[
    str | None, option("Running", "SIZE", "Past this, use work files. Default: a third of RAM.")
]


def reading(
    where: Where = None, format: Format = None, separator: Separator = None, decimal: Decimal = None
) -> None: ...
def an_engine(engine: EngineName = "local", conf: Conf = None) -> None: ...
def resources(shards: Shards = None, threads: Threads = None, memory: Memory = None) -> None: ...


def also_taking(*groups: Command) -> Callable[[Command], Command]:
    """Give a command the parameters of some of those groups. It finds them through its context."""
    shared = [each for group in groups for each in inspect.signature(group).parameters.values()]

    def extend(command: Command) -> Command:
        own = inspect.signature(command)

        @functools.wraps(command)
        def run(**given: Any) -> None:
            command(**{name: given[name] for name in own.parameters})

        vars(run)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *shared])
        return run

    return extend
