"""The two ways that Thrift's messages travel. PyHive's own verify no certificate."""

import socket
import ssl
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from urllib.error import URLError
from urllib.parse import quote

from thrift.transport.TTransport import TTransportBase

from hivemix_core.errors import HivemixError
from orchestrator.engines.hive.address import Address
from orchestrator.engines.hive.sign_in import refused_sign_in

_OPENING_SECONDS = 120  # a server that has answered may still be slow to open a session
TLS_ALERT, _THRIFT_REPLY = b"\x15\x03", b"\x80\x01"


class Socket(TTransportBase):
    """Thrift's own sockets log their errors, and hide the causes."""

    def __init__(self, address: Address) -> None:
        self._address, self._tls = address, _tls(address)
        self._file: Any = None
        self.greeting = b""  # how the first answer began, which tells what the server speaks

    def isOpen(self) -> bool:
        return self._file is not None

    def open(self) -> None:
        address = self._address
        self._socket = socket.create_connection((address.host, address.port), address.timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if self._tls:
            self._socket = self._tls.wrap_socket(self._socket, server_hostname=address.host)
        self._file, self._request = self._socket.makefile("rb"), bytearray()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._socket.close()

    def wait_at_most(self, seconds: float | None) -> None:
        self._socket.settimeout(seconds)

    def write(self, data: bytes) -> None:
        self._request += data

    def flush(self) -> None:
        request, self._request = self._request, bytearray()
        self._socket.sendall(request)

    def read(self, size: int) -> bytes:
        if not self.greeting:
            self.greeting = self._file.peek()[:4]
            # Thrift would take another protocol's bytes for a length, and wait for that many.
            if self.greeting.startswith((b"HTTP", TLS_ALERT)):
                raise ConnectionError("the answer is not Thrift")
            self.wait_at_most(max(self._address.timeout, _OPENING_SECONDS))
        return _exactly(size, self._file)


class Http(TTransportBase):
    """Thrift's own client ignores the status, and forgets cookies after one request."""

    def __init__(self, address: Address, authorization: Callable[[], str]) -> None:
        tls = _tls(address)
        self._address, self._authorization = address, authorization
        self._url = f"http{'s' if tls else ''}://{address}/{quote(address.path.strip('/'))}"
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=tls), urllib.request.HTTPCookieProcessor, _AsItIs
        )
        self._seconds: float | None = address.timeout
        self._request, self._reply = bytearray(), BytesIO()
        self.greeting = b""

    def wait_at_most(self, seconds: float | None) -> None:
        self._seconds = seconds

    def write(self, data: bytes) -> None:
        self._request += data

    def flush(self) -> None:
        body, self._request = self._request, bytearray()
        headers = {"Content-Type": "application/x-thrift", "Authorization": self._authorization()}
        request = urllib.request.Request(self._url, body, headers)
        try:
            with self._opener.open(request, timeout=self._seconds) as response:
                reply = response.read()
        except URLError as error:
            raise error.reason if isinstance(error.reason, OSError) else error from None
        if response.status != 200 or not reply.startswith(_THRIFT_REPLY):
            raise HttpRefusal(self._address, response.status)
        if not self.greeting:
            self.greeting = reply[:4]
            self.wait_at_most(max(self._address.timeout, _OPENING_SECONDS))
        self._reply = BytesIO(reply)

    def read(self, size: int) -> bytes:
        return _exactly(size, self._reply)


class _AsItIs(urllib.request.HTTPErrorProcessor):
    """Follows no redirection, which would take the password elsewhere."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


class HttpRefusal(HTTPException):
    def __init__(self, address: Address, status: int) -> None:
        if status in (401, 403):
            cause = refused_sign_in(address)
        elif status >= 500:
            cause = "the server, or a gateway before it, failed. Its log may say why."
        else:
            cause = "Hive is not at this path. Set path= to hive.server2.thrift.http.path."
        super().__init__(f"HTTP {status}: {cause}")


def _exactly(size: int, source: BinaryIO) -> bytes:
    if len(data := source.read(size)) < size:
        raise ConnectionError("the server closed the connection")
    return data


def _tls(address: Address) -> ssl.SSLContext | None:
    if address.tls == "false":
        return None
    try:
        context = ssl.create_default_context(cafile=address.ca and Path(address.ca).expanduser())
    except (OSError, RuntimeError) as error:
        cause = "it is not PEM" if isinstance(error, ssl.SSLError) else error
        raise HivemixError(f"cannot read certificates from ca={address.ca}: {cause}.") from None
    if address.tls == "unverified":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
