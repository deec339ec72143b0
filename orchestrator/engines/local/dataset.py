"""Dealing staged rows to shards. A shard's batches are put together only as it reads them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hivemix_core import dealing
from hivemix_core.formats.source import Needs, Source
from hivemix_core.formats.staging import StagedRows
from hivemix_core.jit import Array
from hivemix_core.records import Record
from hivemix_core.stages.scoring import batches_of, with_predictions
from orchestrator.engines.base import Dataset
from orchestrator.progress import Progress

if TYPE_CHECKING:
    from orchestrator.engines.local.engine import LocalEngine

_BATCH_BYTES = 4 << 20
_SHORT_RUN = 100  # rows; below this, picking each out is quicker than slicing


class LocalDataset(Dataset):
    def __init__(
        self, engine: "LocalEngine", source: Source, needs: Needs, progress: Progress
    ) -> None:
        self._engine, self._progress = engine, progress
        self._staged = StagedRows(source, needs, engine.store, engine.map, progress.advance)
        self.layout, self.columns = self._staged.layout, self._staged.columns
        self.rows = self._staged.starts[-1]
        self._row_bytes = self._staged.size // self.rows + 1
        # Python's share of the work on a batch grows with its columns, so wide ones are longer.
        batch_bytes = _BATCH_BYTES * min(1 + len(self.columns) // 16, 16)
        self._batch_rows = batch_bytes // self._row_bytes + 1

    def sample(self, seed: int) -> str:
        ids = dealing.sample_ids(self.rows, self._row_bytes, seed)
        table = self._staged.take(ids)
        return self._engine.put([Record(0, "rows", 0, {"table": table, "ids": ids})])

    def deal(self, shards: int, seed: int | None) -> str:
        hands = enumerate(dealing.hands(self.rows, shards, seed, self._batch_rows))
        groups = {i: _Lazy(functools.partial(self._batches, i, *hand)) for i, hand in hands}
        return self._engine.register("rows", groups)

    def place(self, row: int) -> str:
        return self._staged.place(row)

    def predictions(self, margins: str, shards: int, keep: Sequence[str]) -> str:
        records = _Lazy(functools.partial(self._predictions, margins, keep))
        return self._engine.register("predictions", {0: records})

    def _batches(self, shard: int, starts: Array, stops: Array) -> Iterator[Record]:
        runs_at_once = max(self._batch_rows // int(stops[0] - starts[0]), 1)
        runs = list(zip(starts.tolist(), stops.tolist(), strict=True))
        if runs_at_once == 1:  # a long run goes in the pieces that it is stored in, uncopied
            runs = [piece for run in runs for piece in self._staged.split(*run)]
        for part, first in enumerate(range(0, len(runs), runs_at_once)):
            some = runs[first : first + runs_at_once]
            ids = np.concatenate([np.arange(*run) for run in some])
            if len(ids) < _SHORT_RUN * len(some):
                table = self._staged.take(ids)
            else:
                table = self._staged.runs(some)
            yield Record(shard, "rows", part, {"table": table, "ids": ids})
            self._progress.advance(len(ids))

    def _predictions(self, margins: str, keep: Sequence[str]) -> Iterator[Record]:
        row = 0
        wanted = [name for name in self.columns if name in keep or self.layout != "table"]
        for record in self._engine.collect(margins):
            for batch in batches_of(scored := record.payload):
                ids = np.arange(row, row + len(batch))
                rows = pa.concat_tables(self._staged.slices(row, row + len(ids), wanted))
                table = with_predictions(rows, ids, self.layout, keep, scored, batch.start)
                yield Record(0, "predictions", row, {"table": table})
                row += len(ids)
                self._progress.advance(len(ids))


@dataclass(frozen=True)
class _Lazy:
    """Records that are made afresh each time that they are read."""

    make: Callable[[], Iterator[Record]]

    def __iter__(self) -> Iterator[Record]:
        return self.make()
