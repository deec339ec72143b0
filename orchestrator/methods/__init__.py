"""What each `--method` does after the first epoch. Bagging alone has no later ones."""

from typing import Protocol

from orchestrator.methods import ipm, lbfgs
from orchestrator.state import State
from orchestrator.workspace import Workspace


class Method(Protocol):
    def plan(self, work: Workspace, state: State) -> None:
        """Decide what follows the first epoch, which was SGD."""

    def epoch(self, work: Workspace, state: State) -> None: ...


METHODS: dict[str, Method] = {"lbfgs": lbfgs, "ipm": ipm}
