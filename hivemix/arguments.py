"""Turning the Python API's arguments into what the scheduler takes."""

from collections.abc import Sequence
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.features.targets import Target

Names = str | Sequence[str]


def names_in(names: Names) -> list[str]:
    """A string is a comma-separated list. In a list, a name may hold commas."""
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    return list(dict.fromkeys(map(str, names)))


def crosses_in(cross: str | Sequence[Names]) -> list[list[str]]:
    """`"a,b"` and `["a", "b"]` are one cross; `["a,b", "c,d"]` and `[["a", "b"]]` list them."""
    if isinstance(cross, str) or all(isinstance(item, str) and "," not in item for item in cross):
        cross = [cross] if cross else []  # type: ignore[list-item]
    crosses = [names_in(names) for names in cross]
    if any(len(names) < 2 for names in crosses):
        raise HivemixError("--cross takes two or more different columns, like --cross gender,age.")
    return [list(names) for names in dict.fromkeys(map(tuple, crosses))]


def target_from(**outcomes: Any) -> tuple[Target, dict[str, Any]]:
    """Each outcome is a column's name, or values that become a column. Returns those too."""
    given = {role: value for role, value in outcomes.items() if value is not None}
    extra = {f"({role})": value for role, value in given.items() if not isinstance(value, str)}
    for name, values in extra.items():
        if not hasattr(values, "__len__"):
            raise HivemixError(f"{name[1:-1]} is a column's name, or a value for each row.")
    names = {role: f"({role})" if f"({role})" in extra else value for role, value in given.items()}
    return Target(**names), extra
