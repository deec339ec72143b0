"""The first process of the cluster's namespaces. When it ends, the kernel ends all the others.

Its arguments are PORT=DESCRIPTOR pairs: a port inside, and the host's listener to relay to it.
It prints one line when all services answer. It ends when one of them does, or when standard
input is a pipe that closes.
"""

import os
import socket
import stat
import subprocess
import sys
from collections.abc import Mapping, Sequence
from threading import Thread

from cluster.layout import LOGS
from cluster.network import relay, set_up_network
from cluster.process import quote_log
from cluster.services import SERVICES, ServiceError, launch_arguments, wait_for


def supervise(relayed: Sequence[str]) -> None:
    if stat.S_ISFIFO(os.fstat(0).st_mode):
        Thread(target=_end_with_owner, daemon=True).start()
    set_up_network()
    for pair in relayed:
        port, descriptor = map(int, pair.split("="))
        relay(socket.socket(fileno=descriptor), port)
    processes = {name: _start(name) for name in SERVICES}
    names = {process.pid: name for name, process in processes.items()}
    try:
        wait_for(SERVICES, check=lambda: _reap(names, os.WNOHANG))
        print("ready", flush=True)
        while True:
            _reap(names, 0)
    except ServiceError as error:
        sys.exit(f"{error} {quote_log(LOGS / f'{error.name}.log')}")


def _start(name: str) -> subprocess.Popen[bytes]:
    with (LOGS / f"{name}.log").open("wb") as log:
        command = [sys.executable, *launch_arguments(name)]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _reap(service_names: Mapping[int, str], options: int) -> None:
    """Collect one ended child. Orphans of containers become our children too."""
    pid, status = os.waitpid(-1, options)
    if pid in service_names:
        code = os.waitstatus_to_exitcode(status)
        raise ServiceError(service_names[pid], f"exited with status {code}")


def _end_with_owner() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    supervise(sys.argv[1:])
