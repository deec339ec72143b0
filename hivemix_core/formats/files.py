"""From a path, a folder or a glob to a reader for each file."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import COMPRESSED, contents_of, head_lines
from hivemix_core.formats.source import Needs, Reader, Source, positions_of

_BY_SUFFIX = {".parquet": "parquet", ".csv": "csv", ".tsv": "csv", ".vw": "vw"}
_BY_SUFFIX |= dict.fromkeys((".libsvm", ".svm", ".svmlight"), "libsvm")
FILE_SUFFIXES = {*_BY_SUFFIX, *COMPRESSED, ".txt", ".pq", ".dat", ".bin", ".json", ".orc"}
_NUMBER = rb"[-+.0-9eE]+"
_LABELS = rb"[-+.,0-9eE]+"
_VW_LINE = re.compile(rb"\s*(%b\s+(%b\s+)?[^\s|]*|'\S*\s*)?\|" % (_LABELS, _NUMBER))
_LIBSVM_LINE = re.compile(rb"\s*(%b\s+)?(qid:\S+\s+)?\d+:%b(\s|$)" % (_LABELS, _NUMBER))


class DataFile(NamedTuple):
    path: Path
    partition: dict[str, str]  # from folders such as `day=2024-01-31`


def is_paths(data: Any) -> bool:
    items = data if isinstance(data, list | tuple) else [data]
    return bool(items) and all(isinstance(item, str | os.PathLike) for item in items)


def is_urls(data: Any) -> bool:
    return is_paths(data) and all(re.match(r"\w+://", item) for item in listed_paths(data))


def listed_paths(data: Any) -> list[str]:
    return [os.fspath(item) for item in (data if isinstance(data, list | tuple) else [data])]


def is_hidden(parts: Sequence[str]) -> bool:
    """As Hadoop has it, for a path below the folder that was named."""
    return any(part.startswith(("_", ".")) for part in parts)


def is_parquet(data: pa.Buffer) -> bool:
    return data[:5].to_pybytes() == b"PAR1\x15"


def home_expanded(path: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` fails on a name such as `~draft.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def find_files(data: Any) -> list[DataFile]:
    files = []
    for pattern in listed_paths(data):
        found = list(_expand(home_expanded(pattern)))
        if not found:
            raise HivemixError(f"there is no data file at {pattern}.")
        files += found
    return files


def open_file(file: DataFile, source: Source, needs: Needs) -> Reader | None:
    """None for a file with nothing in it, which Hadoop jobs often leave among the others."""
    name, data = str(file.path), contents_of(file.path)
    head = [] if is_parquet(data) else [line for line in head_lines(name, data) if line.strip()]
    if not (is_parquet(data) or re.search(rb"\S", memoryview(data))):
        return None
    partitions = list(file.partition)
    inside = [column for column in needs.required if not positions_of(column, partitions)]
    needs = replace(needs, required=inside)
    match source.format or _format_of(file.path, data, head):
        case "parquet":
            from hivemix_core.formats.parquet import ParquetReader

            return ParquetReader(name, data, needs)
        case "libsvm" | "vw" as layout:
            from hivemix_core.formats.lines import LinesReader

            return LinesReader(name, data, layout)
        case _:
            from hivemix_core.formats.delimited import DelimitedReader

            return DelimitedReader(name, data, source, needs)


def _expand(pattern: Path) -> Iterator[DataFile]:
    if pattern.exists():
        root, matches = pattern, [pattern]
    else:
        root = next(folder for folder in pattern.parents if not re.search(r"[*?[]", str(folder)))
        found = glob.glob(str(pattern), recursive=True)  # noqa: PTH207 (the pattern may be absolute)
        matches = [Path(match) for match in found]
        matches = [match for match in matches if not is_hidden(match.relative_to(root).parts)]
    for path in sorted({path for match in matches for path in _files_at(match, ())}):
        below = path.relative_to(root).parts
        pairs = (part.split("=", 1) for part in below[:-1] if "=" in part)
        partition = {unquote(key): unquote(value) for key, value in pairs}
        for key, value in partition.items():
            partition[key] = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
        yield DataFile(path, partition)


def _files_at(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """`rglob` would pass over a link to a folder, and a folder that cannot be read."""
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        try:
            inside = [each for each in path.iterdir() if not is_hidden([each.name])]
        except OSError as error:
            raise HivemixError(f"cannot read {path}: {error.strerror}.") from error
        for each in inside:
            yield from _files_at(each, (*above, real))


def _format_of(path: Path, data: pa.Buffer, head: list[bytes]) -> str:
    path = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    if is_parquet(data):
        return "parquet"
    if known := _BY_SUFFIX.get(path.suffix.lower()):
        return known
    rows = [line for line in head[:100] if not line.startswith(b"#") and len(line.split()) > 1]
    for layout, pattern in (("vw", _VW_LINE), ("libsvm", _LIBSVM_LINE)):
        if sum(bool(pattern.match(row)) for row in rows) > len(rows) / 2:
            return layout
    return "csv"
