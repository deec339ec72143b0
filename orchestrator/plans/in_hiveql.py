"""The relational plan on Hive and Spark: each epoch is `ipm_epoch.hql`, and makes a table."""

from collections.abc import Iterator

from orchestrator import tables
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.plans.relational import Mixed
from orchestrator.sql.names import Name, Words
from orchestrator.sql.scripts import Script, chore, script
from orchestrator.state import Setup
from orchestrator.workspace import Workspace

_STORED = ("examples", "shard_features")


def routes(work: Workspace, shards: int) -> list[int]:
    return _engine(work).routes(shards)


def store(work: Workspace, kind: str, rows: int, database: list[str]) -> None:
    tables.store(_engine(work), work.relations[kind][0], _new_table(work, kind, database), rows)


def start(work: Workspace, bias: float, database: list[str]) -> None:
    tables.do(_engine(work), "start_model", model=_new_table(work, "model", database), bias=bias)


def epoch(work: Workspace, step: str, options: list[str], shards: int) -> Mixed:
    engine = _engine(work)
    names = {kind: work.table(kind) for kind in _STORED} | {"previous": work.table("model")}
    names["model"] = _new_table(work, "model", list(names["previous"].parts[:-1]))
    engine.submit(step, _epoch_script(engine, names, options, shards))
    groups = {row[0]: row[1:] for row in tables.do(engine, "epoch_reports", model=names["model"])}
    counts = groups.pop(None, (0, 0, 0))
    return Mixed(list(groups), *counts)


def weights(work: Workspace) -> str:
    engine = _engine(work)
    (query,) = chore("weights", engine.dialect, model=work.table("model"))
    return engine.read_weights("export", query)


def describe(work: Workspace, setup: Setup, epochs: dict[str, list[str]]) -> Iterator[str]:
    engine = _engine(work)
    names = {kind: _work_table(engine, kind, setup.database) for kind in (*_STORED, "model")}
    yield f"-- The examples stage deals the rows to {setup.shards:,} shards, and stores the tables"
    yield f"-- {names['examples']} and {names['shard_features']}."
    yield from _ended(chore("start_model", engine.dialect, model=names["model"], bias=setup.bias))
    for title, options in epochs.items():
        names |= {"previous": names["model"], "model": _work_table(engine, "model", setup.database)}
        yield f"\n-- {title}"
        yield from _ended(_epoch_script(engine, names, options, setup.shards))
    yield "\n-- Each table is counted. The last model is exported, and all of them are dropped."


def _epoch_script(
    engine: SqlEngine, names: dict[str, Name], options: list[str], shards: int
) -> Script:
    command = {"python": Words(tuple(engine.python)), "options": Words(tuple(options))}
    return script("ipm_epoch.hql", engine.dialect, shards=shards, **names, **command)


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
