"""The relational plan: an IPM epoch, or bagging, is a script that a person could submit by hand."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from hivemix_core.model_file import ENSEMBLE_SCHEMA, SCHEMA
from hivemix_core.records import REPORT
from hivemix_core.worker import step_failed
from orchestrator import packing
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset, Engine
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.methods.ipm import MOST_EPOCHS
from orchestrator.progress import Progress
from orchestrator.state import Counts, Setup, State
from orchestrator.support import PREDICTION_MIXES
from orchestrator.workspace import Workspace

_STORED = {"examples": "rows", "shard_features": "features"}  # each, and what it counts


class Learning(NamedTuple):
    shards: int
    options: list[str]  # of the learner's script
    rule: str  # that mixes its weights: avg or vote


class Mixed(NamedTuple):
    trailers: list[str]  # the script's reports, which are rows with no weight
    features: int
    updates: int  # the weights that were mixed
    kept: int  # those that are not zero, and the bias


class Language(Protocol):
    """How an engine holds the plan's rows and runs its scripts."""

    def routes(self, work: Workspace, shards: int) -> list[int]: ...

    def store(self, work: Workspace, kind: str, rows: int, database: list[str]) -> None:
        """Keep the relation of this kind in the form that the scripts read."""

    def start(self, work: Workspace, bias: float, database: list[str]) -> None:
        """Make the model that the first epoch starts from."""

    def epoch(self, work: Workspace, step: str, learning: Learning) -> Mixed:
        """Make the next `model`."""

    def bag(self, work: Workspace, step: str, learning: Learning) -> Mixed:
        """Make the `members`, and their `model`."""

    def weights(self, work: Workspace, kind: str, schema: pa.Schema) -> str:
        """The last `model` or the `members`, less their zeros, as a relation of kind `model`."""

    def describe_epochs(
        self, work: Workspace, setup: Setup, epochs: dict[str, Learning]
    ) -> Iterator[str]:
        """`epochs` are keyed by their titles."""

    def describe_bagging(
        self, work: Workspace, setup: Setup, learning: Learning
    ) -> Iterator[str]: ...


def prepare(work: Workspace, dataset: Dataset, setup: Setup, progress: Progress) -> Reports:
    language, seed = _language(work.engine), setup.options.seed
    joins = setup.options.method == "ipm"
    layout = {"routes": language.routes(work, setup.shards), "list_features": joins}
    shards = packing.pack(
        work, dataset, progress, setup.shards, seed, "examples", **layout, **setup.reading
    )
    for kind in _STORED if joins else ["examples"]:
        language.store(work, kind, total(shards, _STORED[kind]), setup.database)
        work.drop(kind)
    return shards


def first_epoch(work: Workspace, setup: Setup, shards: Reports) -> tuple[float, Counts]:
    _language(work.engine).start(work, setup.bias, setup.database)
    learning = _learning(setup.shards, setup.sgd, setup.mix)
    return _epoch(work, 1, learning, total(shards, "rows"), least_weights=setup.shards)


def later_epoch(work: Workspace, state: State) -> float:
    epoch, packed = len(state.history) + 1, state.packed
    learning = _learning(packed.shards, state.sgd | {"epoch": epoch}, state.options.mix)
    loss, state.counts = _epoch(work, epoch, learning, packed.rows, state.counts["updates"])
    return loss


def bag(work: Workspace, setup: Setup, shards: Reports) -> tuple[Reports, Counts]:
    step, bags = "bagging", setup.sgd["bags"]
    mixed = _language(work.engine).bag(work, step, _learning(setup.shards, setup.sgd, setup.mix))
    members = _checked_reports(step, mixed, "members", setup.shards * bags)
    members.sort(key=lambda member: member["modelid"])
    check_count(step, "rows", total(members[::bags], "rows"), total(shards, "rows"))
    kept = total(members, "kept") if setup.mix in PREDICTION_MIXES else mixed.kept
    return [member["facts"] for member in members], {"features": mixed.features, "kept": kept}


def export(work: Workspace, state: State) -> int:
    wanted = (
        ("members", ENSEMBLE_SCHEMA) if state.options.mix in PREDICTION_MIXES else ("model", SCHEMA)
    )
    work.set("model", [_language(work.engine).weights(work, *wanted)])
    return state.counts["kept"]


def describe(work: Workspace, setup: Setup) -> Iterator[str]:
    language, given, epochs = _language(work.engine), setup.options.epochs, {}
    if setup.options.method == "bagging":
        yield from language.describe_bagging(
            work, setup, _learning(setup.shards, setup.sgd, setup.mix)
        )
        if setup.mix in PREDICTION_MIXES:
            yield "-- The members are exported. Their model serves only to count them."
        else:
            yield "-- The model is counted and exported."
        return
    for epoch in range(1, (given or MOST_EPOCHS) + 1):
        title = f"Epoch {epoch}" + ("" if given or epoch < 3 else ", if the loss still falls")
        epochs[title] = _learning(setup.shards, setup.sgd | {"epoch": epoch}, setup.mix)
    yield from language.describe_epochs(work, setup, epochs)


def _epoch(
    work: Workspace, number: int, learning: Learning, rows: int, least_weights: int
) -> tuple[float, Counts]:
    """A shard must be sent a weight for every feature that it learned one for last time."""
    step = f"epoch {number}"
    mixed = _language(work.engine).epoch(work, step, learning)
    reports = _checked_reports(step, mixed, "shards", learning.shards)
    check_count(step, "rows", total(reports, "rows"), rows)
    check_count(step, "old weights", min(total(reports, "received"), least_weights), least_weights)
    loss = total(sorted(reports, key=lambda report: report["shard"]), "loss")
    return loss, {"features": mixed.features, "updates": mixed.updates, "kept": mixed.kept}


def _learning(shards: int, settings: dict[str, Any], mix: str | None) -> Learning:
    options = [f"-{name.replace('_', '-')}={value!r}" for name, value in settings.items()]
    # Members that are kept are still mixed, as that counts their features and weights.
    return Learning(shards, [*options, "-report"], "vote" if mix == "vote" else "avg")


def _checked_reports(step: str, mixed: Mixed, learners: str, expected: int) -> Reports:
    reports = [_read_trailer(step, trailer) for trailer in mixed.trailers]
    check_count(step, learners, len(reports), expected)
    check_count(step, "new weights", mixed.updates, total(reports, "emitted"))
    return reports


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
