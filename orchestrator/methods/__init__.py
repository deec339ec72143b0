"""How training goes on once the rows are packed. Bagging alone has no later epochs."""

import importlib
from collections.abc import Iterator
from typing import Protocol, cast

from orchestrator.options import Options
from orchestrator.state import State
from orchestrator.support import OWN_METHODS
from orchestrator.weights import AnyWeights
from orchestrator.workspace import Workspace


class Method(Protocol):
    """A module of this package. It must have `epoch`, and may have the others."""

    def plan(self, work: Workspace, state: State) -> None:
        """Decide what follows the packing and, for a linear learner, the SGD epoch."""

    def epoch(self, work: Workspace, state: State) -> None:
        """Make a pass, and `record` it. After the last, the state is `done`."""

    def fit_folds(self, work: Workspace, state: State, folds: int, fitted: int) -> Iterator[float]:
        """For `--oof` and blends: fit afresh without each of the first `fitted` folds.

        The shards have been given the folds. It leaves them those models' `weights`, or
        `held_margins` that add up to each held row's margin. Yields each pass's held-out loss.
        """

    def export(self, work: Workspace, state: State) -> int:
        """In place of the plan's. What scoring must know goes into `state.scoring`."""

    def fetch(self, work: Workspace) -> AnyWeights:
        """For a model that is no relation: what `export` has left."""


def method_for(options: Options) -> Method:
    name = OWN_METHODS.get(options.learner, options.method)
    return cast(Method, importlib.import_module(f"{__name__}.{name}"))
