"""The first process of a lone server's namespaces.

Its arguments are the descriptor of a bound socket of the host, a working folder, and the server's
command. That socket starts to listen when the server does, on the same port.
"""

import socket
import subprocess
import sys
import time
from collections.abc import Sequence

from cluster.network import relay, set_up_network
from cluster.process import is_listening

_POLL_SECONDS = 0.1


def serve(entrance: socket.socket, folder: str, command: Sequence[str]) -> int:
    set_up_network()
    port = entrance.getsockname()[1]
    server = subprocess.Popen(command, cwd=folder)
    while not is_listening(port):
        if server.poll() is not None:
            return server.returncode
        time.sleep(_POLL_SECONDS)
    entrance.listen()
    relay(entrance, port)
    return server.wait()


if __name__ == "__main__":
    sys.exit(serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], sys.argv[3:]))
