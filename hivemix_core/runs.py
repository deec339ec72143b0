"""A run's id, which is in the name of all its work, and tells whether the run may be alive."""

import functools
import os
import re
import secrets
import socket
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

_NAMED = re.compile(r"[._]?hivemix_([0-9a-f]{28})_")


class Run(NamedTuple):
    """In hex, the id is when it started, its machine, its process, and eight random digits."""

    id: str

    @property
    def days_old(self) -> float:
        return (time.time() - int(self.id[:8], 16)) / 86_400

    @property
    def process(self) -> str:
        return self.id[8:20]

    @property
    def status(self) -> Literal["running", "dead", "unknown"]:
        """A process id that has been taken again passes for a run, which does no harm."""
        if self.id[8:14] != _machine():
            return "unknown"
        try:
            os.kill(int(self.id[14:20], 16), 0)
        except ProcessLookupError:
            return "dead"
        except PermissionError:
            pass
        return "running"


def new_run() -> Run:
    return Run(f"{int(time.time()):08x}{_machine()}{os.getpid():06x}{secrets.token_hex(4)}")


def run_of(name: str) -> Run | None:
    """The run that made a table, a folder or a file of this name."""
    return Run(found[1]) if (found := _NAMED.match(name)) else None


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix=f"hivemix_{new_run().id}_")


@functools.cache
def _machine() -> str:
    """Containers count as machines, since each has its own process ids."""
    facts = [socket.gethostname()]
    with suppress(OSError):
        facts.append(str(Path("/proc/self/ns/pid").readlink()))
        facts.append(Path("/etc/machine-id").read_text())
    return f"{zlib.crc32(repr(facts).encode()) >> 8:06x}"
