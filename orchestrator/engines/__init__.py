"""Engines run stages. Each is imported on first use."""

import importlib.util
import pkgutil
from typing import TYPE_CHECKING, Any

from hivemix_core.errors import HivemixError
from orchestrator.support import ENGINE_FORMS, either, engine_row

if TYPE_CHECKING:
    from orchestrator.engines.base import Engine


def open_engine(
    engine: Any,
    threads: int | None = None,
    memory: int | str | None = None,
    conf: dict[str, str] | None = None,
) -> "Engine":
    """`engine` is a name, a URL that begins with one, or a SparkSession."""
    # What follows the name may hold a password, so no message repeats it.
    given = engine if isinstance(engine, str) else "spark"
    row = engine_row(name := given.partition(":")[0])
    if row.library and importlib.util.find_spec(row.library) is None:
        raise HivemixError(
            f"the {name} engine needs {row.library}: install hivemix with its extra, as in "
            f"pip install '.[{name}]'."
        )
    if given.partition("://")[:2] not in (form.partition("://")[:2] for form in row.forms):
        raise HivemixError(f"--engine is {either(ENGINE_FORMS)}.")
    kind: type[Engine] = pkgutil.resolve_name(f"{__name__}.{row.place}")
    return kind.named(engine, threads, memory, dict(conf or {}))
