"""Reading and writing files at URLs in a task, with the local engine's readers and writers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hivemix_core.errors import HivemixError, NoRowsError
from hivemix_core.formats.output import write_table
from hivemix_core.formats.source import Needs, Source
from hivemix_core.formats.staging import StagedRows
from hivemix_core.formats.storage import storage_at
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.store import Store
from hivemix_core.stored_rows import stored

_MEMORY = 256 << 20


def read_files(task: int, inputs: Inputs, **reading: Any) -> Iterator[Record]:
    try:
        with staged_copies(**only(inputs, "files"), **reading) as (rows, _):
            batches = (batch for table in rows.tables() for batch in table.to_batches())
            yield from stored(task, batches, layout=rows.layout)
    except NoRowsError:
        yield report(task, rows=0, bytes=0)


def write_files(
    key: int, inputs: Inputs, *, folder: str, suffix: str, hadoop: str
) -> Iterator[Record]:
    """A task that is run twice writes the same file twice."""
    tables = [record.payload["table"] for record in inputs["predictions"]]
    with tempfile.TemporaryDirectory() as scratch:
        write_table(path := Path(scratch, f"part-{key:05}{suffix}"), tables, map)
        storage_at(folder, hadoop).put([path], f"{folder}/{path.name}")
    yield report(key, rows=sum(map(len, tables)))


@contextmanager
def staged_copies(
    root: str, sizes: dict[str, int], source: dict[str, Any], needs: dict[str, Any], hadoop: str
) -> Iterator[tuple[StagedRows, str]]:
    """The rows of some files below `root`, and the folder that stands in for it in messages."""
    with tempfile.TemporaryDirectory() as scratch:
        urls = {f"{root}/{name}": size for name, size in sizes.items()}
        storage_at(root, hadoop).get(urls, [Path(scratch, name) for name in sizes])
        try:
            yield StagedRows(Source(scratch, **source), Needs(**needs), Store(_MEMORY)), scratch
        except HivemixError as error:
            raise type(error)(str(error).replace(scratch, root)) from None
