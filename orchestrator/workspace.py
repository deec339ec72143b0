"""A job's relations on an engine, by kind."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from hivemix_core.records import Record
from orchestrator import interrupts
from orchestrator.checks import Reports
from orchestrator.engines.base import Engine
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.sql.names import Name

_TABLE = "table "  # begins a work table's kind, and its entries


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
        before, self.relations[kind] = self.relations.get(kind, []), names
        named = {name for some in self.relations.values() for name in some}
        self.relations.setdefault("stale", []).extend(name for name in before if name not in named)

    def set_table(self, kind: str, table: Name) -> None:
        self.set(_TABLE + kind, [_TABLE + json.dumps(table.parts)])

    def table(self, kind: str) -> Name:
        return _table_of(*self.relations[_TABLE + kind])

    def sweep(self) -> None:
        self.drop("stale")

    def collect(self, kind: str) -> Iterator[Record]:
        for name in self.relations.get(kind, []):
            yield from self.engine.collect(name)

    def drop(self, *kinds: str) -> None:
        with interrupts.held():  # a name that is forgotten here can never be dropped later
            for name in [name for kind in kinds for name in self.relations.pop(kind, [])]:
                if name.startswith(_TABLE):
                    self._drop_table(_table_of(name))
                else:
                    self.engine.drop(name)

    def clear(self) -> None:
        self.drop(*self.relations)

    def _drop_table(self, table: Name) -> None:
        from orchestrator import tables  # which imports sqlglot, and that takes a tenth of a second

        assert isinstance(self.engine, SqlEngine)
        tables.drop(self.engine, table)


def _table_of(entry: str) -> Name:
    return Name(tuple(json.loads(entry.removeprefix(_TABLE))))
