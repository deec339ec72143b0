"""Where a server is and how to sign in: `hive://user@host:port/database?option=value`."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from hivemix_core.errors import HivemixError

PASSWORD_VARIABLE = "HIVEMIX_PASSWORD"
WITH_PASSWORD = ("ldap", "custom", "basic")
_CHOICES = {
    "auth": ("none", "nosasl", *WITH_PASSWORD, "kerberos"),
    "transport": ("binary", "http"),
    "tls": ("true", "false", "unverified"),
}
_OPTIONS = (*_CHOICES, "ca", "path", "service", "queue")


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    database: str
    user: str | None
    auth: str
    transport: str
    tls: str
    ca: str | None = None  # a file of certificates to trust
    path: str = "cliservice"
    service: str = "hive"  # the first part of the server's Kerberos principal
    queue: str | None = None

    @classmethod
    def of(cls, url: str) -> Self:
        """No message repeats the URL, which may hold a password by mistake."""
        if re.search(r"(?i)^hive://[^/?@]*:[^@]*@|[?&;]password=", url):
            raise HivemixError(
                f"a password does not belong in the URL, which others can see. Set "
                f"{PASSWORD_VARIABLE}, or type it when asked."
            )
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host or ";" in url:
            raise HivemixError("write the engine as hive://HOST:PORT/DATABASE?OPTION=VALUE.")
        options = {name.lower(): value for name, value in parse_qsl(parts.query, True)}
        if unknown := options.keys() - _OPTIONS:
            raise HivemixError(
                f"a hive URL has no option {unknown.pop()!r}. It has {', '.join(_OPTIONS)}."
            )
        options |= {name: options[name].lower() for name in options.keys() & _CHOICES}
        auth, transport = options.get("auth", "none"), options.get("transport", "binary")
        # A password goes in the clear only if the user says so.
        tls = "true" if auth in WITH_PASSWORD or "ca" in options else "false"
        options = {"auth": auth, "transport": transport, "tls": tls} | options
        for name, choices in _CHOICES.items():
            if options[name] not in choices:
                raise HivemixError(f"in a hive URL, {name} is one of {', '.join(choices)}.")
        database = unquote(parts.path.strip("/")) or "default"
        if not re.fullmatch(r"\w+", database):
            raise HivemixError("a database's name has only letters, digits and underscores.")
        user = parts.username and unquote(parts.username)
        return cls(
            host, port or (10001 if transport == "http" else 10000), database, user, **options
        )

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
