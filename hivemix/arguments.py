"""Turning the Python API's arguments into what the scheduler takes."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from hivemix_core.atomic import check_writable
from hivemix_core.errors import HivemixError
from hivemix_core.features.targets import Target
from hivemix_core.formats.files import find_files, is_paths
from orchestrator.engines import open_engine
from orchestrator.engines.base import Engine

Names = str | Sequence[str]
PathLike = str | os.PathLike[str]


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


def engine_from(
    engine: str | Engine, threads: int | None, memory: int | str | None
) -> AbstractContextManager[Engine]:
    """An engine that the caller opened is the caller's to close."""
    return open_engine(engine, threads, memory) if isinstance(engine, str) else nullcontext(engine)


def output_path(out: PathLike, *inputs: Any) -> Path:
    """Refuse, before any work, a file that cannot be written or that the job reads."""
    path = Path(out).expanduser()
    check_writable(path)
    if path.is_file():
        files = (file for data in inputs if is_paths(data) for file in find_files(data))
        if any(file.path.samefile(path) for file in files):
            raise HivemixError(f"{path} is an input of this job; writing there would destroy it.")
    return path
