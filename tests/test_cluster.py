"""The test cluster stays off the host's network, and leaves nothing behind."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import cluster
from cluster import services
from cluster.layout import BUILD, SOURCE, STATE
from cluster.process import free_port, running_server
from cluster.requirements import in_compose

needs_namespaces = pytest.mark.skipif(in_compose(), reason="Docker isolates the cluster instead")

# As /proc/net/tcp and tcp6 write them.
LOOPBACK = "0100007F"
EVERY_INTERFACE = "00000000"
LISTENING = "0A"

SERVER_WITH_A_DETACHED_CHILD = """
import socket, subprocess, sys, time
subprocess.Popen(["sleep", "60"], start_new_session=True)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with server.accept()[0] as client:
        client.sendall(client.makefile("rb").read().upper())
"""


@pytest.fixture
def second_checkout(java, tmp_path):
    """A copy of `cluster/` with its own state, and the jars of this one."""
    cluster.install()
    shutil.copytree(SOURCE, tmp_path / "cluster")
    (tmp_path / "build" / "cluster").mkdir(parents=True)
    for component in ("hadoop", "hive", "pig"):
        (tmp_path / "build" / "cluster" / component).symlink_to(BUILD / component)
    return tmp_path


def processes_in(folder):
    """Return the ids of the processes that work in or below `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder.resolve()):
                found.append(int(process.name))
    return found


def listeners(pid):
    """Map each listening socket in the network of `pid` to its address."""
    tables = [
        table for name in ("tcp", "tcp6") if (table := Path(f"/proc/{pid}/net/{name}")).exists()
    ]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {f"socket:[{row[9]}]": row[1].split(":")[0] for row in rows if row[3] == LISTENING}


def open_files(pid):
    files = set()
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                files.add(str(descriptor.readlink()))
    return files


def descendants(root):
    children = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            parent = int(status.read_text().split("\nPPid:")[1].split()[0])
            children.setdefault(parent, []).append(int(status.parent.name))
    family = [root]
    for pid in family:
        family.extend(children.get(pid, []))
    return family


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@needs_namespaces
def test_nothing_listens_beyond_loopback_while_a_job_runs(running_cluster, tmp_path):
    environment = {**os.environ, **running_cluster.environment}
    streaming = next(Path(environment["HADOOP_HOME"]).rglob("hadoop-streaming-*.jar"))
    rows, begun, release = tmp_path / "rows", tmp_path / "begun", tmp_path / "release"
    rows.write_text("row\n")
    mapper = tmp_path / "mapper.sh"
    mapper.write_text(f"touch {begun}; until test -e {release}; do sleep 0.05; done; cat")
    command = ["hadoop", "jar", streaming, "-Dmapreduce.job.maps=1", "-numReduceTasks", "0"]
    command += ["-input", rows.as_uri(), "-output", (tmp_path / "out").as_uri()]
    with subprocess.Popen([*command, "-mapper", f"sh {mapper}"], env=environment) as job:
        try:
            wait_until(lambda: begun.exists() or job.poll() is not None)
            root = int((STATE / "namespace").read_text().split()[0])
            members = [*descendants(root), job.pid]
            assert set(processes_in(STATE / "tmp")) & set(members)  # The job's containers.
            held = set().union(*map(open_files, members))
            on_host = {address for name, address in listeners("self").items() if name in held}
            inside = set(listeners(root).values())
        finally:
            release.touch()
    assert job.returncode == 0
    assert on_host == {LOOPBACK}
    assert EVERY_INTERFACE in inside  # Which is why the cluster has a network of its own.


@needs_namespaces
def test_a_failed_start_quotes_the_log_and_leaves_nothing(second_checkout):
    queues = second_checkout / "cluster" / "hadoop" / "etc" / "capacity-scheduler.xml"
    queues.write_text("<configuration/>")
    start = subprocess.run(
        [sys.executable, "-c", "import cluster\nwith cluster.running(): pass"],
        cwd=second_checkout,
        capture_output=True,
        text=True,
    )
    assert "The resourcemanager exited with status" in start.stderr
    assert "missing child queue names" in start.stderr
    assert not processes_in(second_checkout)
    assert not (second_checkout / "build" / "cluster" / "state").exists()


@needs_namespaces
def test_down_spares_a_stranger_that_has_the_recorded_process_id(second_checkout):
    state = second_checkout / "build" / "cluster" / "state"
    state.mkdir()
    with subprocess.Popen(["sleep", "60"]) as stranger:
        try:
            network = Path(f"/proc/{stranger.pid}/ns/net").readlink()
            (state / "namespace").write_text(f"{stranger.pid} {network} 10000\n")
            command = [sys.executable, "-m", "cluster", "down"]
            subprocess.run(command, cwd=second_checkout, check=True)
            assert stranger.poll() is None
        finally:
            stranger.kill()
    assert not state.exists()


@needs_namespaces
def test_an_isolated_server_is_relayed_and_its_children_end_with_it(java, tmp_path):
    port = free_port()
    command = [sys.executable, "-c", SERVER_WITH_A_DETACHED_CHILD, str(port)]
    with running_server(command, port, tmp_path / "log", isolate=True):
        networks = {Path(f"/proc/{pid}/ns/net").readlink() for pid in processes_in(tmp_path)}
        assert len(networks) == 1
        assert Path("/proc/self/ns/net").readlink() not in networks
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"row" * 1_000_000)
            client.shutdown(socket.SHUT_WR)
            assert client.makefile("rb").read() == b"ROW" * 1_000_000
    wait_until(lambda: not processes_in(tmp_path), seconds=10)


def test_a_service_refuses_a_network_that_reaches_further(monkeypatch):
    monkeypatch.delenv("HIVEMIX_IN_COMPOSE", raising=False)
    monkeypatch.setattr(services, "has_only_loopback", lambda: False)
    monkeypatch.setattr(services, "wait_for", lambda names: pytest.fail("it went on to start"))
    with pytest.raises(RuntimeError, match="network of their own"):
        services.run("nodemanager")


def test_missing_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    line = cluster.missing()
    assert "Java 17" in line
    assert "Maven" in line
    assert "\n" not in line
