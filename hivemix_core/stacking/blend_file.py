"""The stacker file: a Parquet relation of arrays, with its settings in the metadata."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hivemix_core import __version__
from hivemix_core.atomic import replacing
from hivemix_core.damage import refusing_damage
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import mapped
from hivemix_core.jit import Array
from hivemix_core.stacking.blend import Blend
from hivemix_core.stacking.tasks import TASKS, Parameters

FORMAT_VERSION = 1
_METADATA_KEY = b"hivemix.stacker"
_SCHEMA = pa.schema(
    {
        "stacker": pa.string(),  # a net's name, "plain" or "scale"
        "net": pa.int32(),  # counts a stacker's nets from 0
        "name": pa.string(),
        "type": pa.string(),
        "shape": pa.list_(pa.int64()),
        "data": pa.large_binary(),
    }
)
_TYPES = ("<f4", "<f8", "<i8")


def write_blend(path: Path, blend: Blend, settings: dict[str, Any]) -> None:
    rows = list(_rows_of(blend))
    body = {"task": blend.task.name, "members": list(blend.members), "settings": settings}
    header = {"format_version": FORMAT_VERSION, "written_by": __version__, "body": body}
    metadata = {_METADATA_KEY: json.dumps(header | {"checksum": _checksum(body, rows)})}
    with replacing(path) as out:
        table = pa.Table.from_pylist(rows, _SCHEMA.with_metadata(metadata))
        pq.write_table(table, out, write_statistics=False, write_page_checksum=True)


def read_blend(path: Path) -> tuple[Blend, dict[str, Any]]:
    with refusing_damage(path, "stacker"):
        with pq.ParquetFile(pa.BufferReader(mapped(path)), page_checksum_verification=True) as file:
            header = _header_of(file.metadata.metadata or {}, path)
            rows, body = file.read().to_pylist(), header["body"]
        if header["checksum"] != _checksum(body, rows):
            raise ValueError("it does not match its checksum")
        return _blend_of(rows, body), body["settings"]


def _header_of(metadata: dict[bytes, bytes], path: Path) -> dict[str, Any]:
    if _METADATA_KEY not in metadata:
        raise HivemixError(f"{path} is a Parquet file, but not one that `stack --save` wrote.")
    header = json.loads(metadata[_METADATA_KEY])
    if (version := header["format_version"]) > FORMAT_VERSION:
        raise HivemixError(
            f"{path} is a stacker of format version {version}, later than this hivemix's "
            f"{FORMAT_VERSION}. Upgrade hivemix."
        )
    return header


def _rows_of(blend: Blend) -> Iterator[dict[str, Any]]:
    for stacker, parts in {"scale": [blend.scale], "plain": [blend.plain], **blend.nets}.items():
        for number, parameters in enumerate(parts):
            for name, array in parameters.items():
                row = stacker, number, name, array.dtype.str, list(array.shape), array.tobytes()
                yield dict(zip(_SCHEMA.names, row, strict=True))


def _blend_of(rows: list[dict[str, Any]], body: dict[str, Any]) -> Blend:
    found: dict[str, dict[int, dict[str, Array]]] = {}
    for row in rows:
        array = np.frombuffer(row["data"], _TYPES[_TYPES.index(row["type"])]).reshape(row["shape"])
        found.setdefault(row["stacker"], {}).setdefault(row["net"], {})[row["name"]] = array
    scale, plain = (found.pop(part, {0: {}})[0] for part in ("scale", "plain"))
    nets: dict[str, list[Parameters]] = {
        name: list(parts.values()) for name, parts in found.items()
    }
    return Blend(TASKS[body["task"]], body["members"], scale, plain, nets)


def _checksum(body: dict[str, Any], rows: list[dict[str, Any]]) -> int:
    described = json.dumps([body, [row | {"data": zlib.crc32(row["data"])} for row in rows]])
    return zlib.crc32(described.encode())
