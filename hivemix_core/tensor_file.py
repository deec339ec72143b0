"""The file of a net or a blend: safetensors, with the settings in its metadata."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.atomic import replacing
from hivemix_core.damage import refusing_damage
from hivemix_core.jit import Array
from hivemix_core.model_file import header_of, read_header

Tensors = dict[str, Array]
BY_FEATURE = "by_feature."  # begins the name of a tensor that has a row for each feature


@dataclass(frozen=True)
class Nets:
    """One for each seed."""

    features: pa.Table  # `(feature, weight)`, where the weight is the feature's row in the tensors
    tensors: list[Tensors]

    def __len__(self) -> int:
        return len(self.features)


@dataclass(frozen=True)
class Members:
    """The weights of a blend's models."""

    weights: list[pa.Table | Nets]

    def __len__(self) -> int:
        return max(map(len, self.weights))


def is_tensor_file(path: Path) -> bool:
    """Safetensors begin with the length of a JSON object, in eight bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(9)[5:] == b"\0\0\0{"


def write_tensors(path: Path, weights: Nets | Members, settings: dict[str, Any]) -> None:
    import safetensors.numpy

    members = weights.weights if isinstance(weights, Members) else [weights]
    tensors = {f"{i}/{name}": t for i, each in enumerate(members) for name, t in _flattened(each)}
    metadata = {"hivemix": header_of(len(weights), settings), "checksum": _checksum(tensors)}
    with replacing(path) as out:
        out.write(safetensors.numpy.save(tensors, metadata))


def read_tensors(path: Path) -> tuple[Nets | Members, dict[str, Any]]:
    import safetensors

    with refusing_damage(path, "model", safetensors.SafetensorError):
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata()
            _, settings = read_header(metadata["hivemix"].encode(), str(path))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["checksum"] != _checksum(tensors):
            raise ValueError("its weights do not match their checksum")
        members = [
            _member(_under(tensors, i), each)
            for i, each in enumerate(settings.get("members", [settings]))
        ]
    return Members(members) if "members" in settings else members[0], settings


def _flattened(weights: pa.Table | Nets) -> Iterator[tuple[str, Array]]:
    table = weights.features if isinstance(weights, Nets) else weights
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    yield "relation", np.frombuffer(sink.getvalue(), np.uint8)
    for seed, tensors in enumerate(weights.tensors if isinstance(weights, Nets) else ()):
        yield from ((f"{seed}/{name}", np.ascontiguousarray(t)) for name, t in tensors.items())


def _member(tensors: Tensors, settings: dict[str, Any]) -> Any:
    table = pa.ipc.open_stream(pa.py_buffer(tensors["relation"])).read_all()
    table.validate(full=True)
    if "nets" not in settings:
        return table
    return Nets(table, [_under(tensors, seed) for seed in range(settings["nets"]["seeds"])])


def _under(tensors: Tensors, number: int) -> Tensors:
    prefix = f"{number}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _checksum(tensors: Tensors) -> str:
    described = {name: [t.dtype.str, t.shape, zlib.crc32(t.data)] for name, t in tensors.items()}
    return str(zlib.crc32(json.dumps(described, sort_keys=True).encode()))
