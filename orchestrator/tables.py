"""Creating tables: work tables, and the user's, which appear whole or not at all."""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from hivemix_core import __version__
from hivemix_core.errors import HivemixError
from orchestrator import interrupts
from orchestrator.checks import check_count
from orchestrator.engines.sql_engine import Row, SqlEngine
from orchestrator.sql.names import Name
from orchestrator.sql.quoting import Value
from orchestrator.sql.scripts import chore


@dataclass(frozen=True)
class Destination:
    engine: SqlEngine
    table: Name
    overwrite: bool

    def check(self, inputs: Sequence[Name] = ()) -> None:
        """Refuse, before any work, a table that cannot be written or that the job reads."""
        engine, table = self.engine, self.table
        if not re.fullmatch(r"\w+", table.parts[-1], re.ASCII):
            raise HivemixError(f"cannot create {table}: use letters, digits and underscores.")
        if len(table.parts) > 1 and not engine.has_database(database := Name(table.parts[:-1])):
            raise HivemixError(
                f"cannot create the table {table}: there is no database {database}. If you mean a "
                f"file, write ./{table}."
            )
        if (found := engine.find_table(table)) is None:
            return
        if found in map(engine.find_table, inputs):
            raise HivemixError(f"{table} is an input of this job; writing there would destroy it.")
        if found[1]:
            raise HivemixError(f"cannot replace {table}: it is a view.")
        if not self.overwrite:
            raise HivemixError(f"the table {table} exists. Add --overwrite to replace it.")

    def write(self, relation: str, rows: int, properties: dict[str, str] | None = None) -> None:
        """The old table is dropped only once the new one has been counted and has its name."""
        fresh = self.table.beside(self.engine.work_name("new"))
        try:
            store(self.engine, relation, fresh, rows, properties)
            with interrupts.held():
                self._replace_with(fresh)
        except BaseException:
            drop(self.engine, fresh)
            raise

    def _replace_with(self, fresh: Name) -> None:
        engine, table = self.engine, self.table
        aside = table.beside(engine.work_name("old"))
        self.check()
        replacing = engine.find_table(table) is not None
        try:
            if replacing:
                do(engine, "rename", table=table, name=aside)
            do(engine, "rename", table=fresh, name=table)
        except BaseException:
            if replacing and engine.find_table(table) is None:
                do(engine, "rename", table=aside, name=table)
            raise
        if replacing:
            drop(engine, aside)


def do(engine: SqlEngine, name: str, /, **values: Value) -> list[Row]:
    return engine.submit(name.replace("_", " "), chore(name, engine.dialect, **values))


def columns_of(engine: SqlEngine, table: Name) -> list[Row]:
    """Each one's name and type. After them, DESCRIBE lists the partitions' columns again."""
    described = do(engine, "describe", table=table)
    return list(itertools.takewhile(lambda row: row[1] and row[1] != "data_type", described))


def store(
    engine: SqlEngine,
    relation: str,
    table: Name,
    rows: int,
    properties: dict[str, str] | None = None,
) -> None:
    engine.create_table(table, relation, {"hivemix.written_by": __version__} | (properties or {}))
    ((found,),) = do(engine, "count", table=table)
    check_count("store", "rows", found, rows)


def drop(engine: SqlEngine, table: Name) -> None:
    """For our own tables. A failure here must not hide the job's result, or its error."""
    with interrupts.held(), suppress(HivemixError):
        if engine.find_table(table) is not None:
            do(engine, "drop", table=table)
        else:
            engine.remove_folder(table)
