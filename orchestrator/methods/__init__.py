"""What each `--method` does after the first epoch, which is SGD for all of them."""

from typing import Protocol

from orchestrator.methods import ipm, lbfgs
from orchestrator.state import State
from orchestrator.workspace import Workspace


class Method(Protocol):
    MIX: str  # how the first epoch's shards are mixed
    SGD_PENALTY: bool  # whether --l2 applies to SGD

    def plan(self, state: State) -> None:
        """Decide what follows the first epoch."""

    def epoch(self, work: Workspace, state: State) -> None: ...


METHODS: dict[str, Method] = {"lbfgs": lbfgs, "ipm": ipm}
