"""From a plain `(feature, weight)` relation, such as Hivemall trains, to a model."""

import math
import re
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import HivemixError
from hivemix_core.features.hivemall import ADDED_BIAS
from hivemix_core.features.recipe import Column, Recipe
from hivemix_core.features.targets import Target
from hivemix_core.features.terms import BIAS, TEXT
from hivemix_core.formats.weight_dumps import read_dump, weight_columns
from hivemix_core.model_file import SCHEMA
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.sql.names import Name, Sql, column
from orchestrator.sql.quoting import Value
from orchestrator.sql.scripts import Script, sections, statements_in
from orchestrator.tables import Destination, columns_of
from orchestrator.weights import Weights, deliver


@dataclass(frozen=True)
class Conventions:
    """What a plain relation does not say about itself."""

    features: str  # the column of arrays that it scores
    bias: str | None
    hashing: int | None

    @property
    def intercepts(self) -> list[str]:
        """The queries in `hive_udfs` make plain relations too, and those use our name."""
        return [BIAS] if self.bias is None else [BIAS, self.bias]


class Census(NamedTuple):
    rows: int
    sound: int  # rows with a feature and a finite weight
    distinct: int
    kept: int  # weights that are neither 0 nor the intercept
    intercepts: int
    intercept: float | None
    largest: float | None  # of the other names as numbers; huge if one could not be a hash


def import_dump(source: Any, conventions: Conventions) -> tuple[Weights, dict[str, Any]]:
    rows = read_dump(source)
    is_intercept = pc.is_in(rows["feature"], pa.array(conventions.intercepts, TEXT))
    intercepts, others = rows.filter(is_intercept)["weight"], rows.filter(pc.invert(is_intercept))
    kept = others.filter(pc.not_equal(others["weight"], 0))
    census = Census(
        rows=len(rows),
        sound=len(rows),
        distinct=pc.count_distinct(rows["feature"]).as_py(),
        kept=len(kept),
        intercepts=len(intercepts),
        intercept=pc.max(intercepts).as_py(),
        largest=_largest(others["feature"]) if conventions.hashing else None,
    )
    settings = _settings(census, conventions, "the dump")
    bias = pa.table([[BIAS], [census.intercept or 0.0]], schema=SCHEMA)
    return pa.concat_tables([bias, kept]), settings


def import_table(
    engine: SqlEngine, table: Name, conventions: Conventions, into: Destination | None
) -> tuple[Weights, dict[str, Any]]:
    values: dict[str, Value] = {"rows": _rows(engine, table), "intercepts": conventions.intercepts}
    census = Census(*engine.submit("check weights", plain_sql("census", engine, **values))[0])
    settings = _settings(census, conventions, f"the table {table}")
    (query,) = plain_sql("imported", engine, bias=census.intercept or 0.0, **values)
    relation = engine.read_weights("read model", query)
    try:
        return deliver(engine, relation, census.kept + 1, settings, into), settings
    finally:
        engine.drop(relation)


def plain_sql(name: str, engine: SqlEngine, /, **values: Value) -> Script:
    return statements_in(sections("hivemall.hql")[name], engine.dialect, values)


def _rows(engine: SqlEngine, table: Name) -> Sql:
    if engine.find_table(table) is None:
        raise HivemixError(f"there is no table or file named {table}.")
    found = columns_of(engine, table)
    places = weight_columns([row[0] for row in found], f"the table {table}")
    (feature, kind), (weight, _) = (found[place][:2] for place in places)
    if not re.fullmatch(r"string|varchar.*|\w*int", kind):
        raise HivemixError(f"the features in {table} must be strings or whole numbers, not {kind}.")
    names = {"feature": column(feature), "weight": column(weight)}
    return Sql(*plain_sql("rows", engine, table=table, **names))


def _largest(names: pa.ChunkedArray) -> float | None:
    if pc.all(pc.match_substring_regex(names, "^[1-9][0-9]*$"), min_count=0).as_py():
        return pc.max(names.cast(pa.float64())).as_py()
    return math.inf


def _settings(census: Census, conventions: Conventions, origin: str) -> dict[str, Any]:
    _check(census, conventions, origin)
    bias = conventions.bias if census.intercepts else None
    recipe = Recipe([Column(conventions.features, "array", bias=bias)], hashing=conventions.hashing)
    return {
        "learner": "logistic",
        "recipe": recipe.to_plain(),
        "target": asdict(Target()),
        "layout": "table",
        "ignore": [],
        "arrays": {conventions.features: "names"},
        "training": {"method": "imported", "positive_rate": None, "features": census.kept},
        "history": [],
    }


def _check(census: Census, conventions: Conventions, origin: str) -> None:
    if not census.rows:
        raise HivemixError(f"{origin} has no weights.")
    if census.sound < census.rows:
        raise HivemixError(
            f"in {origin}, {census.rows - census.sound:,} of {census.rows:,} rows lack a feature "
            "or a finite weight. Did the training diverge?"
        )
    if census.distinct < census.rows:
        raise HivemixError(
            f"{origin} repeats features: it has {census.rows:,} rows for {census.distinct:,}. If "
            "they are each task's weights, merge them first, as in SELECT feature, avg(weight) AS "
            "weight ... GROUP BY feature. If they are each class's, they cannot be imported."
        )
    if census.intercepts > 1:
        raise HivemixError(
            f"{origin} has weights for both {BIAS!r} and {conventions.bias!r}. Add --no-bias to "
            f"keep {conventions.bias!r} as an ordinary feature."
        )
    if not census.intercepts and conventions.bias not in (None, ADDED_BIAS):
        raise HivemixError(f"{origin} has no feature {conventions.bias!r} to take as the bias.")
    if conventions.hashing and (census.largest or 0) > conventions.hashing:
        raise HivemixError(
            f"{origin} was not hashed into {conventions.hashing:,} features: not all of its names "
            "are numbers from 1 to that. Check --hash and --bias."
        )
