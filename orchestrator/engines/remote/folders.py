"""An engine whose relations are folders, and whose jobs are commands: Pig and Hadoop Streaming."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_urls
from hivemix_core.formats.source import Needs, Source
from hivemix_core.formats.storage import Storage, storage_at
from hivemix_core.runs import scratch_folder
from orchestrator.engines.base import Dataset, WorkPlace
from orchestrator.engines.remote.files import FilesDataset
from orchestrator.engines.remote.lines import LineEngine
from orchestrator.engines.remote.remedies import failure
from orchestrator.engines.remote.settings import PLAIN_PATH
from orchestrator.progress import Progress

PYTHON = "sh python.sh"  # in a task
_JOB_ID = re.compile(r"\bjob_\d+_\d+")


class FolderEngine(LineEngine):
    """As `NAME:local`, its jobs run on this machine and need no HDFS."""

    def __init__(
        self, given: str, threads: int | None, memory: int | str | None, conf: dict[str, str]
    ) -> None:
        super().__init__(given, threads, memory, conf)
        self.local = local = given.endswith(":local")
        self.hadoop = find_command("hadoop") or "hadoop"
        parent = self.settings.work_dir or (tempfile.gettempdir() if local else "hdfs:///tmp")
        if "://" not in parent:
            parent = (
                f"file://{Path(parent).absolute()}" if local else f"hdfs:///{parent.strip('/')}"
            )
        if not re.fullmatch(PLAIN_PATH, parent, re.ASCII):
            raise HivemixError(f"cannot work in {parent}. Name a plainer --conf hivemix.workDir.")
        self._parent, self._folder = parent.rstrip("/"), ""
        self._storage = self.storage(parent)
        self._places: dict[str, str] = {}  # of the relations that were uploaded

    @abstractmethod
    def _reason(self, log: str) -> str | None:
        """The line of a failed job's log that says most."""

    def open(self, source: Source, needs: Needs, progress: Progress) -> Dataset:
        if is_urls(source.data):
            return FilesDataset(self, source, needs, progress)
        return super().open(source, needs, progress)

    def reach(self) -> str:
        return f"{self.name}, which can write in {self.folder.rpartition('/')[0]}"

    @property
    def site(self) -> str:
        return f"{self.name}:local" if self.local else self.name

    def work_places(
        self, databases: Collection[Sequence[str]], urls: Sequence[str]
    ) -> list[WorkPlace]:
        found = []
        for folder in {self._parent, *urls}:
            storage = self.storage(folder)
            for url in storage.matching(f"{storage.literal(folder)}/*hivemix_*"):
                found.append(WorkPlace(url, url.rpartition("/")[2], partial(storage.remove, [url])))
        return found

    def storage(self, url: str) -> Storage:
        return storage_at(url, self.hadoop)

    @property
    def folder(self) -> str:
        """Made on first use, and private: it holds the user's rows."""
        if not self._folder:
            self._folder = f"{self._parent}/{self.work_name('records')}"
            self._storage.make_folder(self._folder, private=True)
        return self._folder

    def place(self, name: str) -> str:
        kind, _, serial = name.rpartition("_")
        return self._places.get(name) or f"{self.folder}/job_{serial}/{kind}"

    @contextmanager
    def scratch(self, task: dict[str, object] | None = None) -> Iterator[Path]:
        """A folder to submit a job from, with the files that its tasks need."""
        with scratch_folder() as name:
            # A task's own folder has the node's large disks, and is removed even if it is killed.
            Path(name, "python.sh").write_text(f'TMPDIR=$PWD exec {shlex.join(self.python)} "$@"\n')
            Path(name, "task.json").write_text(json.dumps(task))
            yield Path(name)

    def environment(self) -> str | None:
        """Where tasks find the archive. A local one is uploaded once, and not for every job."""
        archive = self.settings.environment
        if self.local or not (archive and archive.startswith("file://")):
            return archive
        if (name := archive.rpartition("/")[2]) not in self._places:
            self._storage.put([Path(archive.removeprefix("file://"))], self.folder)
            self._places[name] = f"{self.folder}/{name}"
        return self._places[name]

    def run_client(self, step: str, command: Sequence[str], scratch: Path) -> None:
        """If we are interrupted, stop the command and then the job that it started."""
        with (scratch / "client.log").open("w+", errors="replace") as log:
            pipes = subprocess.DEVNULL, log, log
            client = subprocess.Popen(
                command, -1, None, *pipes, cwd=scratch, start_new_session=True
            )
            try:
                client.wait()
            finally:
                if interrupted := client.poll() is None:
                    os.killpg(client.pid, signal.SIGKILL)
                    client.wait()
                log.seek(0)
                text = log.read()
                for job in dict.fromkeys(_JOB_ID.findall(text)) if interrupted else ():
                    kill = [self.hadoop, "org.apache.hadoop.mapred.JobClient", "-kill", job]
                    with suppress(OSError, subprocess.TimeoutExpired):
                        subprocess.run(kill, capture_output=True, timeout=60)
        if client.returncode:
            last = text.strip().rpartition("\n")[2] or f"exit status {client.returncode}"
            raise failure(step, self._reason(text) or last, text)

    def _upload(self, relations: dict[str, Iterator[bytes]]) -> None:
        put_lines(self._storage, relations, self.folder)
        self._places |= {name: f"{self.folder}/{name}" for name in relations}

    def _lines(self, names: list[str]) -> Iterator[bytes]:
        for stream in self._storage.streams([self._files(name) for name in names]):
            yield from stream

    def _files(self, name: str) -> str:
        return f"{self.place(name)}/[!_.]*" if self.local else f"{self.place(name)}/[^_.]*"

    def _delete(self, names: list[str]) -> None:
        self._storage.remove([self.place(name) for name in names])

    def _leave_work_place(self, remove: bool) -> None:
        folder, self._folder, self._places = self._folder, "", {}
        if folder and remove:
            self._storage.remove([folder])

    def _where(self, name: str) -> str:
        return self.place(name)

    def _take_over(self, places: dict[str, str], names: dict[str, str]) -> bool:
        if not all(map(self._storage.exists, places.values())):
            return False
        self._places |= {names[old]: place for old, place in places.items()}
        return True


def put_lines(storage: Storage, relations: dict[str, Iterator[bytes]], folder: str) -> None:
    """Each relation becomes a folder below `folder`."""
    with scratch_folder() as scratch:
        for name, lines in relations.items():
            Path(scratch, name).mkdir()
            with Path(scratch, name, "part-0").open("wb") as out:
                out.writelines(lines)
        storage.put([Path(scratch, name) for name in relations], folder)


def find_command(name: str) -> str | None:
    """In the program's home, or else on PATH."""
    home = os.environ.get(f"{name.upper()}_HOME")
    found = (home and shutil.which(name, path=Path(home, "bin"))) or shutil.which(name)
    return found and str(Path(found).absolute())
