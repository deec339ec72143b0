"""A task that an engine feeds through a pipe, with records as the lines of `wire`.

Its `Task` says what to do. In every role but `rework` it ends with a `trailer`, which counts what
it read and made, because engines can lose either without a word.
"""

import itertools
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NoReturn

from hivemix_core import wire
from hivemix_core.errors import HivemixError
from hivemix_core.records import Record, bytes_in
from hivemix_core.worker import check_version, run_script, work

Task = dict[str, Any]
"""The client's `version`; the `stage` and its `parameters`; and any `rework` of stored rows."""

SUMMARY = ("report", "error", "trailer")  # the kinds that the client always fetches


class Output:
    """Where a task's lines go."""

    def stream(self, kind: str) -> BinaryIO:
        return sys.stdout.buffer

    def deliver(self) -> None:
        """Called when all but the trailer has been written."""


def serve(role: str, task: Task, lines: Iterable[bytes], output: Output | None = None) -> NoReturn:
    """`stage` and `write` take sorted lines; `rework` takes them in any order."""
    if role == "write":  # its output is the user's rows, so it has no place for an error
        run_script(lambda: _write_rows(task, lines), None)
    tally = Tally(output)
    job = {"stage": _run_stage, "rework": _rework}[role]
    tally.run(task, lambda: job(task, lines, tally))


class Tally:
    """Writes a task's records, and counts them."""

    def __init__(self, output: Output | None = None) -> None:
        self.name = secrets.randbits(48)  # tasks have no number that all engines give them
        self.read = 0
        self._output = output or Output()
        self._made: dict[str, dict[str, Any]] = {}

    def run(self, task: Task, job: Callable[[], None]) -> NoReturn:
        def checked() -> None:
            check_version(task["version"])
            job()

        run_script(checked, lambda message: self._sign("error", arguments=[message]))

    def write(self, record: Record) -> None:
        made = self._made.setdefault(record.kind, {"records": 0, "bytes": 0, "keys": 0})
        made["records"], made["keys"] = made["records"] + 1, max(made["keys"], record.key + 1)
        if "table" in record.payload and "schema" not in made:
            made["schema"] = record.payload["table"].schema.serialize().hex().decode()
        made["bytes"] += bytes_in(record.payload)
        lines = wire.encode(record, whole=record.kind == "stored")
        self._output.stream(record.kind).writelines(lines)

    def finish(self) -> None:
        self._output.deliver()
        self._sign("trailer", read=self.read, made=self._made)

    def _sign(self, kind: str, **facts: Any) -> None:
        self._output.stream(kind).writelines(wire.encode(Record(0, kind, self.name, facts)))


def _run_stage(task: Task, lines: Iterable[bytes], tally: Tally) -> None:
    for record in work(task["stage"], task["parameters"], _in_order(lines, tally)):
        tally.write(record)
    tally.finish()


def _rework(task: Task, lines: Iterable[bytes], tally: Tally) -> None:
    from hivemix_core.stored_rows import rework

    def stored() -> Iterator[Record]:
        for line in lines:
            if wire.place_of(line)[1] == b"stored":
                yield from wire.decode([line])
            else:
                sys.stdout.buffer.write(line)

    for record in rework(stored(), **task["rework"]):
        tally.write(record)


def _write_rows(task: Task, lines: Iterable[bytes]) -> None:
    from hivemix_core.formats.table_text import table_lines

    check_version(task["version"])
    for record in _in_order(lines, Tally()):
        sys.stdout.buffer.write(table_lines(record.payload["table"], **task["parameters"]))


def _in_order(lines: Iterable[bytes], tally: Tally) -> Iterator[Record]:
    seen = set()
    for key, group in itertools.groupby(wire.decode(lines), lambda record: record.key):
        last = None
        for record in group:
            if key in seen or (last and (record.kind, record.part) <= last):
                raise HivemixError(f"the records of key {key} came out of order.")
            last, tally.read = (record.kind, record.part), tally.read + 1
            yield record
        seen.add(key)
