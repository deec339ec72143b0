"""The relational plan: an IPM epoch is a script that a person could submit by hand."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from hivemix_core.records import REPORT
from hivemix_core.worker import step_failed
from orchestrator import packing
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset, Engine
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.methods.ipm import MOST_EPOCHS
from orchestrator.progress import Progress
from orchestrator.state import Counts, Setup, State
from orchestrator.workspace import Workspace

_STORED = {"examples": "rows", "shard_features": "features"}  # each, and what it counts


class Mixed(NamedTuple):
    trailers: list[str]  # the rows that have no weight
    features: int
    updates: int  # the weights that were averaged
    kept: int  # those that are not zero, and the bias


class Language(Protocol):
    """How an engine holds the plan's rows and runs its scripts."""

    def routes(self, work: Workspace, shards: int) -> list[int]: ...

    def store(self, work: Workspace, kind: str, rows: int, database: list[str]) -> None:
        """Keep the relation of this kind in the form that the epochs read."""

    def start(self, work: Workspace, bias: float, database: list[str]) -> None:
        """Make the model that the first epoch starts from."""

    def epoch(self, work: Workspace, step: str, options: list[str], shards: int) -> Mixed: ...

    def weights(self, work: Workspace) -> str:
        """The last model, as a relation of kind `model`."""

    def describe(
        self, work: Workspace, setup: Setup, epochs: dict[str, list[str]]
    ) -> Iterator[str]:
        """`epochs` has each one's title and options."""


def prepare(work: Workspace, dataset: Dataset, setup: Setup, progress: Progress) -> Reports:
    language, seed = _language(work.engine), setup.options.seed
    routes = language.routes(work, setup.shards)
    shards = packing.pack(
        work, dataset, progress, setup.shards, seed, "examples", routes=routes, **setup.reading
    )
    for kind, unit in _STORED.items():
        language.store(work, kind, total(shards, unit), setup.database)
        work.drop(kind)
    return shards


def first_epoch(work: Workspace, setup: Setup, shards: Reports) -> tuple[float, Counts]:
    _language(work.engine).start(work, setup.bias, setup.database)
    return _epoch(work, setup.sgd, setup.shards, total(shards, "rows"), least_weights=setup.shards)


def later_epoch(work: Workspace, state: State) -> float:
    sgd, packed = state.sgd | {"epoch": len(state.history) + 1}, state.packed
    loss, state.counts = _epoch(work, sgd, packed.shards, packed.rows, state.counts["updates"])
    return loss


def export(work: Workspace, state: State) -> int:
    work.set("model", [_language(work.engine).weights(work)])
    return state.counts["kept"]


def describe(work: Workspace, setup: Setup) -> Iterator[str]:
    given, epochs = setup.options.epochs, {}
    for epoch in range(1, (given or MOST_EPOCHS) + 1):
        title = f"Epoch {epoch}" + ("" if given or epoch < 3 else ", if the loss still falls")
        epochs[title] = _options(setup.sgd | {"epoch": epoch})
    return _language(work.engine).describe(work, setup, epochs)


def _epoch(
    work: Workspace, sgd: dict[str, Any], shards: int, rows: int, least_weights: int
) -> tuple[float, Counts]:
    """A shard must be sent a weight for every feature that it learned one for last time."""
    step = f"epoch {sgd['epoch']}"
    mixed = _language(work.engine).epoch(work, step, _options(sgd), shards)
    reports = [_read_trailer(step, trailer) for trailer in mixed.trailers]
    check_count(step, "shards", len(reports), shards)
    check_count(step, "rows", total(reports, "rows"), rows)
    check_count(step, "old weights", min(total(reports, "received"), least_weights), least_weights)
    check_count(step, "new weights", mixed.updates, total(reports, "emitted"))
    loss = total(sorted(reports, key=lambda report: report["shard"]), "loss")
    return loss, {"features": mixed.features, "updates": mixed.updates, "kept": mixed.kept}


def _options(sgd: dict[str, Any]) -> list[str]:
    return [*(f"-{name.replace('_', '-')}={value!r}" for name, value in sgd.items()), "-report"]


def _read_trailer(step: str, trailer: str) -> dict[str, Any]:
    try:
        report = json.loads(trailer.partition(REPORT)[2])
    except ValueError:
        raise step_failed(step, f"the script wrote {trailer[:200]!r} with no weight.") from None
    if "error" in report:
        raise step_failed(step, report["error"])
    return report


def _language(engine: Engine) -> Language:
    if isinstance(engine, SqlEngine):
        from orchestrator.plans import in_hiveql

        return in_hiveql
    from orchestrator.plans import in_pig

    return in_pig
