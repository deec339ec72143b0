"""The relational plan on Hive and Spark: the files in `hive_udfs`, each of which makes a table."""

import re
from collections.abc import Iterator
from importlib.resources import files

import pyarrow as pa

from orchestrator import tables
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.plans.relational import Learning, Mixed
from orchestrator.sql.names import Name, Words, column
from orchestrator.sql.quoting import Value
from orchestrator.sql.scripts import Script, chore, script, statements_in
from orchestrator.state import Setup
from orchestrator.workspace import Workspace

_STORED = ("examples", "shard_features")


def routes(work: Workspace, shards: int) -> list[int]:
    return _engine(work).routes(shards)


def store(work: Workspace, kind: str, rows: int, database: list[str]) -> None:
    tables.store(_engine(work), work.relations[kind][0], _new_table(work, kind, database), rows)


def start(work: Workspace, bias: float, database: list[str]) -> None:
    tables.do(_engine(work), "start_model", model=_new_table(work, "model", database), bias=bias)


def epoch(work: Workspace, step: str, learning: Learning) -> Mixed:
    engine = _engine(work)
    names = {kind: work.table(kind) for kind in _STORED} | {"previous": work.table("model")}
    names["model"] = _new_table(work, "model", list(names["previous"].parts[:-1]))
    engine.submit(step, _epoch_script(engine, names, learning))
    return _counted(engine, names["model"])


def bag(work: Workspace, step: str, learning: Learning) -> Mixed:
    engine, names = _engine(work), {"examples": work.table("examples")}
    database = list(names["examples"].parts[:-1])
    names |= {kind: _new_table(work, kind, database) for kind in ("members", "model")}
    for statements in _bagging_scripts(engine, names, learning):
        engine.submit(step, statements)
    return _counted(engine, names["model"])


def weights(work: Workspace, kind: str, schema: pa.Schema) -> str:
    engine, columns = _engine(work), list(map(column, schema.names))
    (query,) = chore("weights", engine.dialect, columns=columns, model=work.table(kind))
    return engine.read_weights("export", query, schema)


def describe_epochs(work: Workspace, setup: Setup, epochs: dict[str, Learning]) -> Iterator[str]:
    engine = _engine(work)
    names = {kind: _work_table(engine, kind, setup.database) for kind in (*_STORED, "model")}
    yield f"-- The examples stage deals the rows to {setup.shards:,} shards, and stores the tables"
    yield f"-- {names['examples']} and {names['shard_features']}."
    yield from _ended(chore("start_model", engine.dialect, model=names["model"], bias=setup.bias))
    for title, learning in epochs.items():
        names |= {"previous": names["model"], "model": _work_table(engine, "model", setup.database)}
        yield f"\n-- {title}"
        yield from _ended(_epoch_script(engine, names, learning))
    yield "\n-- Each table is counted. The last model is exported, and all of them are dropped."


def describe_bagging(work: Workspace, setup: Setup, learning: Learning) -> Iterator[str]:
    engine, kinds = _engine(work), ("examples", "members", "model")
    names = {kind: _work_table(engine, kind, setup.database) for kind in kinds}
    yield f"-- The examples stage deals the rows to {setup.shards:,} shards, and stores the table"
    yield f"-- {names['examples']}."
    for statements in _bagging_scripts(engine, names, learning):
        yield "\n".join(_ended(statements)) + "\n"


def _epoch_script(engine: SqlEngine, names: dict[str, Name], learning: Learning) -> Script:
    text = _text_of("ipm_epoch.hql")
    if (
        learning.rule == "vote"
    ):  # HiveQL has no macro for an aggregate, and no default for a variable
        (vote,) = re.findall(r"CASE\b.*\bEND", _text_of("mix_members.hql"), re.DOTALL)
        before, after = text.split("avg(weight)")
        text = before + vote.replace("\n  ", "\n") + after
    return statements_in(text, engine.dialect, _variables(engine, names, learning))


def _bagging_scripts(engine: SqlEngine, names: dict[str, Name], learning: Learning) -> list[Script]:
    values = _variables(engine, names, learning)
    return [script(file, engine.dialect, **values) for file in ("bagging.hql", "mix_members.hql")]


def _variables(engine: SqlEngine, names: dict[str, Name], learning: Learning) -> dict[str, Value]:
    command = {"python": Words(tuple(engine.python)), "options": Words(tuple(learning.options))}
    return {"shards": learning.shards, "mix": column(learning.rule), **names, **command}


def _text_of(file: str) -> str:
    return (files("hive_udfs") / file).read_text("utf-8")


def _counted(engine: SqlEngine, model: Name) -> Mixed:
    groups = {row[0]: row[1:] for row in tables.do(engine, "epoch_reports", model=model)}
    counts = groups.pop(None, (0, 0, 0))
    return Mixed(list(groups), *counts)


def _new_table(work: Workspace, kind: str, database: list[str]) -> Name:
    """The workspace knows it before it exists, so that a failure cannot leave it behind."""
    work.set_table(kind, table := _work_table(_engine(work), kind, database))
    return table


def _work_table(engine: SqlEngine, kind: str, database: list[str]) -> Name:
    return Name((*database, engine.work_name(kind)))


def _engine(work: Workspace) -> SqlEngine:
    assert isinstance(work.engine, SqlEngine)
    return work.engine


def _ended(statements: Script) -> Iterator[str]:
    return (f"{statement};" for statement in statements)
