"""The cluster's services: how each one starts, and how to tell that it answers."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import NoReturn

from cluster.hive_setup import HIVE_SERVER_CLASS, HIVE_SERVER_FLAGS
from cluster.layout import HOME, STATE
from cluster.network import has_only_loopback
from cluster.process import LOOPBACK, is_listening
from cluster.requirements import in_compose

HIVE_PORT = 10000
HDFS_PAGE_PORT = 9870
YARN_PAGE_PORT = 8088
START_SECONDS = 180
_POLL_SECONDS = 0.1
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class Service:
    main_class: str
    answers: Callable[[], bool]
    needs: tuple[str, ...] = ()
    component: str = "hadoop"
    flags: tuple[str, ...] = ("-Xms128m", "-Xmx1g")


SERVICES = {
    "namenode": Service(
        "org.apache.hadoop.hdfs.server.namenode.NameNode", lambda: is_listening(8020)
    ),
    "datanode": Service(
        "org.apache.hadoop.hdfs.server.datanode.DataNode",
        lambda: _metric(HDFS_PAGE_PORT, "NameNode,name=FSNamesystemState", "CapacityTotal") > 0,
        needs=("namenode",),
    ),
    "resourcemanager": Service(
        "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager", lambda: is_listening(8032)
    ),
    "nodemanager": Service(
        "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
        lambda: _metric(YARN_PAGE_PORT, "ResourceManager,name=ClusterMetrics", "NumActiveNMs") > 0,
        needs=("resourcemanager",),
    ),
    # Clients ask it about a job whose master has ended.
    "historyserver": Service(
        "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
        lambda: is_listening(10020),
        needs=("namenode",),
    ),
    "hiveserver": Service(
        HIVE_SERVER_CLASS,
        lambda: is_listening(HIVE_PORT),
        needs=("namenode",),
        component="hive",
        flags=HIVE_SERVER_FLAGS,
    ),
}


def launch_arguments(name: str) -> list[str]:
    """Return what follows `python` in the command that runs a service."""
    return ["-m", "cluster", "run", name]


def run(name: str) -> NoReturn:
    """Become the service, once those that it needs answer."""
    if not in_compose() and not has_only_loopback():
        raise RuntimeError(
            "YARN opens ports on every interface and asks for no password, so its services "
            "run only in a network of their own. Use `python -m cluster up`."
        )
    service = SERVICES[name]
    wait_for(service.needs)
    folder = STATE / name
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    command = [
        str(HOME / "jdk" / "bin" / "java"),
        f"@{HOME}/etc/{service.component}.options",
        *service.flags,
        f"-Djava.io.tmpdir={folder}",
        "-classpath",
        f"{HOME}/lib/{service.component}.jar:{HOME}/etc/hadoop:{HOME}/etc/hive",
        service.main_class,
    ]
    if name == "namenode" and not (STATE / "tmp" / "dfs" / "name").exists():
        subprocess.run([*command, "-format", "-nonInteractive"], env=_environment(), check=True)
    os.execve(command[0], command, _environment())


def wait_for(names: Iterable[str], check: Callable[[], None] = lambda: None) -> None:
    """Return once these services answer. `check` may raise, to end the wait early."""
    deadline = time.monotonic() + START_SECONDS
    for name in names:
        while not SERVICES[name].answers():
            check()
            if time.monotonic() > deadline:
                raise ServiceError(name, f"did not answer within {START_SECONDS} s")
            time.sleep(_POLL_SECONDS)


class ServiceError(RuntimeError):
    def __init__(self, name: str, what_happened: str) -> None:
        super().__init__(f"The {name} {what_happened}.")
        self.name = name


def _environment() -> dict[str, str]:
    """Tasks inherit this, so it has nothing of the caller's, such as a virtual environment."""
    return {
        "JAVA_HOME": str(HOME / "jdk"),
        "HADOOP_HOME": str(HOME),
        "PATH": f"{_SYSTEM_PATH}:{HOME / 'bin'}",
        "LANG": "C.UTF-8",
        # Docker forwards a published port to the container's interface, not to its loopback.
        **({"HIVE_SERVER2_THRIFT_BIND_HOST": "0.0.0.0"} if in_compose() else {}),
    }


def _metric(port: int, bean: str, attribute: str) -> int:
    connection = HTTPConnection(LOOPBACK, port, timeout=5)
    try:
        connection.request("GET", f"/jmx?get=Hadoop:service={bean}::{attribute}")
        return int(json.load(connection.getresponse())["beans"][0][attribute])
    except (OSError, HTTPException, ValueError, LookupError):
        return 0
    finally:
        connection.close()
