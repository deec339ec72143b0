"""A scoring query while it is being put together from the pieces in `scoring.hql`."""

from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.sql.names import Name, Sql
from orchestrator.sql.quoting import Value
from orchestrator.sql.scripts import fill, sections


class Term(NamedTuple):
    """One feature of each row or, with `items`, one for each item of its arrays."""

    feature: Sql  # NULL where the row has none
    amount: Sql | None = None  # None for 1
    items: tuple[Sql, ...] = ()
    conditions: tuple[Sql, ...] = ()
    prefix: str | None = None  # of every name that it can have; None if they are `Draft.known`


class Draft:
    """Values are computed in *layers*. Each is a SELECT that can use those before it."""

    def __init__(self, dialect: str, is_joined: bool = False) -> None:
        """A query that `is_joined` carries the table's own columns through the layers."""
        self.dialect, self.is_joined = dialect, is_joined
        self.listed: list[str] = []  # the features that `known` has numbered
        self.key_parts: list[Sql] = []  # of the table's row, as text
        self.refusals: list[Sql] = []  # any of which leaves the row with no prediction
        self._layers: list[list[Sql]] = []
        self._depths: dict[str, int] = {}
        self._serial = 0

    def __call__(self, piece: str, /, **values: Value) -> Sql:
        pieces = sections("scoring.hql")
        text = pieces.get(f"{piece}.{self.dialect}") or pieces[piece]
        return Sql(fill(text, self.dialect, values))

    def has(self, piece: str) -> bool:
        return bool({piece, f"{piece}.{self.dialect}"} & sections("scoring.hql").keys())

    def fresh(self, stem: str) -> Sql:
        self._serial += 1
        return Sql(f"{'hivemix_' * self.is_joined}{stem}_{self._serial}")

    def known(self, feature: str) -> str | int:
        """A feature's name; or in a joined query, its weight's place in a list, from 1."""
        if not self.is_joined:
            return feature
        self.listed.append(feature)
        return len(self.listed)

    def names(self) -> list[Sql]:
        """All that `let` has given."""
        return list(map(Sql, self._depths))

    def let(self, stem: str, value: Sql, *after: Sql) -> Sql:
        """Give a name to a value that is computed from the names `after`, or from the table."""
        name = self.fresh(stem)
        depth = max((self._depths[earlier.text] + 1 for earlier in after), default=0)
        self._layers += [[] for _ in range(depth + 1 - len(self._layers))]
        self._layers[depth].append(Sql(f"{value.text} AS {name.text}"))
        self._depths[name.text] = depth
        return name

    def layers(self, table: Name | Sql, carried: Sql) -> tuple[Sql, Sql]:
        """The layers as common table expressions, and the name of the last."""
        source, done = table, []
        for number, columns in enumerate(self._layers, start=1):
            name, listed = Sql(f"hivemix_cells_{number}"), joined([carried, *columns], ",\n", 4)
            done.append(self("layer", name=name, columns=listed, source=source))
            source, carried = name, Sql("s.*")
        return joined(done, ",\n"), name


def joined(pieces: Iterable[Sql], by: str, indent: int = 0) -> Sql:
    text = by.join(piece.text for piece in pieces)
    return Sql("\n".join(" " * indent + line for line in text.split("\n")))
