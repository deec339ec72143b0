"""The cluster's own network: its one interface, and the relay that reaches it from the host."""

import fcntl
import socket
import struct
from contextlib import suppress
from threading import Thread

from cluster.process import LOOPBACK

# From <linux/sockios.h> and <net/if.h>.
_GET_FLAGS, _SET_FLAGS, _IS_UP = 0x8913, 0x8914, 1
_INTERFACE_REQUEST = struct.Struct("16sH22x")
_CHUNK_BYTES = 1 << 18


def set_up_network() -> None:
    """Make a new namespace usable."""
    _interface_flags("lo", _SET_FLAGS, _IS_UP)
    socket.sethostname("localhost")  # The host's name may resolve to an address that is not here.


def has_only_loopback() -> bool:
    """Tell whether every other interface is down: some kernels put tunnels in each network."""
    others = [name for _, name in socket.if_nameindex() if name != "lo"]
    return not any(_interface_flags(name, _GET_FLAGS) & _IS_UP for name in others)


def relay(listener: socket.socket, port: int) -> None:
    """Pass each connection of `listener` on to `port`, in the background.

    A socket stays in the network where it was made, so `listener` can be the host's.
    """

    def accept_all() -> None:
        while True:
            Thread(target=_join, args=(listener.accept()[0], port), daemon=True).start()

    Thread(target=accept_all, daemon=True).start()


def _join(client: socket.socket, port: int) -> None:
    with client, suppress(OSError), socket.create_connection((LOOPBACK, port)) as server:
        replies = Thread(target=_copy, args=(server, client), daemon=True)
        replies.start()
        _copy(client, server)
        replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(_CHUNK_BYTES):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _interface_flags(name: str, operation: int, flags: int = 0) -> int:
    with socket.socket() as handle:
        reply = fcntl.ioctl(handle, operation, _INTERFACE_REQUEST.pack(name.encode(), flags))
    return int(_INTERFACE_REQUEST.unpack(reply)[1])
