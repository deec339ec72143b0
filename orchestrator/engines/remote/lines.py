"""An engine whose jobs pipe sorted lines of text through `line_worker`: Hive, Pig and Hadoop."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self

import pyarrow as pa

from hivemix_core import __version__, wire
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import mapped_copy
from hivemix_core.line_worker import SUMMARY, Task
from hivemix_core.records import Record, by_kind, bytes_in
from hivemix_core.stored_rows import rework
from hivemix_core.worker import step_failed
from orchestrator.checks import check_count, total
from orchestrator.engines.remote.engine import RemoteEngine
from orchestrator.engines.remote.settings import Settings

_TASK_BYTES = 256 << 20  # of input, where there are more keys than slots
_GARBAGE_BYTES = 1 << 30  # deleting takes as long as a small job does, so it waits for this much


@dataclass(frozen=True)
class Remote:
    """A relation on the cluster."""

    name: str  # its kind and a serial number, by which the engine finds it
    records: int = 0
    size: float = 0  # bytes in memory
    keys: int = 0  # one more than the largest
    schema: pa.Schema | None = None  # of table records
    rework: dict[str, Any] | None = None  # with one, `name` holds the rows that it is made from


@dataclass(frozen=True)
class Job:
    step: str
    serial: int  # its output of each kind is the relation `kind_serial`
    task: Task
    inputs: list[str]
    tasks: int


class LineEngine(RemoteEngine):
    def __init__(
        self, given: str, threads: int | None, memory: int | str | None, conf: dict[str, str]
    ) -> None:
        super().__init__(threads, memory)
        self.settings = settings = Settings.of(conf)
        self.client_bytes, self.python = settings.client_bytes, settings.python_command
        self.slots, self.task_memory = settings.slots, settings.task_memory
        self._remote: dict[str, Remote]
        self._garbage: list[Remote] = []
        self._sparing = False  # whether the work place holds some of a checkpoint

    @classmethod
    def named(
        cls, given: str, threads: int | None, memory: int | str | None, conf: dict[str, str]
    ) -> Self:
        return cls(given, threads, memory, conf)

    @abstractmethod
    def _upload(self, relations: dict[str, Iterator[bytes]]) -> None:
        """Store each one's lines under its name."""

    @abstractmethod
    def _submit(self, job: Job) -> None:
        """Rework the lines if the task says so, sort them by key, and pipe them to its stage.

        The kinds of `SUMMARY` are stored together, as `summary_serial`.
        """

    @abstractmethod
    def _lines(self, names: list[str]) -> Iterator[bytes]:
        """Those of some relations, in any order."""

    @abstractmethod
    def _delete(self, names: list[str]) -> None: ...

    @abstractmethod
    def _leave_work_place(self, remove: bool) -> None:
        """The next job makes a new one."""

    def _where(self, name: str) -> str | None:
        """The table or folder in which a later run would find the relation."""
        return None

    def _take_over(self, places: dict[str, str], names: dict[str, str]) -> bool:
        """Give relations in those `places` their new `names`. False if a place is gone."""
        return False

    def lasting_place(self, relation: str) -> Any:
        if relation in self._relations or not (where := self._where(relation)):
            return None
        remote = self._remote[relation]
        schema = remote.schema and remote.schema.serialize().hex().decode()
        return [where, remote.records, remote.size, remote.keys, schema]

    def reclaim(self, places: dict[str, Any]) -> dict[str, str] | None:
        names = {old: f"{old.rpartition('_')[0]}_{next(self._serials)}" for old in places}
        if places and not self._take_over({old: at[0] for old, at in places.items()}, names):
            return None
        for old, (_, records, size, keys, schema) in places.items():
            self._remote[names[old]] = Remote(names[old], records, size, keys, _schema_in(schema))
        return names

    def spare(self, relations: Collection[str]) -> None:
        for name in self._remote.keys() & relations:
            del self._remote[name]
            self._sparing = True
        self._tidy()

    def reworked(self, stored: str, plan: dict[str, Any], keys: int, size: float) -> str:
        name = f"rows_{next(self._serials)}"
        self._remote[name] = replace(self._remote[stored], keys=keys, size=size, rework=plan)
        return name

    def close(self) -> None:
        super().close()
        self._tidy()

    def job(self, step: str, inputs: Sequence[str], **task: Any) -> Job:
        """Plan one, and send the cluster the inputs that it lacks."""
        if missing := [name for name in inputs if name not in self._remote]:
            self._upload({name: self._counted_lines(name) for name in missing})
        remotes = [self._remote[name] for name in inputs]
        size = sum(self._remote[remote.name].size for remote in remotes)
        keys = max((remote.keys for remote in remotes), default=1)
        task |= {"version": __version__}
        if plans := [remote.rework for remote in remotes if remote.rework]:
            (task["rework"],) = plans
        # A task runs its keys in turn, and starting Python takes a second.
        tasks = min(keys, self.slots * math.ceil(size / _TASK_BYTES / self.slots))
        return Job(step, next(self._serials), task, [r.name for r in remotes], max(tasks, 1))

    def _run_job(
        self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]
    ) -> dict[str, str]:
        try:
            self._submit(job := self.job(stage, inputs, stage=stage, parameters=parameters))
            sent = sum(self._remote[name].records for name in inputs)
            return self._adopt(job, None if "rework" in job.task else sent)
        finally:
            self._tidy()

    def _adopt(self, job: Job, sent: int | None) -> dict[str, str]:
        """Name a job's relations. Its tasks' trailers must account for the records `sent`."""
        summary = by_kind(self._sorted(self._lines([name := f"summary_{job.serial}"])))
        self._garbage.append(Remote(name))
        if "error" in summary:
            return {"error": self.put(summary["error"])}
        trailers = [record.payload for record in summary.get("trailer", ())]
        if sent is not None:
            check_count(job.step, "records", total(trailers, "read"), sent)
        outputs = {}
        for kind in {kind for trailer in trailers for kind in trailer["made"]}:
            shares = [trailer["made"][kind] for trailer in trailers if kind in trailer["made"]]
            outputs[kind] = name = f"{kind}_{job.serial}"
            if kind in SUMMARY:
                check_count(
                    job.step, f"{kind}s", len(summary.get(kind, ())), total(shares, "records")
                )
                self.put(summary[kind], name)
                continue
            self._remote[name] = Remote(
                name,
                total(shares, "records"),
                total(shares, "bytes"),
                max(share["keys"] for share in shares),
                _schema_in(shares[0].get("schema")),
            )
        return outputs

    def _download(self, relation: str) -> Iterator[Record]:
        remote, count = self._remote[relation], 0
        if remote.rework:
            rows = rework(self.collect(remote.name), **remote.rework)
            yield from sorted(rows, key=lambda record: (record.key, record.part))
            return
        for record in self._sorted(self._lines([relation])):
            count += 1
            yield record
        check_count("fetch", "records", count, remote.records)

    def _fetch(self, relations: list[str]) -> None:
        """Relations of different kinds come in one request, which takes up to a second."""
        wanted = {self._remote[name].name for name in relations} - self._relations.keys()
        if together := {name.rpartition("_")[0]: name for name in wanted}:
            kinds = by_kind(self._sorted(self._lines([*together.values()])))
            for kind, name in together.items():
                check_count(
                    "fetch", "records", len(kinds.get(kind, ())), self._remote[name].records
                )
                self.put(kinds[kind], name)
        super()._fetch([name for name in relations if name not in self._relations])

    def _release(self, remote: Remote) -> None:
        self._garbage += [] if remote.rework else [remote]
        self._tidy()
        if sum(garbage.size for garbage in self._garbage) > _GARBAGE_BYTES:
            with suppress(HivemixError):
                self._delete([garbage.name for garbage in self._garbage])
            self._garbage.clear()

    def _tidy(self) -> None:
        """With the last relation goes all the rest, such as what a failed job left."""
        if not self._remote:
            garbage, sparing, self._garbage, self._sparing = self._garbage, self._sparing, [], False
            with suppress(HivemixError):
                if sparing and garbage:
                    self._delete([each.name for each in garbage])
            with suppress(HivemixError):
                self._leave_work_place(remove=not sparing)

    def _counted_lines(self, name: str) -> Iterator[bytes]:
        """Of a relation in the client. Once they have been read, it is on the cluster too."""
        records = size = keys = 0
        for record in self.collect(name):
            records, keys = records + 1, max(keys, record.key + 1)
            size += bytes_in(record.payload)
            yield from wire.encode(record)
        schema = getattr(record.payload.get("table"), "schema", None)
        self._remote[name] = Remote(name, records, size, keys, schema)

    @staticmethod
    def _sorted(lines: Iterable[bytes]) -> Iterator[Record]:
        """The lines wait in a file, so that any number of them can be put in order."""
        spans = []

        def spool(out: BinaryIO) -> None:
            for line in lines:
                spans.append((wire.place_of(line), out.tell(), out.write(line)))
            out.write(b"\n")  # an empty file cannot be mapped

        try:
            data = mapped_copy(spool)
        except OSError as error:
            raise step_failed("fetch", f"{error}. Set TMPDIR to a folder with room.") from error
        return wire.decode(data.slice(at, size).to_pybytes() for _, at, size in sorted(spans))


def _schema_in(text: str | None) -> pa.Schema | None:
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(text))) if text else None
