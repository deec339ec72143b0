"""Where predictions go."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias, cast

from hivemix_core.errors import HivemixError
from hivemix_core.explanations import MOST_TOP, USUAL_TOP
from hivemix_core.formats.source import folded
from orchestrator.workspace import Workspace

if TYPE_CHECKING:
    from orchestrator.tables import Destination
    from orchestrator.urls import Url

Output: TypeAlias = "Path | BinaryIO | Destination | Url"


def check_names(kept: Sequence[str], labels: list[str] | None, option: str) -> None:
    """A label that differs from a kept column only by its case would clash with it in SQL."""
    taken = set(map(folded, labels or ()))
    for name in kept:
        if folded(name) in taken or (name == "prediction" and not labels):
            raise HivemixError(
                f"cannot keep a column named {name!r} beside the new one. Name others in {option}."
            )


def checked_top(explain: bool | int, settings: dict[str, Any]) -> int:
    """How many of each row's contributions are asked for."""
    top = USUAL_TOP if explain is True else explain
    if not (isinstance(top, Integral) and 0 <= top <= MOST_TOP):
        raise HivemixError(f"a row can list from 1 to {MOST_TOP:,} contributions, not {top!r}.")
    if top and (kind := _unexplainable(settings)):
        raise HivemixError(
            f"cannot explain the predictions of {kind}: its margin is not a sum with a part for "
            "each feature. That of a linear model or an fm is."
        )
    return int(top)


def _unexplainable(settings: dict[str, Any]) -> str | None:
    kinds = {"members": "a blend", "nets": "a net", "ensemble": "an ensemble"}
    return next((kind for name, kind in kinds.items() if settings.get(name)), None)


def write_predictions(work: Workspace, out: Output, rows: int) -> None:
    from hivemix_core.formats import output

    tables = (record.payload["table"] for record in work.collect("predictions"))
    if isinstance(out, Path):
        output.write_table(out, tables, work.engine.map)
    elif hasattr(out, "overwrite"):
        cast("Destination | Url", out).write(work.relations["predictions"][0], rows)
    else:
        output.write_delimited(out, tables, ",", work.engine.map)
