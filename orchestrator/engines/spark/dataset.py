"""A table or a DataFrame as input. Its rows stay on the executors."""

from typing import TYPE_CHECKING

from pyspark.sql import DataFrame

from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_urls
from hivemix_core.formats.source import Needs, Source
from orchestrator.engines.remote.dataset import StoredDataset
from orchestrator.engines.sql_engine import check_table_source
from orchestrator.sql.names import Name
from orchestrator.sql.quoting import quote

if TYPE_CHECKING:
    from orchestrator.engines.spark.engine import SparkEngine


def frame_of(engine: "SparkEngine", source: Source) -> tuple[DataFrame, str] | None:
    """The rows that pass the filter, and what to call them; None if the client must read them."""
    data = source.data
    if isinstance(data, DataFrame):
        frame, name = data, "the DataFrame"
    elif isinstance(data, Name):
        if engine.find_table(data) is None:
            raise HivemixError(f"there is no table or data file named {data}.")
        frame, name = engine.spark.table(quote(data, engine.dialect)), f"the table {data}"
    elif is_urls(data):
        paths = [data] if isinstance(data, str) else data
        frame, name = engine.spark.read.parquet(*paths), paths[0]
    else:
        return None
    check_table_source(source, name)
    return frame if source.where is None else frame.where(source.where), name


def read_frame(engine: "SparkEngine", frame: DataFrame, name: str, needs: Needs) -> StoredDataset:
    chosen = needs.choose(frame.columns, name)
    return StoredDataset(engine, name, *engine.keep_frame(frame, chosen, "stored"))
