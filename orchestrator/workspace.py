"""A job's relations on an engine, by kind, and the checks on what its stages report."""

from collections.abc import Iterator, Sequence
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.records import Payload, Record
from orchestrator.engines.base import Engine

Reports = list[Payload]


class Workspace:
    """`relations` is plain data that belongs to the job's state."""

    def __init__(self, engine: Engine, relations: dict[str, list[str]]) -> None:
        self.engine, self.relations = engine, relations

    def run(
        self,
        stage: str,
        *,
        reads: Sequence[str] = (),
        uses_up: Sequence[str] = (),
        **parameters: Any,
    ) -> Reports:
        """Run a stage on the relations of some kinds. Its output replaces those of its kinds."""
        inputs = [name for kind in (*reads, *uses_up) for name in self.relations.get(kind, [])]
        outputs = self.engine.run(stage, parameters, inputs)
        self.drop(*uses_up)
        for kind, name in outputs.items():
            self.set(kind, [name])
        reports = [record.payload for record in self.collect("report")]
        self.drop("report")
        return reports

    def set(self, kind: str, names: list[str]) -> None:
        """The last stored state may still name what this replaces, so that waits for `sweep`."""
        replaced = [name for name in self.relations.get(kind, []) if name not in names]
        self.relations.setdefault("stale", []).extend(replaced)
        self.relations[kind] = names

    def sweep(self) -> None:
        self.drop("stale")

    def collect(self, kind: str) -> Iterator[Record]:
        for name in self.relations.get(kind, []):
            yield from self.engine.collect(name)

    def drop(self, *kinds: str) -> None:
        for kind in kinds:
            for name in self.relations.pop(kind, []):
                self.engine.drop(name)

    def clear(self) -> None:
        self.drop(*self.relations)


def total(reports: Reports, fact: str) -> Any:
    return sum(report[fact] for report in reports)


def check_count(stage: str, what: str, found: int, expected: int) -> None:
    """Engines can lose or repeat records without a word."""
    if found != expected:
        raise HivemixError(f"the {stage} step accounted for {found:,} of {expected:,} {what}.")
