"""Where a job runs, and whether a name that the user gave is a file or a table there."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hivemix_core.atomic import check_writable
from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import (
    FILE_SUFFIXES,
    find_files,
    home_expanded,
    is_paths,
    is_urls,
    listed_paths,
)
from orchestrator.engines import open_engine
from orchestrator.engines.base import Engine
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.sql.names import Name, is_table_name

if TYPE_CHECKING:
    from orchestrator.tables import Destination
    from orchestrator.urls import Url

PathLike = str | os.PathLike[str]
Conf = Mapping[str, Any] | None


def engine_for(
    data: Any,
    engine: Any,
    threads: int | None = None,
    memory: int | str | None = None,
    conf: Conf = None,
) -> AbstractContextManager[Engine]:
    """A Spark DataFrame brings its own engine. One that the caller opened is theirs to close."""
    if isinstance(engine, Engine):
        return nullcontext(engine)
    if type(data).__module__.startswith("pyspark.sql") and engine in (None, "spark"):
        engine = data.sparkSession
    texts = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in (conf or {}).items()}
    return open_engine("local" if engine is None else engine, threads, memory, texts)


def located(given: Any, engine: Engine) -> Any:
    """The `Name` of the table that is meant, or else what was given."""
    name = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
    if not (isinstance(engine, SqlEngine) and isinstance(name, str) and is_table_name(name)):
        return given
    table = Name.of_table(name)
    if not Path(name).exists():
        return given if Path(name).suffix.lower() in FILE_SUFFIXES else table
    if Path(name).suffix.lower() not in FILE_SUFFIXES and engine.find_table(table):
        raise HivemixError(
            f"{name} is both a file and a table. Write ./{name} for the file, or "
            f"`{'`.`'.join(table.parts)}` with the backticks for the table."
        )
    return given


def url_on(engine: Engine, url: PathLike, overwrite: bool = False) -> "Url":
    from orchestrator.engines.remote.folders import FolderEngine
    from orchestrator.urls import Url

    if not isinstance(engine, FolderEngine):
        raise HivemixError(
            f"the {engine.name} engine keeps no model or predictions at a URL such as {url}. Give "
            "a local file or a table, or use --engine hadoop."
        )
    return Url(engine, os.fspath(url).rstrip("/"), overwrite)


def output_for(
    out: PathLike, engine: Engine, overwrite: bool, *inputs: Any, many_rows: bool = False
) -> "Path | Destination | Url":
    """Refuse, before any work, what cannot be written or what the job reads."""
    if isinstance(table := located(out, engine), Name):
        from orchestrator.tables import Destination

        assert isinstance(engine, SqlEngine)
        destination = Destination(engine, table, overwrite)
        destination.check([given for given in inputs if isinstance(given, Name)])
        return destination
    if is_urls(out):
        read = _paths_among(inputs)
        url = url_on(engine, out, overwrite)
        if url.url.startswith("file://"):
            _spare(Path(url.url.removeprefix("file://")), read)
        url.check([each for each in read if is_urls(each)], many_rows)
        return url
    return local_output(out, *inputs)


def local_output(out: PathLike, *inputs: Any) -> Path:
    path = home_expanded(out)
    check_writable(path)
    _spare(path, _paths_among(inputs))
    return path


def _paths_among(inputs: tuple[Any, ...]) -> list[str]:
    return [each for data in inputs if is_paths(data) for each in listed_paths(data)]


def _spare(path: Path, read: list[str]) -> None:
    """Refuse a local file or folder that is, or holds, one of the files `read`."""
    local = [each.removeprefix("file://") for each in read]
    files = find_files([each for each in local if not is_urls(each)]) if path.exists() else []
    if any(place.samefile(path) for file in files for place in (file.path, file.path.parent)):
        raise HivemixError(f"{path} is an input of this job; writing there would destroy it.")
