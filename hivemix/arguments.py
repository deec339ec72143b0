"""Turning the Python API's arguments into what the scheduler takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hivemix.fixing import Fixes, fixes_in
from hivemix_core.errors import HivemixError
from hivemix_core.features.fixed import checked_fix
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Target
from hivemix_core.formats.files import is_paths
from hivemix_core.formats.source import positions_of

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


def fixes_for(settings: dict[str, Any], fix: Fixes) -> dict[str, str]:
    """What a model's training fixed, unless `fix` says otherwise."""
    if fix is False:
        return {}
    given = checked_fix(Recipe.from_plain(settings["recipe"]), fixes_in(fix))
    return settings.get("fixed", {}) | given


def target_from(
    data: Any, task: str | None = None, **outcomes: Any
) -> tuple[Target, dict[str, Any]]:
    """Each outcome is a column's name, or values that become a column. Returns those too.

    The label may also be a list of the data's columns, or a table with a column for each label.
    """
    label = outcomes["label"]
    several: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    if _lists_columns(label, data):
        outcomes["label"], several = (
            (None, {"labels": list(label)}) if label[1:] else (label[0], {})
        )
    elif getattr(label, "ndim", 1) == 2 or _columns_of(label):
        names, extra = _label_columns(label)
        outcomes["label"], several = None, {"labels": list(extra), "names": names}
    roles: dict[str, Any] = {
        role: column_of(f"({role})", given, extra) for role, given in outcomes.items()
    }
    task = task or ("multilabel" if several else None)
    return Target(**roles, **several, task=task), extra


def column_of(name: str, given: Any, extra: dict[str, Any]) -> str | None:
    """The column that is `given` by name; or values, which join the `extra` ones under `name`."""
    if given is None or isinstance(given, str):
        return given
    if not hasattr(given, "__len__"):
        raise HivemixError(f"{name.strip('()')} is a column's name, or a value for each row.")
    extra[name] = given
    return name


def _columns_of(table: Any) -> list[Any]:
    if isinstance(table, Mapping):
        return list(table)
    return list(getattr(table, "column_names", getattr(table, "columns", ())))


def _lists_columns(label: Any, data: Any) -> bool:
    """Otherwise a list of words is each row's own label, like ["yes", "no"]."""
    if not (isinstance(label, list | tuple) and label and all(isinstance(n, str) for n in label)):
        return False
    if len(set(label)) < len(label):
        return False
    columns = list(map(str, _columns_of(data)))
    return is_paths(data) or any(positions_of(name, columns) for name in label)


def _label_columns(table: Any) -> tuple[list[str], dict[str, Any]]:
    """The labels' names, and their values under names that no feature has."""
    if keys := _columns_of(table):
        columns = [table[key] for key in keys]
    else:
        marks = table.toarray() if hasattr(table, "toarray") else np.asarray(table)
        keys, columns = list(range(marks.shape[1])), list(marks.T)
    names = list(map(str, keys))
    if len(set(names)) < max(len(names), 1):
        raise HivemixError("a table of labels needs a column for each, and a name for each column.")
    return names, {f"(label {name})": values for name, values in zip(names, columns, strict=True)}
