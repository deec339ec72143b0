"""Filling in `.hql` files. Their variables are Hive's own, so a person can submit them too."""

import functools
import re
from importlib.resources import files

from orchestrator.sql.names import Sql
from orchestrator.sql.quoting import Value, quote

Script = list[str]  # statements, without their semicolons


def script(file: str, dialect: str, /, **values: Value) -> Script:
    """One of the files in `hive_udfs`."""
    return statements_in((files("hive_udfs") / file).read_text("utf-8"), dialect, values)


def chore(name: str, dialect: str, /, **values: Value) -> Script:
    """One of the scheduler's own small scripts."""
    return statements_in(_piece(name, dialect), dialect, values)


def fragment(name: str, dialect: str, /, **values: Value) -> Sql:
    """Part of a statement, from among the chores."""
    return Sql(fill(_piece(name, dialect), dialect, values))


def statements_in(text: str, dialect: str, values: dict[str, Value]) -> Script:
    statements = (part.strip() for part in _without_comments(text).split(";"))
    return [fill(statement, dialect, values) for statement in statements if statement]


def fill(template: str, dialect: str, values: dict[str, Value]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda found: quote(values[found[1]], dialect), template)


@functools.cache
def sections(file: str) -> dict[str, str]:
    """The parts of a file in this package, each below a line `-- name: NAME`."""
    text = (files(__package__) / file).read_text("utf-8")
    _, *parts = re.split(r"^-- name: (\S+)$", text, flags=re.MULTILINE)
    bodies = (_without_comments(body).strip() for body in parts[1::2])
    return dict(zip(parts[::2], bodies, strict=True))


def _piece(name: str, dialect: str) -> str:
    pieces = sections("chores.hql") | sections("hive_engine.hql") | sections("relational.hql")
    return pieces.get(f"{name}.{dialect}") or pieces[name]


def _without_comments(text: str) -> str:
    return re.sub(r"^ *--.*\n", "", text, flags=re.MULTILINE)
