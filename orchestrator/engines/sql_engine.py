"""An engine that also has tables and runs HiveQL."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.formats.source import Source
from hivemix_core.model_file import SCHEMA
from hivemix_core.runs import run_of
from orchestrator.engines.base import Engine, WorkPlace
from orchestrator.sql.names import Name

Row = Sequence[Any]
_SPARK_ALIASES = {"mapreduce.job.reduces": "spark.sql.shuffle.partitions"}


class SqlEngine(Engine):
    """A relation of *table records* has an Arrow `table` in each, all with the same columns."""

    dialect: str
    python: Sequence[str]  # the command that starts Python on a worker

    @abstractmethod
    def submit(self, step: str, script: Sequence[str]) -> list[Row]:
        """Run statements in turn, and return the last one's few rows. Any SET ends with them."""

    @abstractmethod
    def read_weights(self, step: str, query: str, schema: pa.Schema = SCHEMA) -> str:
        """The query's columns that `schema` names, as a relation of kind `model` on the engine."""

    @abstractmethod
    def create_table(self, table: Name, relation: str, properties: dict[str, str]) -> None:
        """From a relation of table records."""

    @abstractmethod
    def find_table(self, table: Name) -> tuple[Name, bool] | None:
        """Its full name, and whether it is a view."""

    @abstractmethod
    def has_database(self, database: Name) -> bool: ...

    @abstractmethod
    def remove_folder(self, table: Name) -> None:
        """Of a table that the catalog does not have. A CREATE that failed may have left one."""

    def shares_tables_with(self, other: "SqlEngine") -> bool:
        return other.name == self.name

    def routes(self, shards: int) -> list[int]:
        """For each shard, a value that DISTRIBUTE BY sends to a task of its own."""
        from orchestrator.tables import do

        found = dict(map(tuple, do(self, "routes", shards=shards, candidates=40 * shards)))
        return [found[shard] for shard in range(shards)]

    def work_places(
        self, databases: Collection[Sequence[str]], urls: Sequence[str]
    ) -> list[WorkPlace]:
        from orchestrator.tables import do

        listed = (table for parts in {(), *map(tuple, databases)} for table in self._tables(parts))
        found = (self.find_table(table) for table in listed if run_of(table.parts[-1]))
        return [
            WorkPlace(f"the table {table}", table.parts[-1], partial(do, self, "drop", table=table))
            for table, _ in filter(None, found)
        ]

    def _tables(self, database: tuple[str, ...]) -> list[Name]:
        """With no `database`, those of the session's own."""
        from orchestrator.tables import do

        if database and not self.has_database(Name(database)):
            return []
        rows = do(self, "tables_in", database=Name(database)) if database else do(self, "tables")
        column = 1 if self.dialect == "spark" else 0  # Spark lists each one's database first
        return [Name((*database, row[column])) for row in rows]


def split_settings(script: Sequence[str], dialect: str) -> tuple[dict[str, str], list[str]]:
    """What a script SETs, under the dialect's own names; and its other statements."""
    aliases = _SPARK_ALIASES if dialect == "spark" else {}
    pairs = (line.removeprefix("SET ").split("=", 1) for line in script if line[:4] == "SET ")
    settings = {aliases.get(key, key): value for key, value in pairs}
    return settings, [line for line in script if line[:4] != "SET "]


def check_table_source(source: Source, name: str) -> None:
    if source.extra_columns:
        raise HivemixError(f"for {name}, give labels and weights as names of its columns.")
    if source.separator or source.decimal or source.format not in (None, "parquet"):
        raise HivemixError(f"--format, --separator and --decimal are for local files, not {name}.")
