"""The two shapes that training takes: arrays between stages, or rows between queries."""

from collections.abc import Iterator
from typing import Protocol

from orchestrator.checks import Reports
from orchestrator.engines.base import Dataset, Engine
from orchestrator.options import Options
from orchestrator.progress import Progress
from orchestrator.state import Counts, Setup, State
from orchestrator.support import PACKED_OPTIONS, engine_row
from orchestrator.workspace import Workspace


class Plan(Protocol):
    def prepare(
        self, work: Workspace, dataset: Dataset, setup: Setup, progress: Progress
    ) -> Reports:
        """Deal and parse the rows. Each shard reports its totals."""

    def first_epoch(self, work: Workspace, setup: Setup, shards: Reports) -> tuple[float, Counts]:
        """Finish and mix the first SGD epoch. Returns its summed loss, and the model's size."""

    def later_epoch(self, work: Workspace, state: State) -> float:
        """SGD from the last mix. Returns its summed loss."""

    def bag(self, work: Workspace, setup: Setup, shards: Reports) -> tuple[Reports, Counts]:
        """In place of any epoch, fit bagging's members and mix them. Returns each one's facts."""

    def export(self, work: Workspace, state: State) -> int:
        """Leave the weights in a relation of kind `model`, and return how many there are."""

    def describe(self, work: Workspace, setup: Setup) -> Iterator[str]:
        """What a run would submit, as SQL or Pig Latin, and comments."""


def plan_for(engine: Engine, options: Options) -> Plan:
    plain = options.mix != "evidence" and not any(getattr(options, name) for name in PACKED_OPTIONS)
    if plain and engine_row(engine.name).relational:
        from orchestrator.plans import relational

        return relational
    from orchestrator.plans import packed

    return packed
