"""The relational plan: each IPM epoch is `ipm_epoch.hql`, and its model is a table."""

import json
from collections.abc import Iterator
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.records import REPORT
from hivemix_core.worker import step_failed
from orchestrator import packing, tables
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.methods.ipm import MOST_EPOCHS
from orchestrator.progress import Progress
from orchestrator.sql.names import Name, Words
from orchestrator.sql.scripts import Script, chore, script
from orchestrator.state import Setup, State
from orchestrator.workspace import Workspace

_STORED = {"examples": "rows", "shard_features": "features"}  # each table, and what it counts


def prepare(work: Workspace, dataset: Dataset, setup: Setup, progress: Progress) -> Reports:
    engine, seed = _engine(work), setup.options.seed
    routes = engine.routes(setup.shards)
    shards = packing.pack(
        work, dataset, progress, setup.shards, seed, "examples", routes=routes, **setup.reading
    )
    for kind, unit in _STORED.items():
        table = _new_table(work, kind, setup.database)
        tables.store(engine, work.relations[kind][0], table)
        work.drop(kind)
        tables.check_rows(engine, table, total(shards, unit))
    return shards


def first_epoch(work: Workspace, setup: Setup, shards: Reports) -> tuple[float, int]:
    engine, start = _engine(work), _new_table(work, "model", setup.database)
    tables.do(engine, "start_model", model=start, bias=setup.bias)
    return _epoch(work, setup.sgd, setup.shards, total(shards, "rows"), least_weights=setup.shards)


def later_epoch(work: Workspace, state: State) -> float:
    sgd, packed = state.sgd | {"epoch": len(state.history) + 1}, state.packed
    ((sent,),) = tables.do(_engine(work), "updates", model=work.table("model"))
    return _epoch(work, sgd, packed.shards, packed.rows, least_weights=sent)[0]


def export(work: Workspace, state: State) -> int:
    engine, model = _engine(work), work.table("model")
    (query,) = chore("weights", engine.dialect, model=model)
    work.set("model", [engine.read("export", query, "model")])
    ((count,),) = tables.do(engine, "kept_weights", model=model)
    return count


def describe(work: Workspace, setup: Setup) -> Iterator[str]:
    engine, epochs = _engine(work), setup.options.epochs
    names = {kind: _work_table(engine, kind, setup.database) for kind in (*_STORED, "model")}
    yield f"-- The examples stage deals the rows to {setup.shards:,} shards, and stores the tables"
    yield f"-- {names['examples']} and {names['shard_features']}."
    yield from _ended(chore("start_model", engine.dialect, model=names["model"], bias=setup.bias))
    for epoch in range(1, (epochs or MOST_EPOCHS) + 1):
        names |= {"previous": names["model"], "model": _work_table(engine, "model", setup.database)}
        yield f"\n-- Epoch {epoch}" + ("" if epochs or epoch < 3 else ", if the loss still falls")
        yield from _ended(_epoch_script(engine, names, setup.sgd | {"epoch": epoch}, setup.shards))
    yield "\n-- Each table is counted. The last model is exported, and all of them are dropped."


def _epoch(
    work: Workspace, sgd: dict[str, Any], shards: int, rows: int, least_weights: int
) -> tuple[float, int]:
    """A shard must be sent a weight for every feature that it learned one for last time."""
    engine, step = _engine(work), f"epoch {sgd['epoch']}"
    names = {kind: work.table(kind) for kind in _STORED} | {"previous": work.table("model")}
    names["model"] = _new_table(work, "model", list(names["previous"].parts[:-1]))
    engine.submit(step, _epoch_script(engine, names, sgd, shards))

    reports, features, mixed = [], 0, 0
    for trailer, count, updates in tables.do(engine, "epoch_reports", model=names["model"]):
        if trailer is None:
            features, mixed = count, updates
        else:
            reports.append(_read_trailer(step, trailer))
    check_count(step, "shards", len(reports), shards)
    check_count(step, "rows", total(reports, "rows"), rows)
    check_count(step, "old weights", min(total(reports, "received"), least_weights), least_weights)
    check_count(step, "new weights", mixed, total(reports, "emitted"))
    return total(sorted(reports, key=lambda report: report["shard"]), "loss"), features


def _epoch_script(
    engine: SqlEngine, names: dict[str, Name], sgd: dict[str, Any], shards: int
) -> Script:
    options = (f"-{name.replace('_', '-')}={value!r}" for name, value in sgd.items())
    command = {"python": Words((engine.python,)), "options": Words((*options, "-report"))}
    return script("ipm_epoch.hql", engine.dialect, shards=shards, **names, **command)


def _read_trailer(step: str, trailer: str) -> dict[str, Any]:
    try:
        report = json.loads(trailer.partition(REPORT)[2])
    except ValueError:
        raise step_failed(step, f"the script wrote {trailer[:200]!r} with no weight.") from None
    if "error" in report:
        raise step_failed(step, report["error"])
    return report


def _new_table(work: Workspace, kind: str, database: list[str]) -> Name:
    """The workspace knows it before it exists, so that a failure cannot leave it behind."""
    work.set_table(kind, table := _work_table(_engine(work), kind, database))
    return table


def _work_table(engine: SqlEngine, kind: str, database: list[str]) -> Name:
    return Name((*database, engine.work_name(kind)))


def _engine(work: Workspace) -> SqlEngine:
    if not isinstance(work.engine, SqlEngine):
        raise HivemixError(f"the {work.engine.name} engine runs no SQL.")
    return work.engine


def _ended(statements: Script) -> Iterator[str]:
    return (f"{statement};" for statement in statements)
