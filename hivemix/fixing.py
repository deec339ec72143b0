"""The `fix` argument: columns to score as if they held one value."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from hivemix_core.errors import HivemixError, quoted

Fixes = Mapping[str, Any] | Sequence[str] | Literal[False] | None
_USAGE = "--fix takes COL=VALUE, like --fix position=1"


def fixes_in(fix: Fixes) -> dict[str, str]:
    """From a mapping, or from one `COL=VALUE` or a list of them.

    >>> fixes_in({"position": 1, "depth": None}) == fixes_in(["position=1", "depth="])
    True
    """
    if not fix:
        return {}
    if isinstance(fix, Mapping):
        return {str(name): _spelled(name, value) for name, value in fix.items()}
    fixes: dict[str, str] = {}
    for pair in fix if isinstance(fix, list | tuple) else [fix]:
        name, equals, value = str(pair).partition("=")
        if not (name.strip() and equals):
            raise HivemixError(f"{_USAGE}, not {quoted(pair)}.")
        if fixes.setdefault(name.strip(), value) != value:
            raise HivemixError(f"--fix gives the column {name.strip()!r} two values.")
    return fixes


def _spelled(name: str, value: Any) -> str:
    """As a cell of a CSV file."""
    if hasattr(value, "__len__") and not isinstance(value, str):
        raise HivemixError(f"fix takes one value for {name!r}, not a {type(value).__name__}.")
    return "" if value is None or value != value else str(value)
