"""The kinds of thing that can stand in a statement, besides strings and numbers."""

import re
from dataclasses import dataclass
from typing import Self

from hivemix_core.errors import HivemixError

_PART = r'(?:\w+|`(?:[^`]|``)+`|"(?:[^"]|"")+")'


@dataclass(frozen=True)
class Name:
    """A column's, or a table's with its database and catalog in front."""

    parts: tuple[str, ...]

    @classmethod
    def of_table(cls, text: str) -> Self:
        if not is_table_name(text):
            raise HivemixError(
                f"{text!r} is not a table's name, like clicks or ads.clicks. Put backticks around "
                "a part that holds more than letters, digits and underscores."
            )
        parts = re.findall(_PART, text)
        return cls(tuple(p[1:-1].replace(p[0] * 2, p[0]) if p[0] in '`"' else p for p in parts))

    def beside(self, name: str) -> Self:
        return type(self)((*self.parts[:-1], name))

    def __str__(self) -> str:
        return ".".join(self.parts)


@dataclass(frozen=True)
class Words:
    """Part of a command, inside the quotes after USING."""

    words: tuple[str, ...]


@dataclass(frozen=True)
class Sql:
    """SQL of our own, in which every name and value has been quoted already."""

    text: str


def column(name: str) -> Name:
    return Name((name,))


def is_table_name(text: str) -> bool:
    return bool(re.fullmatch(rf"{_PART}(\.{_PART}){{0,2}}", text))
