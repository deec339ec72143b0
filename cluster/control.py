"""Start, find and stop the cluster."""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cluster.home import archive_classes, client_environment, install, write_java_options
from cluster.layout import LOGS, SOURCE, STATE, locked
from cluster.process import LOOPBACK
from cluster.requirements import UNSHARE, in_compose, missing
from cluster.services import HDFS_PAGE_PORT, HIVE_PORT, SERVICES, YARN_PAGE_PORT, wait_for

# `libexec/cluster-java` reads the first two words.
_RECORD = STATE / "namespace"


@dataclass(frozen=True)
class Cluster:
    """How to reach a running cluster. Clients add `environment` to their own."""

    hive_host: str
    hive_port: int
    environment: dict[str, str]


@dataclass(frozen=True)
class _Record:
    pid: int  # Of `unshare`, whose only child is the supervisor.
    network: str
    hive_port: int


def up(*, for_benchmarks: bool = False) -> Cluster:
    """Start a cluster that outlives this process, unless one is up."""
    with locked("cluster"):
        if _find() is None:
            ports = {port: port for port in (HIVE_PORT, HDFS_PAGE_PORT, YARN_PAGE_PORT)}
            _start(ports, stdin=subprocess.DEVNULL)
        write_java_options(for_benchmarks=for_benchmarks)
        return _describe()


def down() -> None:
    """End every process of the cluster, and delete its data."""
    with locked("cluster"):
        if record := _find():
            _end(record.pid)
        shutil.rmtree(STATE, ignore_errors=True)


@contextmanager
def running(*, for_benchmarks: bool = False) -> Iterator[Cluster]:
    """Use the cluster that is up, or else run one, on a free port, for the length of the block."""
    if in_compose():
        wait_for(SERVICES)
        yield Cluster(LOOPBACK, HIVE_PORT, client_environment())
        return
    with ExitStack() as stack:
        with locked("cluster"):
            if _find() is None:
                # The pipe closes even if this process is killed, and the cluster then ends too.
                started = _start({HIVE_PORT: 0}, stdin=subprocess.PIPE)
                stack.enter_context(started)
                stack.callback(down)
            if for_benchmarks:
                write_java_options(for_benchmarks=True)
            cluster = _describe()
        yield cluster


def _describe() -> Cluster:
    record = _find()
    if record is None:
        raise RuntimeError(f"The cluster has ended. Its logs are in {LOGS}.")
    return Cluster(LOOPBACK, record.hive_port, client_environment())


def _find() -> _Record | None:
    try:
        pid, network, hive_port = _RECORD.read_text().split()
        # The id of a process that has ended may be a stranger's by now.
        is_ours = _network_of(int(pid)) == network and _is_supervising(int(pid))
    except OSError:
        return None
    return _Record(int(pid), network, int(hive_port)) if is_ours else None


def _network_of(pid: int) -> str:
    return str(Path(f"/proc/{pid}/ns/net").readlink())


def _is_supervising(pid: int) -> bool:
    return b"\0cluster.supervisor\0" in Path(f"/proc/{pid}/cmdline").read_bytes()


def _start(host_ports: Mapping[int, int], stdin: int) -> subprocess.Popen[bytes]:
    """Start the supervisor and wait for it. `host_ports` maps ports inside to the host's."""
    if problem := missing():
        raise RuntimeError(problem)
    with ExitStack() as sockets, ExitStack() as undo:
        listeners = {port: sockets.enter_context(_listen(at)) for port, at in host_ports.items()}
        install()
        shutil.rmtree(STATE, ignore_errors=True)
        LOGS.mkdir(parents=True)
        undo.callback(shutil.rmtree, STATE, ignore_errors=True)
        process = _spawn_supervisor(listeners, stdin)
        undo.enter_context(process)
        undo.callback(_end, process.pid)
        assert process.stdout is not None
        if not process.stdout.readline():
            raise RuntimeError((LOGS / "supervisor.log").read_text(errors="replace"))
        hive_port = listeners[HIVE_PORT].getsockname()[1]
        _RECORD.write_text(f"{process.pid} {_network_of(process.pid)} {hive_port}\n")
        archive_classes()
        write_java_options(for_benchmarks=False)  # They name the archive once it exists.
        undo.pop_all()
    return process


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise RuntimeError(f"The cluster cannot have {LOOPBACK}:{port}: {error}") from error


def _spawn_supervisor(
    listeners: Mapping[int, socket.socket], stdin: int
) -> subprocess.Popen[bytes]:
    relayed = [f"{port}={listener.fileno()}" for port, listener in listeners.items()]
    with (LOGS / "supervisor.log").open("wb") as log:
        return subprocess.Popen(
            [*UNSHARE, sys.executable, "-m", "cluster.supervisor", *relayed],
            cwd=SOURCE.parent,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[listener.fileno() for listener in listeners.values()],
            start_new_session=True,
        )


def _end(unshare_pid: int) -> None:
    """Kill the supervisor. It is gone only once the kernel has ended every service and task."""
    with suppress(ProcessLookupError), ExitStack() as stack:
        handle = os.pidfd_open(unshare_pid)
        stack.callback(os.close, handle)
        for pid in _children(unshare_pid) or [unshare_pid]:
            os.kill(pid, signal.SIGKILL)
        select.select([handle], [], [])


def _children(parent: int) -> list[int]:
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{parent}\n".encode() in status.read_bytes():
                children.append(int(status.parent.name))
    return children
