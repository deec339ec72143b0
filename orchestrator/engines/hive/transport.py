"""Connecting to a server. We build the transport, since PyHive's own verify no certificate."""

import base64
import getpass
import os
import ssl
import sys
from typing import Any

from pyhive import hive
from thrift.Thrift import TException
from thrift.transport.THttpClient import THttpClient
from thrift.transport.TSocket import TSocket
from thrift.transport.TSSLSocket import TSSLSocket
from thrift.transport.TTransport import TBufferedTransport
from thrift_sasl import TSaslClientTransport

from hivemix_core.errors import HivemixError
from orchestrator.engines.hive.address import PASSWORD_VARIABLE, WITH_PASSWORD, Address

NETWORK_ERRORS = (TException, OSError, EOFError)
_HANDSHAKE_MILLISECONDS = 30_000


def password_for(address: Address) -> str | None:
    if address.auth not in WITH_PASSWORD:
        return None
    if password := os.environ.get(PASSWORD_VARIABLE):
        return password
    if not (sys.stdin and sys.stdin.isatty()):
        raise HivemixError(f"auth={address.auth} needs a password. Set {PASSWORD_VARIABLE}.")
    return getpass.getpass(f"Password for {address}: ")


def connect(address: Address, password: str | None) -> Any:
    user = address.user or getpass.getuser()
    try:
        build = _over_http if address.transport == "http" else _binary
        transport, timed = build(address, user, password or "none")
        timed.setTimeout(_HANDSHAKE_MILLISECONDS)
        connection = hive.Connection(username=user, thrift_transport=transport)
    except NETWORK_ERRORS as error:
        raise HivemixError(
            f"cannot connect to {address}: {error}. Check that the server runs, and that auth, "
            "transport and tls in the URL are the server's."
        ) from None
    timed.setTimeout(None)
    return connection


def _binary(address: Address, user: str, password: str) -> tuple[Any, Any]:
    if context := _tls(address):
        socket = TSSLSocket(address.host, address.port, ssl_context=context)
    else:
        socket = TSocket(address.host, address.port)
    if address.auth == "nosasl":
        return TBufferedTransport(socket), socket
    mechanism = "GSSAPI" if address.auth == "kerberos" else "PLAIN"

    def sasl() -> Any:
        return hive.get_installed_sasl(address.host, mechanism, address.service, user, password)

    return TSaslClientTransport(sasl, mechanism, socket), socket


def _over_http(address: Address, user: str, password: str) -> tuple[Any, Any]:
    context = _tls(address)
    url = f"http{'s' if context else ''}://{address}/{address.path.strip('/')}"
    client = THttpClient(url, ssl_context=context)
    credentials = base64.b64encode(f"{user}:{password}".encode()).decode()
    client.setCustomHeaders({"Authorization": f"Basic {credentials}"})
    return client, client


def _tls(address: Address) -> ssl.SSLContext | None:
    if address.tls == "false":
        return None
    context = ssl.create_default_context(cafile=address.ca)
    if address.tls == "unverified":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
