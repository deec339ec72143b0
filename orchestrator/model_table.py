"""A model as a table: `(feature, weight)`, with the model file's header in its properties."""

import functools
import itertools
import zlib
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.model_file import SCHEMA, header_of, read_header
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.sql.names import Name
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

    def __len__(self) -> int:
        return self.count

    @functools.cached_property
    def bias(self) -> float:
        ((bias,),) = do(self.engine, "bias", model=self.table)
        return bias

    def relation(self, engine: SqlEngine) -> str:
        (query,) = chore("all_weights", engine.dialect, model=self.table)
        return engine.read_weights("read model", query)

    def fetch(self) -> pa.Table:
        relation = self.relation(self.engine)
        try:
            return fetch(self.engine, relation, self.count)
        finally:
            self.engine.drop(relation)

    def strongest(self, count: int) -> pa.Table:
        rows = do(self.engine, "strongest", model=self.table, count=count)
        return pa.table([[row[i] for row in rows] for i in range(2)], schema=SCHEMA)


def write_model_table(
    destination: Destination, relation: str, count: int, settings: dict[str, Any]
) -> ModelTable:
    # In hex, since Spark blanks a property that holds a word such as "url" or "token".
    header = zlib.compress(header_of(count, settings).encode()).hex()
    pieces = (header[start : start + _PIECE] for start in range(0, len(header), _PIECE))
    destination.write(relation, count, {_KEY.format(i): piece for i, piece in enumerate(pieces)})
    return ModelTable(destination.engine, destination.table, count)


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
    ((rows, sound, bias),) = do(engine, "weight_counts", model=table)
    if not rows == sound == count or bias is None:
        raise HivemixError(f"{damaged}: its {rows:,} rows hold {sound:,} of its {count:,} weights.")
    return ModelTable(engine, table, count), settings
