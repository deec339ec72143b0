"""Run a server as a child process for the length of a `with` block."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cluster.layout import SOURCE
from cluster.requirements import UNSHARE

LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.1
_LOG_TAIL_LINES = 60


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


@contextmanager
def running_server(
    command: Sequence[str], port: int, log: Path, start_seconds: float = 120, isolate: bool = False
) -> Iterator[None]:
    """Run `command` in the folder of `log`, and enter once it listens on `port`.

    With `isolate`, it runs in a network of its own, and only that port is relayed to it.
    Raises RuntimeError, quoting the log, if the server does not start or dies inside the block.
    """
    with log.open("wb") as output, socket.socket() as entrance:
        if isolate:
            entrance.bind((LOOPBACK, port))
            wrapper = [sys.executable, "-m", "cluster.isolated", str(entrance.fileno())]
            command = [*UNSHARE, *wrapper, str(log.parent), *command]
        server = subprocess.Popen(
            command,
            cwd=SOURCE.parent if isolate else log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[entrance.fileno()] if isolate else [],
        )
    try:
        deadline = time.monotonic() + start_seconds
        while not is_listening(port):
            _require_alive(server, log)
            if time.monotonic() > deadline:
                raise _failure(f"did not listen within {start_seconds:g} s", log)
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            _require_alive(server, log)
    finally:
        # The state is disposable, so an orderly shutdown would only cost time.
        server.kill()
        server.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        client.settimeout(1)
        return client.connect_ex((LOOPBACK, port)) == 0


def _require_alive(server: subprocess.Popen[bytes], log: Path) -> None:
    if server.poll() is not None:
        raise _failure(f"exited with status {server.returncode}", log)


def _failure(what_happened: str, log: Path) -> RuntimeError:
    return RuntimeError(f"The server {what_happened}. {quote_log(log)}")


def quote_log(log: Path) -> str:
    tail = log.read_text(encoding="utf-8", errors="replace").splitlines()[-_LOG_TAIL_LINES:]
    return "\n".join([f"The end of {log}:", *tail])
