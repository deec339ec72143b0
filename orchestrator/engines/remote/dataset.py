"""Input whose rows stay on the cluster."""

import math
from collections.abc import Sequence
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.records import Record
from orchestrator.checks import check_count
from orchestrator.engines.base import Dataset
from orchestrator.engines.remote.engine import RemoteEngine


class StoredDataset(Dataset):
    """The input is read once and kept: a second look might find its rows in another order.

    `reports` are those of the tasks that read it, in the order in which their rows are numbered.
    """

    def __init__(self, engine: RemoteEngine, name: str, stored: str, reports: list[Record]) -> None:
        self._engine, self._name, self._stored = engine, name, stored
        reports = [report for report in reports if report.payload["rows"]]
        if not reports:
            raise HivemixError(f"there are no rows in {name}, or none that match --where.")
        self.firsts, self.rows = [], 0
        for report in reports:
            self.firsts.append((report.key, self.rows))
            self.rows += report.payload["rows"]
        tasks = [report.payload for report in reports]
        self.layout, self.columns = tasks[0].get("layout", "table"), list(tasks[0]["types"])
        if any(task.get("layout", "table") != self.layout for task in tasks):
            self.close()
            raise HivemixError(f"the files of {name} are of different formats.")
        self._row_bytes = sum(task["bytes"] for task in tasks) // self.rows + 1
        self._as_text = [c for c in self.columns if len({t["types"].get(c) for t in tasks}) > 1]

    def sample(self, seed: int) -> str:
        size = self._engine.size_of(self._stored)
        return self._reworked(1, size, self.columns, sample=[self.rows, self._row_bytes, seed])

    def deal(self, shards: int, seed: int | None) -> str:
        return self._reworked(shards, math.inf, self.columns, deal=[self.rows, shards, seed])

    def place(self, row: int) -> str:
        return f"{self._name}, row {row + 1} as it was read"

    def predictions(self, margins: str, shards: int, keep: Sequence[str]) -> str:
        engine, size = self._engine, self._engine.size_of(self._stored)
        real = [name for name in keep if name in self.columns]
        columns = real if self.layout == "table" else self.columns
        rows = self._reworked(shards, size, columns, deal=[self.rows, shards, None])
        try:
            outputs = engine.run("attach", {"layout": self.layout, "keep": keep}, [margins, rows])
        finally:
            engine.drop(rows)
        found = sum(report.payload["rows"] for report in engine.take_reports(outputs))
        check_count("attach", "rows", found, self.rows)
        return outputs["predictions"]

    def close(self) -> None:
        self._engine.drop(self._stored)

    def _reworked(self, keys: int, size: float, columns: list[str], **how: Any) -> str:
        plan = {"firsts": self.firsts, "columns": columns, "as_text": self._as_text, **how}
        return self._engine.reworked(self._stored, plan, keys, size)
