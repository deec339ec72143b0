"""The one way that a name or a value gets into SQL."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence

from sqlglot import exp

from hivemix_core.errors import HivemixError
from orchestrator.sql.names import Name, Sql, Words

DIALECTS = ("duckdb", "spark", "hive")
Value = Name | Words | Sql | str | int | float | Sequence["Value"] | Mapping[str, str]

# Servers expand ${...} even inside quotes, and clients split scripts at a semicolon.
_UNSAFE_IN_HIVE = re.compile(r"[\\'\x00-\x1f\x7f;]|\$(?=\{)")


def quote(value: Value, dialect: str) -> str:
    match value:
        case Sql(text):
            return text
        case Name(parts):
            return ".".join(_identifier(part, dialect) for part in parts)
        case Words(words) if dialect == "hive":
            return " ".join(map(_word_for_hive, words))
        case Words(words):
            return quote(shlex.join(words), dialect)[1:-1]
        case str() if dialect == "duckdb":
            pieces = (exp.Literal.string(piece).sql(dialect) for piece in value.split("\0"))
            return " || chr(0) || ".join(pieces)
        case str():  # not by sqlglot, which writes escapes such as \a that Hive does not have
            return "'" + _UNSAFE_IN_HIVE.sub(_escape, value) + "'"
        case int():
            return str(value) if value >= 0 else f"({value})"
        case float() if math.isfinite(value):  # a bare 0.1 would be a DECIMAL
            text = f"{value!r}::DOUBLE" if dialect == "duckdb" else f"{value!r}D"
            return f"({text})" if text.startswith("-") else text
        case Mapping():
            pairs = (f"{quote(k, dialect)} = {quote(v, dialect)}" for k, v in value.items())
            return ", ".join(pairs)
        case Sequence():
            return ", ".join(quote(item, dialect) for item in value)
    raise HivemixError(f"{value!r} cannot be written in SQL.")


def unexpanded_column(name: str, dialect: str) -> Sql:
    """For a statement that is run with the server's variables turned off."""
    return Sql(_identifier(name, dialect, expanded=False))


def _identifier(name: str, dialect: str, expanded: bool = True) -> str:
    if not name or "\0" in name or (expanded and dialect != "duckdb" and "${" in name):
        raise HivemixError(
            f"{dialect} cannot be given the name {name!r}. Rename it, or use a view."
        )
    return exp.to_identifier(name, quoted=True).sql(dialect)


def _word_for_hive(word: str) -> str:
    """Hive neither unescapes a command nor gives it to a shell. It splits at spaces and quotes."""
    if _UNSAFE_IN_HIVE.search(word) or '"' in word:
        raise HivemixError(f"hive cannot be given {word!r} in a command.")
    return f'"{word}"' if " " in word else word


def _escape(found: re.Match[str]) -> str:
    return "\\" + found[0] if found[0] in "\\'" else f"\\u{ord(found[0]):04X}"
