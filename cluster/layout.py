"""Where the cluster keeps its files."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
BUILD = SOURCE.parent / "build" / "cluster"
HOME = BUILD / "home"  # Commands, class paths and settings: what HADOOP_HOME names.
STATE = BUILD / "state"  # Everything that a running cluster writes.
LOGS = STATE / "logs"


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep other processes out of the block: test runs in parallel share these folders."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
