"""A table or a DataFrame as input. Its rows stay on the executors."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
from pyspark.sql import DataFrame

from hivemix_core import dealing
from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_urls
from hivemix_core.formats.source import Needs, Source
from hivemix_core.records import Record
from orchestrator.checks import check_count
from orchestrator.engines.base import Dataset
from orchestrator.engines.spark import tasks
from orchestrator.progress import Progress
from orchestrator.sql.names import Name
from orchestrator.sql.quoting import quote

if TYPE_CHECKING:
    from orchestrator.engines.spark.engine import SparkEngine

_LONGEST_RUN = 1 << 15


def frame_of(engine: "SparkEngine", source: Source) -> tuple[DataFrame, str] | None:
    """The rows that pass the filter, and what to call them; None if the client must read them."""
    data = source.data
    if isinstance(data, DataFrame):
        frame, name = data, "the DataFrame"
    elif isinstance(data, Name):
        if engine.find_table(data) is None:
            raise HivemixError(f"there is no table or data file named {data}.")
        frame, name = engine.spark.table(quote(data, engine.dialect)), f"the table {data}"
    elif is_urls(data):
        paths = [data] if isinstance(data, str) else data
        frame, name = engine.spark.read.parquet(*paths), paths[0]
    else:
        return None
    if source.extra_columns:
        raise HivemixError(f"for {name}, give labels and weights as names of its columns.")
    if source.separator or source.decimal or source.format not in (None, "parquet"):
        raise HivemixError(f"--format, --separator and --decimal are for local files, not {name}.")
    return frame if source.where is None else frame.where(source.where), name


class FrameDataset(Dataset):
    """The frame is computed once and kept: a second look might find its rows in another order."""

    layout = "table"

    def __init__(
        self, engine: "SparkEngine", frame: DataFrame, name: str, needs: Needs, progress: Progress
    ) -> None:
        self._engine, self._name = engine, name
        chosen = needs.choose(frame.columns, name)
        numbered = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
        self.columns = list(chosen)
        wanted = numbered.select(*(f"c{place}" for place in chosen.values()))
        self._stored, reports = engine.keep_frame(wanted, self.columns, "stored")
        self._firsts, self.rows = {}, 0
        for report in reports:
            self._firsts[report.key] = self.rows
            self.rows += report.payload["rows"]
        self._bytes = sum(report.payload["bytes"] for report in reports)
        if not self.rows:
            raise HivemixError(f"there are no rows in {name}, or none that match --where.")
        progress.advance(self.rows)

    def sample(self, seed: int) -> str:
        engine = self._engine
        ids = dealing.sample_ids(self.rows, self._bytes // self.rows + 1, seed)
        picked = self._reworked(functools.partial(dealing.pick, ids=ids), 1, self.columns)
        try:
            table = pa.concat_tables(record.payload["table"] for record in engine.collect(picked))
        finally:
            engine.drop(picked)
        check_count("sample", "rows", len(table), len(ids))
        return engine.put([Record(0, "rows", 0, {"table": table.combine_chunks(), "ids": ids})])

    def deal(self, shards: int, seed: int | None) -> str:
        return self._deal(shards, seed, self.columns)

    def place(self, row: int) -> str:
        return f"{self._name}, row {row + 1} as it was read"

    def predictions(self, margins: str, shards: int, keep: Sequence[str]) -> str:
        engine, kept = self._engine, self._deal(shards, None, list(keep))
        try:
            outputs = engine.run("attach", {}, [margins, kept])
        finally:
            engine.drop(kept)
        rows = sum(report.payload["rows"] for report in engine.collect(outputs["report"]))
        engine.drop(outputs["report"])
        check_count("attach", "rows", rows, self.rows)
        return outputs["predictions"]

    def close(self) -> None:
        self._engine.drop(self._stored)

    def _deal(self, shards: int, seed: int | None, columns: list[str]) -> str:
        hands = dealing.hands(self.rows, shards, seed, _LONGEST_RUN)
        return self._reworked(functools.partial(dealing.deal, dealt=hands), shards, columns)

    def _reworked(
        self, function: Callable[..., Iterator[Record]], keys: int, columns: list[str]
    ) -> str:
        rework = functools.partial(tasks.rework_rows, function, self._stored, self._firsts, columns)
        stored = self._engine.remote(self._stored).bundle.cells
        return self._engine.derive(
            "rows", keys, lambda name: stored.mapPartitions(functools.partial(rework, name))
        )
