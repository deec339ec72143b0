"""Writing a file so that it appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hivemix_core.errors import HivemixError
from hivemix_core.runs import new_run


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work."""
    with _naming(path):
        if path.is_dir():
            raise HivemixError(f"cannot write {path}: it is a folder.")
        if not _is_stream(path):
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with _naming(path):
        if _is_stream(path):
            with path.open("wb") as out:
                yield out
            return
        target = path.resolve()  # a link keeps pointing at the new file
        partial = target.with_name(f".hivemix_{new_run().id}_partial")
        try:
            mode = 0o600 if target.exists() else 0o666  # never more open than what it replaces
            with os.fdopen(
                os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb"
            ) as out:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield out
                out.flush()
                os.fsync(out.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/null, which must be written to and never replaced."""
    return path.is_fifo() or path.is_char_device()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HivemixError(f"cannot write {path}: {error.strerror or error}.") from error
