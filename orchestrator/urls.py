"""Models and predictions at URLs, for the engines whose data lives in HDFS."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_hidden
from hivemix_core.formats.output import check_output_name
from hivemix_core.formats.storage import Storage, path_in
from hivemix_core.runs import scratch_folder
from orchestrator.checks import check_count
from orchestrator.engines.remote.files import files_at
from orchestrator.engines.remote.folders import FolderEngine


@dataclass(frozen=True)
class Url:
    """A model's file, or a folder of predictions. Either appears whole or not at all."""

    engine: FolderEngine
    url: str
    overwrite: bool = False

    def check(self, inputs: Sequence[str], is_folder: bool) -> None:
        """Refuse, before any work, what cannot be written or what the job reads."""
        path = PurePosixPath(path_in(self.url))
        for pattern in inputs:
            root, names = files_at(self.engine.storage(pattern), pattern)
            if any(PurePosixPath(path_in(root), name).is_relative_to(path) for name in names):
                raise HivemixError(
                    f"{self.url} holds an input of this job; writing would destroy it."
                )
        if not path.name or not self._storage.exists(self.url.rpartition("/")[0] + "/"):
            raise HivemixError(f"cannot write {self.url}: there is no folder for it.")
        if is_folder:
            check_output_name(Path(path.name))
        if not self._storage.exists(self.url):
            return
        found = self._storage.sizes(self._storage.literal(self.url))
        held = [PurePosixPath(path_in(url)).relative_to(path).parts for url in found]
        if not is_folder and held != [()]:
            raise HivemixError(f"cannot write {self.url}: it is a folder.")
        if is_folder and not all(is_hidden(parts) or _is_part(parts) for parts in held):
            raise HivemixError(f"cannot replace {self.url}: it holds more than a job's part files.")
        if is_folder and not self.overwrite:
            raise HivemixError(f"{self.url} exists. Add --overwrite to replace it.")

    def write(self, relation: str, rows: int) -> None:
        """Each task writes a file. The old folder goes only once the new one has its name."""
        engine, suffix = self.engine, PurePosixPath(self.url).suffix.lower()
        suffix = suffix if suffix in (".parquet", ".tsv") else ".csv"
        with self._replacing() as fresh:
            self._storage.make_folder(fresh)
            parameters = {"folder": fresh, "suffix": suffix, "hadoop": engine.hadoop}
            reports = engine.take_reports(engine.run("write_files", parameters, [relation]))
            check_count("write", "rows", sum(report.payload["rows"] for report in reports), rows)

    def write_file(self, write: Callable[[Path], None]) -> None:
        with scratch_folder() as scratch, self._replacing() as fresh:
            write(path := Path(scratch, "file"))
            self._storage.put([path], fresh)

    @contextmanager
    def local_copy(self) -> Iterator[Path]:
        if (size := self._size()) is None:
            raise HivemixError(f"there is no model file at {self.url}.")
        with scratch_folder() as scratch:
            self._storage.get({self.url: size}, [path := Path(scratch, "file")])
            try:
                yield path
            except HivemixError as error:
                raise HivemixError(str(error).replace(str(path), self.url)) from None

    @property
    def _storage(self) -> Storage:
        return self.engine.storage(self.url)

    def _size(self) -> int | None:
        """None unless it is a file."""
        sizes = self._storage.sizes(self._storage.literal(self.url))
        return {path_in(url): size for url, size in sizes.items()}.get(path_in(self.url))

    @contextmanager
    def _replacing(self) -> Iterator[str]:
        storage = self._storage
        stem = f"{self.url.rpartition('/')[0]}/_{self.engine.work_name('out')}"
        fresh, aside = f"{stem}_new", f"{stem}_old"
        try:
            yield fresh
            if replacing := storage.exists(self.url):
                storage.move(self.url, aside)
            storage.move(fresh, self.url)
        except BaseException:
            with suppress(HivemixError):
                if storage.exists(aside) and not storage.exists(self.url):
                    storage.move(aside, self.url)
                storage.remove([fresh])
            raise
        if replacing:
            storage.remove([aside])


def _is_part(parts: Sequence[str]) -> bool:
    return len(parts) == 1 and parts[0].startswith("part-")
