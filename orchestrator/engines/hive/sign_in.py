"""Telling a server who we are."""

import base64
import getpass
import importlib
import os
import sys
from contextlib import suppress
from typing import Any

from pyhive.sasl_compat import PureSASLClient, error_catcher
from thrift.transport.TTransport import TTransportBase
from thrift_sasl import TSaslClientTransport

from hivemix_core.errors import HivemixError
from orchestrator.engines.hive.address import PASSWORD_VARIABLE, WITH_PASSWORD, Address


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


def sasl(link: TTransportBase, address: Address, user: str, password: str) -> Any:
    if address.auth == "kerberos":
        _kerberos_token(address)  # for its messages, which the SASL client lacks
        mechanism, identity = "GSSAPI", {"service": address.service}
    else:
        mechanism, identity = "PLAIN", {"username": user, "password": password}
    return TSaslClientTransport(lambda: _SaslClient(address.host, **identity), mechanism, link)


def authorization(address: Address, user: str, password: str) -> str:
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


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise HivemixError("this account has no name. Give one: hive://USER@HOST.") from None


def refused_sign_in(address: Address) -> str:
    what = "the user and the password" if address.auth in WITH_PASSWORD else "the user"
    return (
        f"the server refused the sign-in. Check {what}, and that auth={address.auth} is the "
        "server's hive.server2.authentication."
    )
