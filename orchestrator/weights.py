"""A model's weights, which are in the client or in a table, on their way to or from an engine."""

from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.model_file import schema_of
from hivemix_core.records import Record
from hivemix_core.tensor_file import Members, Nets
from orchestrator.checks import check_count
from orchestrator.engines.base import Engine
from orchestrator.engines.sql_engine import SqlEngine

if TYPE_CHECKING:
    from orchestrator.model_table import ModelTable
    from orchestrator.tables import Destination

Weights: TypeAlias = "pa.Table | ModelTable"
AnyWeights: TypeAlias = "Weights | Nets | Members"
_PART_ROWS = 1 << 19


def relation_of(weights: Weights, engine: Engine) -> str:
    """Records of kind `model`, each with a `table` of features and weights, and any modelids."""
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
        return fetch(engine, relation, count, schema_of(settings))
    from orchestrator.model_table import write_model_table

    return write_model_table(into, relation, count, settings)


def fetch(engine: Engine, relation: str, count: int, schema: pa.Schema) -> pa.Table:
    tables = (record.payload["table"] for record in engine.collect(relation))
    parts = [engine.for_the_client(table.select(schema.names).cast(schema)) for table in tables]
    check_count("fetch", "weights", sum(map(len, parts)), count)
    return pa.concat_tables(parts)


def present(weights: AnyWeights, features: list[str]) -> set[str]:
    """Those of the features that have a weight."""
    if isinstance(weights, Members):
        return set().union(*(present(each, features) for each in weights.weights))
    if isinstance(weights, Nets):
        weights = weights.features
    if not isinstance(weights, pa.Table):
        return weights.present(features)
    names = weights["feature"]
    return set(names.filter(pc.is_in(names, pa.array(features, names.type))).to_pylist())
