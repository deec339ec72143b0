"""Files at URLs as input. Each task copies some whole files, and reads them as `local` would."""

import bisect
import itertools
import re
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_hidden, listed_paths
from hivemix_core.formats.source import Needs, Source
from hivemix_core.formats.storage import Storage, path_in
from hivemix_core.records import Record
from hivemix_core.stages.files import staged_copies
from orchestrator.engines.remote.dataset import StoredDataset
from orchestrator.progress import Progress

if TYPE_CHECKING:
    from orchestrator.engines.remote.folders import FolderEngine

_TASK_BYTES = (8 << 20, 128 << 20)  # the least that is worth a task, and the most to plan for one


class FilesDataset(StoredDataset):
    def __init__(
        self, engine: "FolderEngine", source: Source, needs: Needs, progress: Progress
    ) -> None:
        urls = listed_paths(source.data)
        if source.extra_columns:
            raise HivemixError("for a file, give labels and weights as names of its columns.")
        listings = [files_at(engine.storage(url), url) for url in urls]
        self._shares = [share for listing in listings for share in _shared(*listing, engine.slots)]
        options = {k: v for k, v in asdict(source).items() if k not in ("data", "extra_columns")}
        self._reading: dict[str, Any] = {
            "source": options,
            "needs": asdict(needs),
            "hadoop": engine.hadoop,
        }
        files = engine.put(Record(i, "files", 0, share) for i, share in enumerate(self._shares))
        try:
            outputs = engine.run_remotely("read_files", self._reading, [files])
        finally:
            engine.drop(files)
        reports = engine.take_reports(outputs)
        super().__init__(engine, ", ".join(urls[:3]), outputs.get("stored", ""), reports)
        progress.advance(self.rows)

    def place(self, row: int) -> str:
        """Only the readers know the line, so the client reads that task's files again."""
        task, first = self.firsts[bisect.bisect_right(self.firsts, row, key=lambda p: p[1]) - 1]
        share = self._shares[task]
        with staged_copies(**share, **self._reading) as (rows, scratch):
            return rows.place(row - first).replace(scratch, share["root"])


def files_at(storage: Storage, pattern: str) -> tuple[str, dict[str, int]]:
    """The folder above any wildcard, and the sizes of the data files by their names below it.

    As on `local`, a name that exists as it is written is no pattern.
    """
    root = pattern = pattern.rstrip("/")
    if storage.literal(pattern) != pattern and storage.exists(pattern):
        pattern = storage.literal(pattern)
    else:
        root = re.sub(r"/[^/]*[*?[{].*", "", pattern)
    sizes = {path_in(url): size for url, size in storage.sizes(pattern).items()}
    if path_in(root) in sizes:
        root = root.rpartition("/")[0]
    names = {PurePosixPath(path).relative_to(path_in(root)): sizes[path] for path in sizes}
    found = {str(name): names[name] for name in sorted(names) if not is_hidden(name.parts)}
    if not found:
        raise HivemixError(f"there is no data file at {pattern}.")
    return root, found


def _shared(root: str, sizes: dict[str, int], slots: int) -> list[dict[str, Any]]:
    """Runs of files, of about equal size."""
    least, most = _TASK_BYTES
    share = min(max(sum(sizes.values()) // slots + 1, least), most)
    middles = (
        end - size // 2
        for end, size in zip(itertools.accumulate(sizes.values()), sizes.values(), strict=True)
    )
    runs = itertools.groupby(zip(middles, sizes, strict=True), lambda pair: pair[0] // share)
    return [{"root": root, "sizes": {name: sizes[name] for _, name in run}} for _, run in runs]
