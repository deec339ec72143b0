"""An engine that also has tables and runs HiveQL."""

import itertools
import secrets
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from orchestrator.engines.base import Engine
from orchestrator.sql.names import Name

Row = Sequence[Any]


class SqlEngine(Engine):
    """A relation of *table records* has an Arrow `table` in each, all with the same columns."""

    dialect: str
    python: str  # the command that starts Python on a worker

    @abstractmethod
    def submit(self, step: str, script: Sequence[str]) -> list[Row]:
        """Run statements in turn, and return the last one's few rows. Any SET ends with them."""

    @abstractmethod
    def read(self, step: str, query: str, kind: str) -> str:
        """A query's result as a relation of table records, which stays on the engine."""

    @abstractmethod
    def view(self, relation: str) -> AbstractContextManager[Name]:
        """A relation of table records, under a name that a query can read."""

    @abstractmethod
    def find_table(self, table: Name) -> tuple[Name, bool] | None:
        """Its full name, and whether it is a view."""

    @abstractmethod
    def has_database(self, database: Name) -> bool: ...

    @abstractmethod
    def routes(self, shards: int) -> list[int]:
        """For each shard, a value that DISTRIBUTE BY sends to a task of its own."""

    def work_name(self, purpose: str) -> str:
        """A name that no table has had: it holds this run's id and a serial number."""
        run, serials = self._naming
        return f"hivemix_{run}_{next(serials)}_{purpose}"

    @cached_property
    def _naming(self) -> tuple[str, "itertools.count[int]"]:
        return secrets.token_hex(5), itertools.count(1)
