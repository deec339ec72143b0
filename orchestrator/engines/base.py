"""The engine boundary: all that the scheduler may ask of the place where the data lives.

A *relation* is a named set of records of one kind. It never changes once made.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from types import TracebackType
from typing import Any, NamedTuple, Self

import pyarrow as pa

from hivemix_core.formats.source import Needs, Source
from hivemix_core.layouts import Layout
from hivemix_core.records import Record
from hivemix_core.runs import new_run
from orchestrator.progress import Progress


class WorkPlace(NamedTuple):
    """A table, folder or file that some run may have made for its work."""

    place: str
    name: str  # its last part
    remove: Callable[[], object]


class Dataset(ABC):
    """Input rows, numbered from 0 in their order.

    Its relations hold records of kind `rows`: an Arrow `table`, and its rows' numbers as `ids`.
    """

    layout: Layout
    columns: list[str]
    rows: int

    @abstractmethod
    def sample(self, seed: int) -> str:
        """Rows from all over the input, as records for key 0."""

    @abstractmethod
    def deal(self, shards: int, seed: int | None) -> str:
        """Every row once, and some for every shard: at random, or in order if there is no seed."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row came from, for a message."""

    @abstractmethod
    def predictions(self, margins: str, shards: int, keep: Sequence[str]) -> str:
        """Records with a `table` of the columns `keep` and the predictions, in the rows' order.

        The `margins` are those of shards that were dealt in order.
        """

    def close(self) -> None:  # noqa: B027
        """Let go of the rows. Relations that were dealt from them can no longer be read."""


class Engine(ABC):
    name: str  # in the support table
    slots: int  # tasks that run at once
    task_memory: int  # bytes that one of them can count on

    @classmethod
    @abstractmethod
    def named(
        cls, given: Any, threads: int | None, memory: int | str | None, conf: dict[str, str]
    ) -> Self:
        """The engine that `--engine` names, in one of the forms that the support table has."""

    @abstractmethod
    def open(self, source: Source, needs: Needs, progress: Progress) -> Dataset: ...

    @abstractmethod
    def run(self, stage: str, parameters: dict[str, Any], inputs: Sequence[str]) -> dict[str, str]:
        """Bring together the records that share a key, and pipe each group through the stage.

        Returns a new relation for each kind of record that the stage emitted.
        """

    @abstractmethod
    def threads_for(self, tasks: int) -> int:
        """How many threads each of so many tasks may use."""

    @abstractmethod
    def put(self, records: Iterable[Record]) -> str: ...

    @abstractmethod
    def collect(self, relation: str) -> Iterator[Record]:
        """In order of key, then part."""

    @abstractmethod
    def drop(self, relation: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def seconds_to_collect(self, relation: str) -> float:
        """A rough guess, with writing it to the client's disk."""

    def take_reports(self, outputs: dict[str, str]) -> list[Record]:
        """Those among a stage's outputs, which are then dropped. A stage with no input has none."""
        if "report" not in outputs:
            return []
        try:
            return list(self.collect(outputs["report"]))
        finally:
            self.drop(outputs["report"])

    def lasting_place(self, relation: str) -> Any:
        """If it is on a cluster and would outlive the client: where, as JSON for `reclaim`."""
        return None

    def reclaim(self, places: dict[str, Any]) -> dict[str, str] | None:
        """Take over an earlier run's relations. Returns their new names, or None if one is gone."""
        return None if places else {}

    def spare(self, relations: Collection[str]) -> None:  # noqa: B027
        """Forget relations that have a `lasting_place`, and leave them there."""

    def work_places(
        self, databases: Collection[Sequence[str]], urls: Sequence[str]
    ) -> list[WorkPlace]:
        """Those of every run, where this engine works and in these other places."""
        return []

    @property
    def site(self) -> str:
        """What tells this engine's tables and folders from another's."""
        return self.name

    @cached_property
    def run_id(self) -> str:
        return new_run().id

    def work_name(self, purpose: str) -> str:
        """A name that no table or folder has had."""
        return f"hivemix_{self.run_id}_{next(self._work_serials)}_{purpose}"

    @cached_property
    def _work_serials(self) -> Iterator[int]:
        return itertools.count(1)

    def reach(self) -> str:
        """Make contact, and say what answered."""
        return self.name

    def for_the_client(self, table: pa.Table) -> pa.Table:
        """A part of a model that has been fetched, in the form that the client should keep."""
        return table

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """`map` for the client's own work, such as formatting its output."""
        return map(function, items)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self.close()
