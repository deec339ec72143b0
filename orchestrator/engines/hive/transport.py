"""Connecting to a server. We build the transport, since PyHive's own verify no certificate."""

import base64
import getpass
import importlib
import os
import socket
import ssl
import sys
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from http.client import BadStatusLine, HTTPException
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from urllib.error import URLError
from urllib.parse import quote

from pyhive import hive
from pyhive.sasl_compat import PureSASLClient, error_catcher
from thrift.Thrift import TException
from thrift.transport.TTransport import TTransportBase
from thrift_sasl import TSaslClientTransport

from hivemix_core.errors import HivemixError
from orchestrator.engines.hive.address import PASSWORD_VARIABLE, WITH_PASSWORD, Address

NETWORK_ERRORS = (TException, OSError, EOFError, HTTPException)
_OPENING_SECONDS = 120  # a server that has answered may still be slow to open a session
_TLS_ALERT, _THRIFT_REPLY = b"\x15\x03", b"\x80\x01"
_SASL_REFUSALS = (b"\x03\x00", b"\x04\x00")


def password_for(address: Address) -> str | None:
    if address.auth not in WITH_PASSWORD:
        return None
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password and sys.stdin and sys.stdin.isatty():
        with suppress(EOFError):
            password = getpass.getpass(f"Password for {address}: ")
    if not password:
        raise HivemixError(f"auth={address.auth} needs a password. Set {PASSWORD_VARIABLE}.")
    if password.encode(errors="replace").decode() != password:  # an encoder's error would quote it
        raise HivemixError("the password is not UTF-8 text.")
    return password


def connect(address: Address, password: str | None) -> Any:
    """A PyHive connection. Its calls raise NETWORK_ERRORS if the server is lost."""
    user = address.user or _login_name()
    password = password or "none"  # a server that checks no password still wants one
    link: _Http | _Socket
    if address.transport == "http":
        link = transport = _Http(address, lambda: _authorization(address, user, password))
    else:
        link = _Socket(address)
        transport = link if address.auth == "nosasl" else _sasl(link, address, user, password)
    try:
        connection = hive.Connection(
            username=user, database=address.database, thrift_transport=transport
        )
    except NETWORK_ERRORS as error:
        cause = _likely_cause(address, error, link.greeting)
        if link.greeting.startswith(_SASL_REFUSALS) and not f"{user}{password}".isascii():
            cause += " On the binary transport, Hive misreads a name or password that is not ASCII."
        raise HivemixError(f"cannot connect to {address}: {cause}") from None
    link.wait_at_most(None)
    return connection


class _Socket(TTransportBase):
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
            if self.greeting.startswith((b"HTTP", _TLS_ALERT)):
                raise ConnectionError("the answer is not Thrift")
            self.wait_at_most(max(self._address.timeout, _OPENING_SECONDS))
        return _exactly(size, self._file)


class _Http(TTransportBase):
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
            raise _HttpRefusal(self._address, response.status)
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


class _HttpRefusal(HTTPException):
    def __init__(self, address: Address, status: int) -> None:
        if status in (401, 403):
            cause = _refused_sign_in(address)
        elif status >= 500:
            cause = "the server, or a gateway before it, failed. Its log may say why."
        else:
            cause = "Hive is not at this path. Set path= to hive.server2.thrift.http.path."
        super().__init__(f"HTTP {status}: {cause}")


class _SaslClient(PureSASLClient):
    """PyHive's swaps these two and omits the length, which breaks auth-int and auth-conf."""

    def encode(self, data: bytes) -> tuple[bool, bytes | None]:
        with error_catcher(self):
            wrapped = self.wrap(data)
            return True, data if wrapped == data else len(wrapped).to_bytes(4) + wrapped
        return False, None

    def decode(self, frame: bytes) -> tuple[bool, bytes | None]:
        with error_catcher(self):
            return True, self.unwrap(frame[4:])
        return False, None


def _exactly(size: int, source: BinaryIO) -> bytes:
    if len(data := source.read(size)) < size:
        raise ConnectionError("the server closed the connection")
    return data


def _sasl(link: _Socket, address: Address, user: str, password: str) -> Any:
    if address.auth == "kerberos":
        _kerberos_token(address)  # for its messages, which the SASL client lacks
        mechanism, identity = "GSSAPI", {"service": address.service}
    else:
        mechanism, identity = "PLAIN", {"username": user, "password": password}
    return TSaslClientTransport(lambda: _SaslClient(address.host, **identity), mechanism, link)


def _authorization(address: Address, user: str, password: str) -> str:
    if address.auth == "kerberos":
        return f"Negotiate {_kerberos_token(address)}"  # a server takes each token only once
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def _kerberos_token(address: Address) -> str:
    try:
        kerberos = importlib.import_module("kerberos")
    except ImportError:
        raise HivemixError(
            "auth=kerberos needs the Python package kerberos: pip install kerberos. Building it "
            "takes a C compiler and Kerberos's headers (Debian: libkrb5-dev)."
        ) from None
    try:
        _, context = kerberos.authGSSClientInit(f"{address.service}@{address.host}")
        kerberos.authGSSClientStep(context, "")
        return kerberos.authGSSClientResponse(context)
    except kerberos.GSSError as error:
        (general, _), (particular, code) = error.args
        raise HivemixError(
            f"no Kerberos ticket for {address.service}/{address.host}: "
            f"{particular if code else general}. Run kinit, and check that service= and the host "
            "in the URL are those of the server's principal."
        ) from None


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise HivemixError("this account has no name. Give one: hive://USER@HOST.") from None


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


def _likely_cause(address: Address, error: Exception, greeting: bytes) -> str:
    if type(error) is BadStatusLine:
        greeting = str(error).encode()
    other = _other_mode(address)
    match error:
        case _HttpRefusal():
            return str(error)
        case socket.gaierror():
            return "no host has that name."
        case ConnectionRefusedError():
            return "nothing listens there. Check the host and the port, and that the server runs."
        case ssl.SSLCertVerificationError():
            return (
                f"its certificate is not trusted: {error.verify_message.rstrip('.')}. Use the host "
                "name in the certificate, and name its authority with ca=FILE. tls=unverified "
                "skips the check."
            )
        case ssl.SSLError() if not greeting:
            return f"TLS failed ({error.reason}). If the server has no TLS, add tls=false."
        case TimeoutError() if greeting:
            return "the server answered, but did not open a session. Its log may say why."
        case TimeoutError():
            return f"no answer in {address.timeout} s. For a slow server, raise timeout=. {other}"
    if greeting.startswith(_TLS_ALERT):
        return "the server wants TLS. Add tls=true."
    if greeting == b"HTTP":
        return "the server speaks HTTP. Add transport=http."
    if greeting.startswith(_SASL_REFUSALS) and address.transport == "binary":
        return _refused_sign_in(address)
    said = "the answer is not HTTP" if type(error) is BadStatusLine else str(error).rstrip(".")
    return f"{said}. {other}"


def _other_mode(address: Address) -> str:
    """A server that hears the wrong protocol mostly hangs up without a word."""
    if address.transport == "http":
        guess = "The server may want transport=binary."
    elif address.auth == "nosasl":
        guess = "The server may want SASL: auth=none, ldap, custom or kerberos."
    else:
        guess = "A server without SASL wants auth=nosasl."
    return f"{guess} Check that auth, transport and tls in the URL are the server's."


def _refused_sign_in(address: Address) -> str:
    what = "the user and the password" if address.auth in WITH_PASSWORD else "the user"
    return (
        f"the server refused the sign-in. Check {what}, and that auth={address.auth} is the "
        "server's hive.server2.authentication."
    )
