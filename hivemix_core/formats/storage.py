"""Files at URLs: those that the `hadoop` command reaches, and `file://` ones."""

import glob
import posixpath
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hivemix_core.errors import HivemixError

# A name may hold line breaks, so it ends only where the next entry's mode begins.
_LISTED_FILE = re.compile(
    r"^-\S+ +\S+ +.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d ((?s:.*?))\n(?=[-d][-rwxtT]{9}|\Z)",
    re.MULTILINE,
)
_URLS_AT_ONCE = 500  # a command line is limited


class Storage(ABC):
    @abstractmethod
    def literal(self, url: str) -> str:
        """As a pattern that matches nothing else."""

    @abstractmethod
    def sizes(self, pattern: str) -> dict[str, int]:
        """The URL and the bytes of each file that matches, or is below a folder that does."""

    @abstractmethod
    def matching(self, pattern: str) -> list[str]:
        """The URLs of the files and folders that match."""

    @abstractmethod
    def exists(self, url: str) -> bool: ...

    @abstractmethod
    def streams(self, patterns: Sequence[str]) -> Iterator[IO[bytes]]:
        """The files' contents, one after another. Read each stream to its end."""

    @abstractmethod
    def put(self, paths: Sequence[Path], url: str) -> None:
        """One file to `url`, whole or not at all; or files and folders into the folder `url`."""

    @abstractmethod
    def make_folder(self, url: str, private: bool = False) -> None: ...

    @abstractmethod
    def move(self, url: str, to: str) -> None: ...

    @abstractmethod
    def remove(self, urls: Sequence[str]) -> None: ...

    def get(self, sizes: dict[str, int], paths: Sequence[Path]) -> None:
        """Many files through one stream, since each command takes a second to start."""
        due, changed = list(zip(sizes.items(), paths, strict=True)), "changed while it was read"
        for first in range(0, len(due), _URLS_AT_ONCE):
            some = due[first : first + _URLS_AT_ONCE]
            streams = self.streams([self.literal(url) for (url, _), _ in some])
            stream = next(streams)
            for (url, left), path in some:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as out:
                    while left:
                        if data := stream.read(min(left, 1 << 20)):
                            left -= out.write(data)
                        elif (following := next(streams, None)) is None:
                            raise HivemixError(f"{url} {changed}.")
                        else:
                            stream = following
            if stream.read(1) or any(later.read(1) for later in streams):
                raise HivemixError(f"{url}, or a file beside it, {changed}.")


def storage_at(url: str, hadoop: str) -> Storage:
    return LocalStorage() if url.startswith("file://") else HadoopStorage(hadoop)


def path_in(url: str) -> str:
    return posixpath.normpath("/" + re.sub(r"^\w+:(//[^/]*)?/*", "", url))


class HadoopStorage(Storage):
    def __init__(self, command: str) -> None:
        # A worker may have Hadoop somewhere else than the client has.
        self._command = shutil.which(command) or "hadoop"

    def literal(self, url: str) -> str:
        return re.sub(r"[][*?{}\\]", r"\\\g<0>", url)

    def sizes(self, pattern: str) -> dict[str, int]:
        listing = self._run("-ls", "-R", pattern, missing_ok=True) or ""
        return {url: int(size) for size, url in _LISTED_FILE.findall(listing)}

    def matching(self, pattern: str) -> list[str]:
        return (self._run("-ls", "-C", "-d", pattern, missing_ok=True) or "").splitlines()

    def exists(self, url: str) -> bool:
        return self._run("-ls", "-d", self.literal(url), missing_ok=True) is not None

    def streams(self, patterns: Sequence[str]) -> Iterator[IO[bytes]]:
        with self._started("-cat", *patterns) as output:
            yield output

    def put(self, paths: Sequence[Path], url: str) -> None:
        self._run("-put", "-f", *(path.absolute().as_uri() for path in paths), self.literal(url))

    def make_folder(self, url: str, private: bool = False) -> None:
        self._run(*(["-Dfs.permissions.umask-mode=077"] if private else []), "-mkdir", "-p", url)

    def move(self, url: str, to: str) -> None:
        self._run("-mv", self.literal(url), self.literal(to))

    def remove(self, urls: Sequence[str]) -> None:
        for first in range(0, len(urls), _URLS_AT_ONCE):
            some = urls[first : first + _URLS_AT_ONCE]
            self._run("-rm", "-r", "-f", "-skipTrash", *map(self.literal, some))

    def _run(self, *arguments: str, missing_ok: bool = False) -> str | None:
        try:
            with self._started(*arguments) as output:
                return output.read().decode()
        except HivemixError as error:
            if missing_ok and str(error).endswith("No such file or directory"):
                return None
            raise

    @contextmanager
    def _started(self, *arguments: str) -> Iterator[IO[bytes]]:
        command = [self._command, "fs", *arguments]
        if shutil.which(self._command) is None:
            raise HivemixError("there is no hadoop command. Put it on PATH, or set HADOOP_HOME.")
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            pipes = subprocess.DEVNULL, subprocess.PIPE, log
            with subprocess.Popen(command, -1, None, *pipes) as process:
                assert process.stdout
                try:
                    yield process.stdout
                except BaseException:
                    process.kill()
                    raise
            if process.returncode:
                log.seek(0)
                said = [line.strip() for line in log if line.strip() and line[0] != "\t"]
                said = [line for line in said if re.match(r"-?[a-z]+: ", line)] or said
                raise HivemixError(f"hadoop fs failed: {' '.join(said[-1:])[:500]}")


class LocalStorage(Storage):
    def literal(self, url: str) -> str:
        return glob.escape(url)

    def sizes(self, pattern: str) -> dict[str, int]:
        paths = (path for match in _matches(pattern) for path in (match, *match.rglob("*")))
        return {f"file://{path}": path.stat().st_size for path in paths if path.is_file()}

    def matching(self, pattern: str) -> list[str]:
        return [f"file://{path}" for path in _matches(pattern)]

    def exists(self, url: str) -> bool:
        return _path(url).exists()

    def streams(self, patterns: Sequence[str]) -> Iterator[IO[bytes]]:
        for path in (path for pattern in patterns for path in _matches(pattern)):
            with path.open("rb") as stream:
                yield stream

    def put(self, paths: Sequence[Path], url: str) -> None:
        from hivemix_core.atomic import replacing

        for path in paths:
            target = _path(url) / path.name if _path(url).is_dir() else _path(url)
            if path.is_dir():
                shutil.copytree(path, target, dirs_exist_ok=True)
                continue
            with path.open("rb") as source, replacing(target) as out:
                shutil.copyfileobj(source, out)

    def make_folder(self, url: str, private: bool = False) -> None:
        _path(url).mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)

    def move(self, url: str, to: str) -> None:
        _path(url).rename(_path(to))

    def remove(self, urls: Sequence[str]) -> None:
        for path in map(_path, urls):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _path(url: str) -> Path:
    return Path(path_in(url))


def _matches(pattern: str) -> list[Path]:
    return sorted(map(Path, glob.glob(path_in(pattern))))  # noqa: PTH207 (it is absolute)
