"""Run a server as a child process for the length of a `with` block."""

import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.1
_LOG_TAIL_LINES = 60


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


@contextmanager
def running_server(
    command: Sequence[str], port: int, log: Path, start_seconds: float = 120
) -> Iterator[None]:
    """Run `command` in the folder of `log`, and enter once it listens on `port`.

    Raises RuntimeError, quoting the log, if the server does not start or dies inside the block.
    """
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + start_seconds
        while not _is_listening(port):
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


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        client.settimeout(1)
        return client.connect_ex((LOOPBACK, port)) == 0


def _require_alive(server: subprocess.Popen[bytes], log: Path) -> None:
    if server.poll() is not None:
        raise _failure(f"exited with status {server.returncode}", log)


def _failure(what_happened: str, log: Path) -> RuntimeError:
    tail = log.read_text(encoding="utf-8", errors="replace").splitlines()[-_LOG_TAIL_LINES:]
    return RuntimeError("\n".join([f"The server {what_happened}. The end of {log}:", *tail]))
