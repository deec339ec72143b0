"""Running stages on threads."""

import contextvars
import itertools
import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Self

from hivemix_core.cancelling import ABANDONED, still_wanted
from hivemix_core.errors import HivemixError
from hivemix_core.formats.source import Needs, Source
from hivemix_core.records import Inputs, Record, by_kind, bytes_in
from hivemix_core.stages import find_stage
from hivemix_core.store import Store
from orchestrator.engines.base import Dataset, Engine
from orchestrator.engines.local import machine
from orchestrator.engines.local.dataset import LocalDataset
from orchestrator.progress import Progress

_DISK_BYTES_A_SECOND = 500e6
_LASTING_BYTES = 384 << 20  # by default; past this, memory follows the features and not the rows
_REWRITTEN = {"weights", "gradients", "trial", "tried", "best", "pair", "frame"}  # every epoch
_REWRITTEN |= {"machines", "to_learn", "learned", "paused_net"}

Groups = Mapping[int, Iterable[Record]]


class LocalEngine(Engine):
    """Plans for `memory` bytes: half to keep records in, and half for the running tasks."""

    name = "local"

    def __init__(self, threads: int | None = None, memory: int | str | None = None) -> None:
        if threads is not None and not 1 <= threads <= 4096:
            raise HivemixError(f"--threads is a whole number from 1 to 4096, not {threads}.")
        budget = machine.memory() // 3 if memory is None else machine.parse_size(memory)
        self.slots = threads or machine.cores()
        self.task_memory = budget // 2 // self.slots
        self.store = Store(budget // 2, _LASTING_BYTES if memory is None else None)
        self._pool = ThreadPoolExecutor(self.slots, "hivemix")
        self._relations: dict[str, tuple[str, Groups]] = {}
        self._serials = itertools.count()

    @classmethod
    def named(
        cls, given: Any, threads: int | None, memory: int | str | None, conf: dict[str, str]
    ) -> Self:
        if conf:
            raise HivemixError(f"--conf is for a cluster's settings; the {given} engine has none.")
        return cls(threads, memory)

    def open(self, source: Source, needs: Needs, progress: Progress) -> Dataset:
        return LocalDataset(self, source, needs, progress)

    def run(self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]) -> dict[str, str]:
        abandoned = threading.Event()

        def task(key: int, group: dict[str, Iterable[Record]]) -> dict[str, list[Record]]:
            ABANDONED.set(abandoned)
            records = {kind: _watched(records) for kind, records in group.items()}
            emitted = by_kind(self.call(stage, key, records, parameters))
            return {kind: self._stored(records) for kind, records in emitted.items()}

        groups = sorted(self._groups(inputs).items())
        if len(groups) == 1:
            outputs = [contextvars.copy_context().run(task, *groups[0])]
        else:
            tasks = [self._pool.submit(task, *group) for group in groups]
            try:
                outputs = [task.result() for task in tasks]
            finally:
                abandoned.set()
                wait([task for task in tasks if not task.cancel()])
        everything = (record for output in outputs for some in output.values() for record in some)
        return {kind: self.put(records) for kind, records in by_kind(everything).items()}

    def call(
        self, stage: str, key: int, inputs: Inputs, parameters: dict[str, Any]
    ) -> Iterable[Record]:
        return find_stage(stage)(key, inputs, **parameters)

    def size_of(self, relation: str) -> float:
        """In bytes; infinite for rows that are dealt only as they are read."""
        groups = self._relations[relation][1].values()
        if not all(isinstance(group, list) for group in groups):
            return math.inf
        return sum(bytes_in(record.payload) for group in groups for record in group)

    def seconds_to_collect(self, relation: str) -> float:
        return self.size_of(relation) / _DISK_BYTES_A_SECOND

    def threads_for(self, tasks: int) -> int:
        return max(self.slots // tasks, 1)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """`map` on the threads, never far ahead of its reader, so that results cannot pile up."""
        pending: deque[Future[Any]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > 2 * self.slots:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def put(self, records: Iterable[Record], name: str | None = None) -> str:
        groups = defaultdict(list)
        for record in sorted(records, key=lambda record: record.part):
            groups[record.key].append(record)
        return self.register(record.kind, groups, name)

    def register(self, kind: str, groups: Groups, name: str | None = None) -> str:
        """Name a relation whose groups may make their records only when they are read."""
        name = name or f"{kind}_{next(self._serials)}"
        self._relations[name] = kind, groups
        return name

    def collect(self, relation: str) -> Iterator[Record]:
        _, groups = self._relations[relation]
        return (record for key in sorted(groups) for record in groups[key])

    def drop(self, relation: str) -> None:
        self._relations.pop(relation, None)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._relations.clear()

    def _stored(self, records: list[Record]) -> list[Record]:
        lasting = records[0].kind not in _REWRITTEN
        payloads = self.store.keep([record.payload for record in records], lasting)
        return [r._replace(payload=payload) for r, payload in zip(records, payloads, strict=True)]

    def _groups(self, inputs: Sequence[str]) -> dict[int, dict[str, Iterable[Record]]]:
        merged: dict[int, dict[str, Iterable[Record]]] = defaultdict(dict)
        for kind, groups in map(self._relations.__getitem__, inputs):
            for key, records in groups.items():
                if earlier := merged[key].get(kind):
                    records = sorted([*earlier, *records], key=lambda record: record.part)
                merged[key][kind] = records
        return merged


def _watched(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        still_wanted()
        yield record
