"""Opening a connection, and saying why it could not be opened."""

import socket
import ssl
from http.client import BadStatusLine, HTTPException
from typing import Any

from pyhive import hive
from thrift.Thrift import TException

from hivemix_core.errors import HivemixError
from orchestrator.engines.hive.address import Address
from orchestrator.engines.hive.links import TLS_ALERT, Http, HttpRefusal, Socket
from orchestrator.engines.hive.sign_in import authorization, login_name, refused_sign_in, sasl

NETWORK_ERRORS = (TException, OSError, EOFError, HTTPException)
_SILENT_SECONDS = 600  # a running query is polled, and the server answers that within seconds
_SASL_REFUSALS = (b"\x03\x00", b"\x04\x00")


def connect(address: Address, password: str | None) -> Any:
    """A PyHive connection. Its calls raise NETWORK_ERRORS if the server is lost."""
    user = address.user or login_name()
    password = password or "none"  # a server that checks no password still wants one
    link: Http | Socket
    if address.transport == "http":
        link = transport = Http(address, lambda: authorization(address, user, password))
    else:
        link = Socket(address)
        transport = link if address.auth == "nosasl" else sasl(link, address, user, password)
    try:
        connection = hive.Connection(
            username=user, database=address.database, thrift_transport=transport
        )
    except NETWORK_ERRORS as error:
        cause = _likely_cause(address, error, link.greeting)
        if link.greeting.startswith(_SASL_REFUSALS) and not f"{user}{password}".isascii():
            cause += " On the binary transport, Hive misreads a name or password that is not ASCII."
        raise HivemixError(f"cannot connect to {address}: {cause}") from None
    link.wait_at_most(max(address.timeout, _SILENT_SECONDS))
    return connection


def _likely_cause(address: Address, error: Exception, greeting: bytes) -> str:
    if type(error) is BadStatusLine:
        greeting = str(error).encode()
    other = _other_mode(address)
    match error:
        case HttpRefusal():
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
    if greeting.startswith(TLS_ALERT):
        return "the server wants TLS. Add tls=true."
    if greeting == b"HTTP":
        return "the server speaks HTTP. Add transport=http."
    if greeting.startswith(_SASL_REFUSALS) and address.transport == "binary":
        return refused_sign_in(address)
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
