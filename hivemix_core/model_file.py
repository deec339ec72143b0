"""The model file: one Parquet relation, `(feature, weight)`, with its settings in the metadata.

An ensemble's relation is `(modelid, feature, weight)`, that of many labels is
`(label, feature, weight)`, and a factorization machine's is `(feature, weight, factors)`, where
`factors` is NULL for a feature that has none.
"""

import json
import zlib
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hivemix_core import __version__
from hivemix_core.atomic import replacing
from hivemix_core.damage import refusing_damage
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import mapped

FORMAT_VERSION = 4
_METADATA_KEY = "hivemix"
SCHEMA = pa.schema({"feature": pa.large_string(), "weight": pa.float64()})
ENSEMBLE_SCHEMA = SCHEMA.insert(0, pa.field("modelid", pa.int32()))
LABELS_SCHEMA = SCHEMA.insert(0, pa.field("label", pa.large_string()))
FACTORS_SCHEMA = SCHEMA.append(pa.field("factors", pa.list_(pa.float32())))


def schema_of(settings: dict[str, Any]) -> pa.Schema:
    if "factors" in settings:
        return FACTORS_SCHEMA
    if "labels" in settings:
        return LABELS_SCHEMA
    return ENSEMBLE_SCHEMA if settings.get("ensemble") else SCHEMA


def models_in(settings: dict[str, Any]) -> int:
    """How many rows of weights it has: one for each member, or for each label."""
    if "labels" in settings:
        return len(settings["labels"]["names"])
    return settings["ensemble"]["models"] if settings.get("ensemble") else 1


def write_model(path: Path, weights: pa.Table, settings: dict[str, Any]) -> None:
    with (
        replacing(path) as out,
        pq.ParquetWriter(
            out,
            schema := schema_of(settings),
            use_dictionary=["modelid", "label"],  # within a model, every name is distinct
            compression="none",  # Snappy saves a third of the size, but doubles the time
            write_statistics=False,
            write_page_checksum=True,
        ) as writer,
    ):
        writer.write_table(weights.select(schema.names).cast(schema))
        writer.add_key_value_metadata({_METADATA_KEY: header_of(len(weights), settings)})


def read_model(path: Path) -> tuple[pa.Table, dict[str, Any]]:
    with (
        refusing_damage(path, "model"),
        _opened(path) as file,
    ):
        metadata = (file.metadata.metadata or {}).get(_METADATA_KEY.encode())
        if metadata is None:
            raise HivemixError(f"{path} is a Parquet file, but not a hivemix model.")
        expected, settings = read_header(metadata, str(path))
        schema = schema_of(settings)
        weights = file.read(schema.names)
        if weights.schema.types != schema.types:  # no checksum covers them
            raise ValueError("its columns are of the wrong types")
        weights = weights.cast(schema).replace_schema_metadata()
        if len(weights) != expected or not _all_finite(weights["weight"]):
            raise ValueError("some of its weights are missing")
    if "factors" in settings:
        check_factors(weights["factors"], settings["factors"]["rank"])
    return weights, settings


def _opened(path: Path) -> pq.ParquetFile:
    if (content := mapped(path))[:4].to_pybytes() != b"PAR1":
        raise ValueError("it does not begin as one; in a command, the model comes before the data")
    return pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)


def check_factors(factors: pa.Array | pa.ChunkedArray, rank: int) -> None:
    ranks = pc.unique(pc.list_value_length(factors)).drop_null().to_pylist()
    if ranks not in ([], [rank]) or not _all_finite(pc.list_flatten(factors)):
        raise HivemixError(f"the model is damaged: a feature's factors are not {rank} numbers.")


def header_of(count: int, settings: dict[str, Any]) -> str:
    header = {"format_version": _version_for(settings), "written_by": __version__, "weights": count}
    return json.dumps(header | {"settings": settings, "checksum": _checksum(settings)})


def read_header(text: bytes, origin: str) -> tuple[int, dict[str, Any]]:
    """The number of weights, and the settings."""
    header = json.loads(text)
    if header["format_version"] > FORMAT_VERSION:
        raise HivemixError(
            f"{origin} has format version {header['format_version']}, and this hivemix reads "
            f"up to {FORMAT_VERSION}. Upgrade hivemix."
        )
    if header["checksum"] != _checksum(header["settings"]):
        raise ValueError("its settings do not match their checksum")
    return header["weights"], header["settings"]


def _version_for(settings: dict[str, Any]) -> int:
    """The first whose readers would score the model rightly."""
    recipe = settings["recipe"]
    has_text = any(column["reading"] == "words" for column in recipe["columns"])
    is_not_linear = settings.keys() & {"factors", "nets", "members"}
    if has_text or is_not_linear or settings["target"].get("task") == "regression":
        return 4
    if "labels" in settings:
        return 3
    later = [settings.get("ensemble"), settings.get("fixed"), recipe.get("hashing")]
    later += [column.get("bias") is not None for column in recipe["columns"]]
    return 2 if any(later) else 1


def _all_finite(numbers: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.is_finite(numbers), skip_nulls=False, min_count=0).as_py())


def _checksum(settings: dict[str, Any]) -> int:
    """Parquet's own checksums cover the weights, but not the metadata."""
    return zlib.crc32(json.dumps(settings, allow_nan=False).encode())
