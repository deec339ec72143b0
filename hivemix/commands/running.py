"""What every command does around its call to the Python API."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import typer

import hivemix

if TYPE_CHECKING:
    from orchestrator.engines.base import Engine

_OF_THE_ENGINE = ("engine", "threads", "memory", "conf")


def opened_engine(context: typer.Context) -> AbstractContextManager["Engine"]:
    from hivemix.places import engine_for

    return engine_for(None, *map(options_of(context).get, _OF_THE_ENGINE))


@contextmanager
def opened_model(context: typer.Context) -> Iterator[tuple["hivemix.Model", dict[str, Any]]]:
    """The command's model, and its options with the engine open."""
    options = {k: v for k, v in options_of(context).items() if k not in _OF_THE_ENGINE}
    with opened_engine(context) as engine:
        yield hivemix.load(context.params["model"], engine=engine), options | {"engine": engine}


def options_of(context: typer.Context) -> dict[str, Any]:
    """A command's options, which have the names of the Python API's."""
    options = {k: v for k, v in context.params.items() if k not in ("data", "model", "as_json")}
    pairs = [setting.partition("=") for setting in options["conf"] or ()]
    if not all(key and equals for key, equals, _ in pairs):
        raise hivemix.HivemixError("--conf takes KEY=VALUE, like --conf spark.master=yarn.")
    options["conf"] = {key: value for key, _, value in pairs}
    return options | {"progress": sys.stderr.isatty()}


def show(as_json: bool, facts: dict[str, Any], lines: Iterable[str]) -> None:
    print(json.dumps(facts) if as_json else "\n".join(lines))
