"""A job's relations on an engine, by kind."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, cast

from hivemix_core.records import Record
from hivemix_core.stages import Stage
from orchestrator import interrupts
from orchestrator.checks import Reports
from orchestrator.engines.base import Engine
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.sql.names import Name

_TABLE = "table "  # begins a work table's kind, and its entries
_PINNED = "pinned"


class Workspace:
    """`relations` is plain data that belongs to the job's state."""

    def __init__(self, engine: Engine, relations: dict[str, list[str]]) -> None:
        self.engine, self.relations = engine, relations
        self.checksums: list[int] = []  # from the reports that have one

    def run(
        self,
        stage: str | Stage,
        *,
        reads: Sequence[str] = (),
        uses_up: Sequence[str] = (),
        **parameters: Any,
    ) -> Reports:
        """Run a stage on the relations of some kinds. Its output replaces those of its kinds."""
        stage = stage if isinstance(stage, str) else f"{stage.__module__}:{stage.__name__}"
        inputs = [name for kind in (*reads, *uses_up) for name in self.relations.get(kind, [])]
        outputs = self.engine.run(stage, parameters, inputs)
        self.drop(*uses_up)
        for kind, name in outputs.items():
            self.set(kind, [name])
        reports = [record.payload for record in self.collect("report")]
        self.drop("report")
        self.checksums += [report["checksum"] for report in reports if "checksum" in report]
        return reports

    def set(self, kind: str, names: list[str]) -> None:
        """The last stored state may still name what this replaces, so that waits for `sweep`."""
        before, self.relations[kind] = self.relations.get(kind, []), names
        unnamed = self._unnamed(before)
        self.relations.setdefault("stale", []).extend(unnamed)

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
        if self.relations.keys().isdisjoint(kinds):  # holding signals costs a small job a tenth
            return
        with interrupts.held():  # a name that is forgotten here can never be dropped later
            for name in self._unnamed([n for kind in kinds for n in self.relations.pop(kind, [])]):
                if name.startswith(_TABLE):
                    self._drop_table(_table_of(name))
                else:
                    self.engine.drop(name)

    def clear(self) -> None:
        """Drop all but what a checkpoint needs, and leave that on the engine."""
        self.drop_unpinned()
        self.engine.spare(self.relations.pop(_PINNED, []))

    def drop_unpinned(self) -> None:
        self.drop(*self.relations.keys() - {_PINNED})

    def lasting(self) -> dict[str, list[str]]:
        """The relations that a later epoch may read."""
        return {
            kind: names for kind, names in self.relations.items() if kind not in ("stale", _PINNED)
        }

    def pin(self, names: list[str]) -> None:
        """Keep these on the engine, for a checkpoint, in place of those that it had before."""
        self.set(_PINNED, names)

    def lasting_place(self, name: str) -> Any:
        return name if name.startswith(_TABLE) else self.engine.lasting_place(name)

    def reclaim(self, places: dict[str, Any]) -> dict[str, str] | None:
        """As an engine's, but with work tables. What it takes over is pinned."""
        tables = {name: name for name in places if name.startswith(_TABLE)}
        if not all(cast(SqlEngine, self.engine).find_table(_table_of(name)) for name in tables):
            return None
        names = self.engine.reclaim({n: place for n, place in places.items() if n not in tables})
        if names is None:
            return None
        self.pin([*tables, *names.values()])
        return tables | names

    def replace(self, relations: dict[str, list[str]], names: dict[str, str]) -> None:
        """Take another run's lasting relations, which have these `names` here, for our own."""
        ours, theirs = self.lasting(), Workspace(self.engine, relations).lasting()
        self.relations |= {kind: [names[name] for name in some] for kind, some in theirs.items()}
        for kind in ours.keys() - theirs.keys():
            del self.relations[kind]
        unnamed = self._unnamed([name for some in ours.values() for name in some])
        self.relations.setdefault("stale", []).extend(unnamed)

    def _unnamed(self, names: list[str]) -> list[str]:
        named = {name for some in self.relations.values() for name in some}
        return [name for name in dict.fromkeys(names) if name not in named]

    def _drop_table(self, table: Name) -> None:
        from orchestrator import tables  # which imports sqlglot, and that takes a tenth of a second

        assert isinstance(self.engine, SqlEngine)
        tables.drop(self.engine, table)


def _table_of(entry: str) -> Name:
    return Name(tuple(json.loads(entry.removeprefix(_TABLE))))
