"""Where a server is and how to sign in: `hive://user@host:port/database?option=value`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from hivemix_core.errors import HivemixError

PASSWORD_VARIABLE = "HIVEMIX_PASSWORD"
WITH_PASSWORD = ("ldap", "custom", "basic")
_CHOICES = {
    "auth": ("none", "nosasl", *WITH_PASSWORD, "kerberos"),
    "transport": ("binary", "http"),
    "tls": ("true", "false", "unverified"),
}
_OPTIONS = (*_CHOICES, "ca", "path", "service", "queue", "timeout")
_PORTS = {"binary": 10000, "http": 10001}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    database: str
    user: str | None
    timeout: int  # seconds to wait for the server's first answer
    auth: str
    transport: str
    tls: str
    ca: str | None = None  # a file of certificates to trust
    path: str = "cliservice"
    service: str = "hive"  # the first part of the server's Kerberos principal
    queue: str | None = None

    @classmethod
    def of(cls, url: str) -> Self:
        """No message repeats any part of the URL, which may hold a password by mistake."""
        _refuse_password(url)
        parts = _split(url)
        options = _options(parts.query)
        database = unquote(parts.path.strip("/")) or "default"
        if not re.fullmatch(r"\w+", database):
            raise HivemixError("a database's name has only letters, digits and underscores.")
        timeout = options.pop("timeout", "10")
        if not re.fullmatch(r"[1-9][0-9]{0,3}", timeout):
            raise HivemixError("in a hive URL, timeout is a number of seconds from 1 to 9999.")
        port = parts.port or _PORTS[options["transport"]]
        user = unquote(parts.username or "") or None
        return cls(parts.hostname or "", port, database, user, int(timeout), **options)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _refuse_password(url: str) -> None:
    # Before parsing: a `/`, `?` or `#` in a password would make a host and a path of its pieces.
    before_host = unquote(url.partition(":")[2].rpartition("@")[0])
    if ":" in before_host or re.search(r"(?i)[?&;#](pass(word|wd)?|pwd)=", unquote(url)):
        raise HivemixError(
            f"a password does not belong in the URL, which others can see. Set "
            f"{PASSWORD_VARIABLE}, or type it when asked. In an option, write @ as %40."
        )


def _split(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        is_plain = unquote(url).isprintable() and not re.search("[;#]", url)
        if is_plain and re.fullmatch(rb"[\w.:%-]+", host) and parts.port != 0:
            return parts
    raise HivemixError("write the engine as hive://HOST:PORT/DATABASE?OPTION=VALUE&OPTION=VALUE.")


def _options(query: str) -> dict[str, str]:
    pairs = parse_qsl(query.replace("+", "%2B"), keep_blank_values=True)
    given = {name.lower(): value for name, value in pairs}
    if given.keys() - _OPTIONS:
        raise HivemixError(f"a hive URL has only the options {', '.join(_OPTIONS)}.")
    if len(given) < len(pairs) or not all(given.values()):
        raise HivemixError("in a hive URL, an option comes once, and has a value.")
    given |= {name: given[name].lower() for name in given.keys() & _CHOICES}
    # A password goes in the clear only if the user says so.
    tls = "true" if given.get("auth") in WITH_PASSWORD or "ca" in given else "false"
    options = {"auth": "none", "transport": "binary", "tls": tls} | given
    for name, choices in _CHOICES.items():
        if options[name] not in choices:
            raise HivemixError(f"in a hive URL, {name} is one of {', '.join(choices)}.")
    if "ca" in options and options["tls"] != "true":
        raise HivemixError(f"in a hive URL, ca has no effect with tls={options['tls']}. Drop one.")
    return options
