"""Running stages through TRANSFORM. Relations are partitions of one work table."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from hive_udfs.tasks import packed
from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_urls
from hivemix_core.formats.source import Needs, Source
from hivemix_core.formats.storage import storage_at
from hivemix_core.model_file import SCHEMA
from hivemix_core.records import Record
from orchestrator import tables
from orchestrator.engines.base import Dataset
from orchestrator.engines.hive import columns
from orchestrator.engines.hive.address import Address
from orchestrator.engines.hive.session import Session
from orchestrator.engines.remote.dataset import StoredDataset
from orchestrator.engines.remote.folders import find_command, put_lines
from orchestrator.engines.remote.lines import Job, LineEngine
from orchestrator.engines.sql_engine import Row, SqlEngine, check_table_source
from orchestrator.progress import Progress
from orchestrator.sql.names import Name, Sql, Words
from orchestrator.sql.quoting import Value
from orchestrator.sql.scripts import Script, chore, fragment, script

_STATEMENT_BYTES = 8 << 20
_LINES_AT_ONCE = 16  # of a megabyte or more each
_NOT_FOUND = ("Table not found", "TABLE_OR_VIEW_NOT_FOUND", "does not exist", "SCHEMA_NOT_FOUND")


class HiveEngine(LineEngine, SqlEngine):
    name = "hive"

    def __init__(
        self, url: str, threads: int | None, memory: int | str | None, conf: dict[str, str]
    ) -> None:
        super().__init__(url, threads, memory, conf)
        address = Address.of(url)
        queues = dict.fromkeys(["tez.queue.name", "mapreduce.job.queuename"], address.queue or "")
        self.session = Session(address, (queues if address.queue else {}) | self.settings.others)
        self._table: Name | None = None
        self.routes = functools.cache(self.routes)  # type: ignore[method-assign]

    @property
    def dialect(self) -> str:  # type: ignore[override]
        return self.session.dialect

    def open(self, source: Source, needs: Needs, progress: Progress) -> Dataset:
        if is_urls(source.data):
            raise HivemixError(
                "the hive engine reads no URL. Make an external table over the files."
            )
        if not isinstance(table := source.data, Name):
            return super().open(source, needs, progress)
        check_table_source(source, name := f"the table {table}")
        if self.find_table(table) is None:
            raise HivemixError(f"there is no table or data file named {table}.")
        found = tables.columns_of(self, table)
        names = [columns.described_name(row[0], self.dialect) for row in found]
        chosen = needs.choose(names, name)
        schema = pa.schema((names[i], columns.arrow_type(found[i][1])) for i in chosen.values())
        rows = self._fragment("rows", table=table, condition=Sql(source.where or "true"))
        stored, reports = self._read("read", rows, schema, list(chosen), "stored")
        # Tasks have no numbers. Their rows order them the same way in every run.
        reports.sort(
            key=lambda report: (report.payload.get("first_rows", 0), report.payload["rows"])
        )
        dataset = StoredDataset(self, name, stored, reports)
        progress.advance(dataset.rows)
        return dataset

    @property
    def site(self) -> str:
        return f"hive://{self.session.address}/{self.session.address.database}"

    def reach(self) -> str:
        self.session.connect()
        return f"{self.session.product} at {self.session.address}"

    def close(self) -> None:
        super().close()
        self.session.close()

    def submit(self, step: str, script: Sequence[str]) -> list[Row]:
        if self.settings.environment and any("TRANSFORM(" in statement for statement in script):
            (add,) = chore("add_archive", self.dialect, url=Sql(self.settings.environment))
            if add not in self.session.resources:
                list(self.session.run("ship", [add]))
                self.session.resources.add(add)
        return list(self.session.run(step, script))

    def read_weights(self, step: str, query: str, schema: pa.Schema = SCHEMA) -> str:
        return self._read(step, Sql(query), schema, schema.names, "model")[0]

    def create_table(self, table: Name, relation: str, properties: dict[str, str]) -> None:
        job = self.job("store", [relation], parameters={})
        schema = self._remote[relation].schema
        assert schema
        cells = [Sql(f"c{place}") for place in range(len(schema))]
        made = [columns.received(*pair, self.dialect) for pair in zip(schema, cells, strict=True)]
        values: dict[str, Value] = {"cells": cells, "columns": made, **self._variables(job)}
        values["format"] = columns.file_format(schema.names, self.dialect)
        self._run(
            "store", chore("write_rows", self.dialect, table=table, properties=properties, **values)
        )

    def find_table(self, table: Name) -> tuple[Name, bool] | None:
        if (described := self._described("describe_fully", table=table)) is None:
            return None
        facts = {row[0].strip(" :"): (row[1] or "").strip() for row in described}
        parts = (self.session.address.database, *table.parts)[-2:]
        kind = facts.get("Table Type") or facts.get("Type") or "VIEW"
        return Name(tuple(map(str.lower, parts))), "VIEW" in kind

    def has_database(self, database: Name) -> bool:
        return self._described("describe_database", database=database) is not None

    def remove_folder(self, table: Name) -> None:
        tables.do(self, "claim_folder", table=table)
        tables.do(self, "drop", table=table)

    def shares_tables_with(self, other: SqlEngine) -> bool:
        return isinstance(other, HiveEngine) and other.session.address == self.session.address

    def routes(self, shards: int) -> list[int]:
        return [0] if shards == 1 else super().routes(shards)

    def _upload(self, relations: dict[str, Iterator[bytes]]) -> None:
        if self.settings.work_dir:
            self._upload_as_files(relations, self.settings.work_dir)
        else:
            self._upload_as_literals(relations)

    def _upload_as_files(self, relations: dict[str, Iterator[bytes]], parent: str) -> None:
        if "://" not in parent:
            raise HivemixError("for the hive engine, hivemix.workDir is a URL like hdfs:///tmp.")
        storage = storage_at(parent, find_command("hadoop") or "hadoop")
        storage.make_folder(folder := f"{parent.rstrip('/')}/{self.work_name('upload')}", True)
        try:
            put_lines(storage, relations, folder)
            for name in relations:
                url = f"{folder}/{name}"
                tables.do(self, "load_relation", url=url, work=self._work, relation=name)
        finally:
            storage.remove([folder])

    def _upload_as_literals(self, relations: dict[str, Iterator[bytes]]) -> None:
        """Thrift takes only statements."""
        done = 0

        def statement_of(row: tuple[str, bytes]) -> int:
            nonlocal done
            done += len(row[1])
            return done // _STATEMENT_BYTES

        lines = ((name, line) for name, some in relations.items() for line in some)
        for _, some in itertools.groupby(lines, statement_of):
            fields = ([*line.decode().split(), name] for name, line in some)
            rows = [self._fragment("record", key=int(key), rest=rest) for key, *rest in fields]
            self._run("upload", chore("upload", self.dialect, work=self._work, rows=rows))

    def _submit(self, job: Job) -> None:
        values = self._variables(job)
        self._run(
            job.step, script("stage.hql", self.dialect, work=self._work, job=job.serial, **values)
        )

    def _lines(self, names: list[str]) -> Iterator[bytes]:
        query = chore("record_settings", self.dialect)
        query += chore("records", self.dialect, work=self._work, relations=names)
        for row in self.session.run("fetch", query, _LINES_AT_ONCE):
            yield "{}\t{}\t{}\t{}\n".format(*row).encode()

    def _delete(self, names: list[str]) -> None:
        partitions = [self._fragment("partition", relation=name) for name in names]
        tables.do(self, "drop_relations", work=self._work, partitions=partitions)

    def _leave_work_place(self, remove: bool) -> None:
        table, self._table = self._table, None
        if table and remove:
            tables.do(self, "drop_work", work=table)

    def _where(self, name: str) -> str:
        return self._work.parts[-1]

    def _take_over(self, places: dict[str, str], names: dict[str, str]) -> bool:
        """They are all in one work table, and a job reads only our own."""
        (table,) = set(places.values())
        if not self.find_table(source := self._work.beside(table)):
            return False
        values: dict[str, Value] = {"work": self._work, "source": source, "relations": list(names)}
        values["renaming"] = list(itertools.chain(*names.items()))
        self._run("resume", chore("copy_relations", self.dialect, **values))
        return True

    @property
    def _work(self) -> Name:
        if self._table is None:
            self._table = Name((self.session.address.database, self.work_name("records")))
            tables.do(self, "create_work", work=self._table)
        return self._table

    def _read(
        self, step: str, rows: Sql, schema: pa.Schema, names: list[str], kind: str
    ) -> tuple[str, list[Record]]:
        """A query's rows as table records with the columns `names`, and each task's report."""
        renamed = pa.schema(zip(names, schema.types, strict=True))
        job = self.job(step, [], kind=kind, schema=renamed.serialize().hex().decode())
        values: dict[str, Any] = {
            "columns": [columns.sent(field, self.dialect) for field in schema],
            "format": self._fragment("row_format"),
            "python": Words(tuple(self.python)),
            "task": Words((packed(job.task),)),
        }
        values |= {"rows": rows, "work": self._work, "job": job.serial}
        try:
            self._run(step, chore("read_rows", self.dialect, **values))
            outputs = self._unless_failed(step, self._adopt(job, None))
        finally:
            self._tidy()
        return outputs.get(kind, ""), self.take_reports(outputs)

    def _variables(self, job: Job) -> dict[str, Value]:
        task: dict[str, Value] = {"python": Words(tuple(self.python)), "task": packed(job.task)}
        records = self._fragment("records", work=self._work, relations=job.inputs)
        if "rework" in job.task:
            records = self._fragment("reworked", records=records, **task)
        return {"records": records, "tasks": job.tasks, "routes": self.routes(job.tasks), **task}

    def _run(self, step: str, statements: Script) -> None:
        self.submit(step, [*chore("record_settings", self.dialect), *statements])

    def _described(self, query: str, **values: Value) -> list[Row] | None:
        try:
            return tables.do(self, query, **values)
        except HivemixError as error:
            if any(sign in str(error) for sign in _NOT_FOUND):
                return None
            raise

    def _fragment(self, name: str, /, **values: Value) -> Sql:
        return fragment(name, self.dialect, **values)
