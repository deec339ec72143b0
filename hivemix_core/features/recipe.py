"""The recipe from columns to features: plain data, fixed at training time, stored in the model."""

import functools
import itertools
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

Reading = Literal["text", "flag", "code", "whole", "decimal", "date", "array", "words"]
Weighting = Literal["tfidf", "binary", "sequence"]  # the last is what `cnn` and `gru` read


@dataclass(frozen=True)
class Column:
    """How one column becomes features. docs/data.md lists the names that each reading gives."""

    name: str
    reading: Reading
    edges: dict[str, list[float]] = field(default_factory=dict)  # of the buckets, by resolution
    scaling: dict[str, float] = field(default_factory=dict)  # low, high, mean, deviation
    day_first: bool | None = None
    bias: str | None = None  # the item of an array that stands for the intercept
    weighting: Weighting | None = None  # of words

    @property
    def word_prefix(self) -> str:
        return f"{self.name}@word#"

    @functools.cached_property
    def bucket_names(self) -> dict[str, list[str]]:
        """By resolution."""
        names = {}
        for resolution, edges in self.edges.items():
            bounds = ["-inf", *[repr(edge).removesuffix(".0") for edge in edges], "inf"]
            pairs = itertools.pairwise(bounds)
            names[resolution] = [f"{self.name}@{resolution}#[{a},{b})" for a, b in pairs]
        return names


@dataclass(frozen=True)
class Recipe:
    """With no columns, the rows name their own features: LIBSVM, VW text and matrices."""

    columns: list[Column] = field(default_factory=list)
    crosses: list[list[str]] = field(default_factory=list)  # of columns, or of VW namespaces
    ignored_namespaces: list[str] = field(default_factory=list)
    hashing: int | None = None  # the names in arrays become numbers up to this, as in Hivemall

    @property
    def texts(self) -> list[Column]:
        return [column for column in self.columns if column.reading == "words"]

    def to_plain(self) -> dict[str, Any]:
        # `asdict` would copy each edge of each column, one at a time.
        plain = vars(self) | {
            "columns": [
                {each.name: getattr(column, each.name) for each in fields(column)}
                for column in self.columns
            ]
        }
        for column in plain["columns"]:
            for later in ("bias", "weighting"):  # so that earlier releases can open the model
                if column[later] is None:
                    del column[later]
        return plain

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        columns = [Column(**column) for column in plain["columns"]]
        return cls(columns, plain["crosses"], plain["ignored_namespaces"], plain.get("hashing"))


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns. The survey decides the rest."""

    ignore: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    numeric: list[str] = field(default_factory=list)
    crosses: list[list[str]] = field(default_factory=list)
    day_first: bool | None = None
    text: list[str] = field(default_factory=list)
    weighting: Weighting = "tfidf"

    def columns(self) -> list[str]:
        crossed = [name for cross in self.crosses for name in cross]
        return [*self.ignore, *self.categorical, *self.numeric, *self.text, *crossed]
