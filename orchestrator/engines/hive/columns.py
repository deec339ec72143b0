"""A table's columns on their way to and from a script, as `table_text` has them."""

import json
import re

import pyarrow as pa
import sqlglot
from sqlglot import exp

from hivemix_core.errors import HivemixError
from hivemix_core.formats.table_text import is_text
from orchestrator.sql.names import Sql
from orchestrator.sql.quoting import unexpanded_column
from orchestrator.sql.scripts import fragment

_PLAIN = {
    "BOOLEAN": pa.bool_(),
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INT": pa.int32(),
    "BIGINT": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "STRING": pa.string(),
    "BINARY": pa.binary(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
}
_NAMES = {kind: name for name, kind in _PLAIN.items()}
# Stands for a type that cannot be sent. The column can be ignored, but not used or kept.
_UNSENDABLE = pa.struct({"(unsendable)": pa.null()})


def arrow_type(declared: str) -> pa.DataType:
    """For a type as DESCRIBE spells it."""
    try:
        return _arrow_type(exp.DataType.build(declared, "hive"), inner=False)
    except (sqlglot.errors.SqlglotError, ValueError):
        return _UNSENDABLE


def described_name(text: str, dialect: str) -> str:
    """Hive's DESCRIBE escapes backslashes and control characters."""
    if dialect != "hive":
        return text
    return re.sub(r"\\([\\\"btnfr])", lambda found: json.loads(f'"{found[0]}"'), text)


def file_format(names: list[str], dialect: str) -> Sql:
    """For a new table. Hive reads no rows of a Parquet table that has a space in a name."""
    for name in names if dialect == "hive" else ():
        if re.search(r"[,.:\r\n]|^`|`$", name):
            raise HivemixError(
                f"Hive cannot hold a column named {name!r}: it takes no comma, dot, colon or line "
                "break in a name, nor a backtick at either end. Rename it, or write a file."
            )
    if dialect != "hive" or all(re.fullmatch(r"\w+", name) for name in names):
        return Sql("parquet")
    return Sql("orc")


def sent(field: pa.Field, dialect: str) -> Sql:
    """What a query selects for the script."""
    kind = field.type
    pieces = {
        "nothing": kind == _UNSENDABLE,
        "text": is_text(kind),
        "binary": pa.types.is_binary(kind),
        "timestamp": pa.types.is_timestamp(kind),
        "map": pa.types.is_map(kind),
        "nested": pa.types.is_nested(kind),
        "plain": True,
    }
    piece = next(piece for piece, fits in pieces.items() if fits)
    return fragment(f"send_{piece}", dialect, column=unexpanded_column(field.name, dialect))


def received(field: pa.Field, cell: Sql, dialect: str) -> Sql:
    """The column that a query makes of the script's text."""
    declared = _declared(field.type, field.name)
    text = fragment("receive_text", dialect, cell=cell)
    if pa.types.is_nested(field.type):
        value = fragment("receive_nested", dialect, text=text, type=declared.lower())
    elif declared in ("STRING", "BINARY"):
        value = text if declared == "STRING" else fragment("receive_binary", dialect, cell=cell)
    else:
        value = fragment("receive_plain", dialect, cell=cell, type=Sql(declared))
    return fragment("named", dialect, value=value, name=unexpanded_column(field.name, dialect))


def _arrow_type(kind: exp.DataType, inner: bool) -> pa.DataType:
    parts, name = kind.expressions, kind.sql("hive").partition("(")[0]
    if kind.is_type("array"):
        return pa.list_(_arrow_type(parts[0], True))
    if kind.is_type("struct"):
        return pa.struct({part.name: _arrow_type(part.args["kind"], True) for part in parts})
    if kind.is_type("map") and not inner:
        return pa.map_(*(_arrow_type(part, True) for part in parts))
    if kind.is_type("decimal"):
        digits = [int(part.name) for part in parts] or [10]
        return pa.float64() if inner else pa.decimal128(*digits)
    if kind.is_type("map") or (inner and name == "BINARY"):
        raise ValueError("JSON cannot be relied on to carry this")
    return pa.string() if inner and name in ("DATE", "TIMESTAMP") else _PLAIN.get(name, pa.string())


def _declared(kind: pa.DataType, name: str) -> str:
    if pa.types.is_dictionary(kind):
        return _declared(kind.value_type, name)
    if pa.types.is_map(kind):
        return f"MAP<{_declared(kind.key_type, name)},{_declared(kind.item_type, name)}>"
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return f"ARRAY<{_declared(kind.value_type, name)}>"
    if pa.types.is_struct(kind) and kind != _UNSENDABLE:
        return f"STRUCT<{','.join(f'{f.name}:{_declared(f.type, name)}' for f in kind)}>"
    if pa.types.is_decimal(kind):
        return f"DECIMAL({kind.precision},{kind.scale})"
    if pa.types.is_unsigned_integer(kind):
        return "BIGINT" if kind.bit_width < 64 else "DECIMAL(20,0)"
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP"
    if pa.types.is_large_binary(kind):
        return "BINARY"
    if pa.types.is_nested(kind):
        raise HivemixError(f"cannot copy the column {name!r} to a table. Name others in --keep.")
    return _NAMES.get(kind, "STRING")
