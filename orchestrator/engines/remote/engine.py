"""Choosing, stage by stage, between the client and the cluster."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from hivemix_core.records import Record
from hivemix_core.stages import LONG_STAGES
from hivemix_core.store import in_a_file
from hivemix_core.worker import error_from
from orchestrator.engines.local import LocalEngine

_WORTH_A_FILE = 1 << 20  # bytes
# What the client holds already counts for little, since a job would first have to upload it. A
# descent that began there then stays, though its history grows to some forty times its weights.
_HELD_SHARE = 1 / 64
_FETCH_SECONDS, _FETCH_BYTES_A_SECOND = 0.1, 100e6


class RemoteEngine(LocalEngine):
    """A relation is on the cluster, in the client, or in both.

    The client reads local files, and runs any stage whose inputs are small: starting a job would
    take far longer than the work. Dealt rows, and long stages, always go to the cluster.
    """

    client_bytes: int
    python: Sequence[str]  # the command that starts Python on a worker

    def __init__(self, threads: int | None, memory: int | str | None) -> None:
        super().__init__(threads, memory)
        self._remote: dict[str, Any] = {}  # each has a `size`

    def run(self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]) -> dict[str, str]:
        if self.is_for_the_client(stage, inputs):
            self._fetch([name for name in inputs if name not in self._relations])
            return super().run(stage, parameters, inputs)
        return self.run_remotely(stage, parameters, inputs)

    def is_for_the_client(self, stage: str, inputs: Sequence[str]) -> bool:
        sizes = (self.size_of(n) * (_HELD_SHARE if n in self._relations else 1) for n in inputs)
        return stage not in LONG_STAGES and sum(sizes) <= self.client_bytes

    def threads_for(self, tasks: int) -> int:
        return 1

    def run_remotely(
        self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]
    ) -> dict[str, str]:
        return self._unless_failed(stage, self._run_job(stage, parameters, inputs))

    def collect(self, relation: str) -> Iterator[Record]:
        return (
            super().collect(relation) if relation in self._relations else self._download(relation)
        )

    def for_the_client(self, table: pa.Table) -> pa.Table:
        """In a mapped file, so that the client's memory does not grow with the model."""
        return in_a_file([{"table": table}])[0]["table"] if table.nbytes > _WORTH_A_FILE else table

    def drop(self, relation: str) -> None:
        super().drop(relation)
        if remote := self._remote.pop(relation, None):
            self._release(remote)

    def close(self) -> None:
        """Drop the relations. The engine can be used again, for models that are in its tables."""
        for relation in [*self._remote, *self._relations]:
            self.drop(relation)

    def size_of(self, relation: str) -> float:
        return (
            self._remote[relation].size if relation in self._remote else super().size_of(relation)
        )

    def seconds_to_collect(self, relation: str) -> float:
        if relation in self._relations:
            return super().seconds_to_collect(relation)
        return _FETCH_SECONDS + self.size_of(relation) / _FETCH_BYTES_A_SECOND

    @abstractmethod
    def reworked(self, stored: str, plan: dict[str, Any], keys: int, size: float) -> str:
        """Name the rows that `stored_rows.rework` makes by `plan`. They are made when read."""

    @abstractmethod
    def _run_job(
        self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]
    ) -> dict[str, str]: ...

    @abstractmethod
    def _download(self, relation: str) -> Iterator[Record]: ...

    @abstractmethod
    def _release(self, remote: Any) -> None:
        """A failure here must not hide the job's result, or its error."""

    def _fetch(self, relations: list[str]) -> None:
        for name in relations:
            self.put(self._download(name), name)

    def _unless_failed(self, step: str, outputs: dict[str, str]) -> dict[str, str]:
        if "error" in outputs:
            error = error_from(step, next(self.collect(outputs["error"])).payload)
            for name in outputs.values():
                self.drop(name)
            raise error
        return outputs
