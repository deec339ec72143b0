"""A model as a table: the model file's relation, with its header in the table's properties."""

import functools
import itertools
import zlib
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.model_file import (
    ENSEMBLE_SCHEMA,
    LABELS_SCHEMA,
    SCHEMA,
    header_of,
    models_in,
    read_header,
    schema_of,
)
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.sql.names import Name, column
from orchestrator.sql.scripts import chore
from orchestrator.tables import Destination, do
from orchestrator.weights import fetch

_KEY = "hivemix.header.{}"
_PIECE = 3900  # characters; some metastores cut a property at 4,000


@dataclass(frozen=True)
class ModelTable:
    """Weights that stay on the engine."""

    engine: SqlEngine
    table: Name
    count: int
    schema: pa.Schema
    models: int

    def __len__(self) -> int:
        return self.count

    @functools.cached_property
    def bias(self) -> float:
        return sum(bias for (bias,) in do(self.engine, "bias", model=self.table)) / self.models

    @functools.cached_property
    def biases(self) -> dict[str, float]:
        """By label."""
        return dict(map(tuple, do(self.engine, "bias_of_labels", model=self.table)))

    def relation(self, engine: SqlEngine) -> str:
        columns = [column(name) for name in self.schema.names]
        (query,) = chore("all_weights", engine.dialect, columns=columns, model=self.table)
        return engine.read_weights("read model", query, self.schema)

    def fetch(self) -> pa.Table:
        relation = self.relation(self.engine)
        try:
            return fetch(self.engine, relation, self.count, self.schema)
        finally:
            self.engine.drop(relation)

    def strongest(self, count: int) -> pa.Table:
        piece = self._piece("strongest")
        rows = do(self.engine, piece, model=self.table, count=count, models=self.models)
        schema = LABELS_SCHEMA if self.schema == LABELS_SCHEMA else SCHEMA
        return pa.table([[row[i] for row in rows] for i in range(len(schema))], schema=schema)

    def present(self, features: list[str]) -> set[str]:
        return {row[0] for row in do(self.engine, "present", model=self.table, features=features)}

    def check(self, damaged: str) -> None:
        piece = self._piece("weight_counts")
        ((rows, sound, biases),) = do(self.engine, piece, model=self.table, models=self.models)
        if not rows == sound == self.count or biases != self.models:
            raise HivemixError(
                f"{damaged}: its {rows:,} rows hold {sound:,} of its {self.count:,} weights."
            )

    def _piece(self, name: str) -> str:
        if self.schema == LABELS_SCHEMA:
            return f"{name}_of_labels"
        return f"{name}_of_ensemble" if self.schema == ENSEMBLE_SCHEMA else name


def write_model_table(
    destination: Destination, relation: str, count: int, settings: dict[str, Any]
) -> ModelTable:
    # In hex, since Spark blanks a property that holds a word such as "url" or "token".
    header = zlib.compress(header_of(count, settings).encode()).hex()
    pieces = (header[start : start + _PIECE] for start in range(0, len(header), _PIECE))
    destination.write(relation, count, {_KEY.format(i): piece for i, piece in enumerate(pieces)})
    return _table_of(destination.engine, destination.table, count, settings)


def open_model_table(engine: SqlEngine, table: Name) -> tuple[ModelTable, dict[str, Any]]:
    if engine.find_table(table) is None:
        raise HivemixError(f"there is no model table or file named {table}.")
    properties = {row[0]: row[1] for row in do(engine, "properties", table=table)}
    keys = itertools.takewhile(properties.__contains__, map(_KEY.format, itertools.count()))
    if not (header := "".join(properties[key] for key in keys)):
        raise HivemixError(
            f"the table {table} is not a hivemix model: it has no settings. A copy made by a query "
            "loses them, and `hivemix copy` keeps them."
        )
    damaged = f"the model table {table} is incomplete or damaged"
    try:
        count, settings = read_header(zlib.decompress(bytes.fromhex(header)), str(table))
    except HivemixError:
        raise
    except (zlib.error, ValueError, LookupError, TypeError) as error:
        raise HivemixError(f"{damaged} ({error})") from error
    (weights := _table_of(engine, table, count, settings)).check(damaged)
    return weights, settings


def _table_of(engine: SqlEngine, table: Name, count: int, settings: dict[str, Any]) -> ModelTable:
    return ModelTable(engine, table, count, schema_of(settings), models_in(settings))
