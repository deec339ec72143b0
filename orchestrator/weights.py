"""A model's weights, which are in the client or in a table, on their way to or from an engine."""

from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from hivemix_core.model_file import SCHEMA
from hivemix_core.records import Record
from orchestrator.checks import check_count
from orchestrator.engines.base import Engine
from orchestrator.engines.sql_engine import SqlEngine

if TYPE_CHECKING:
    from orchestrator.model_table import ModelTable
    from orchestrator.tables import Destination

Weights: TypeAlias = "pa.Table | ModelTable"
_PART_ROWS = 1 << 19


def relation_of(weights: Weights, engine: Engine) -> str:
    """Records of kind `model`, each with a `table` of features and weights."""
    if not isinstance(weights, pa.Table):
        if isinstance(engine, SqlEngine) and weights.engine.shares_tables_with(engine):
            return weights.relation(engine)
        weights = weights.fetch()
    parts = enumerate(weights.to_batches(_PART_ROWS))
    return engine.put(Record(i, "model", 0, {"table": pa.table(part)}) for i, part in parts)


def deliver(
    engine: Engine,
    relation: str,
    count: int,
    settings: dict[str, Any],
    into: "Destination | None",
) -> Weights:
    if into is None:
        return fetch(engine, relation, count)
    from orchestrator.model_table import write_model_table

    return write_model_table(into, relation, count, settings)


def fetch(engine: Engine, relation: str, count: int) -> pa.Table:
    parts = [record.payload["table"].cast(SCHEMA) for record in engine.collect(relation)]
    check_count("fetch", "weights", sum(map(len, parts)), count)
    return pa.concat_tables(parts)
