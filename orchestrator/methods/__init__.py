"""How training goes on once the rows are packed. Bagging alone has no later epochs."""

import importlib
from collections.abc import Iterator
from typing import Protocol, cast

from orchestrator.options import Options
from orchestrator.state import State
from orchestrator.support import OWN_METHODS
from orchestrator.workspace import Workspace


class Method(Protocol):
    def plan(self, work: Workspace, state: State) -> None:
        """Decide what follows the packing and, for a linear model, the SGD epoch."""

    def epoch(self, work: Workspace, state: State) -> None: ...

    def fit_folds(self, work: Workspace, state: State, folds: int, fitted: int) -> Iterator[float]:
        """Fit afresh without each of the first `fitted` folds, which the shards have been given.

        It leaves the shards those models' `weights`, or `held_margins` that add up to each held
        row's margin. Yields each pass's held-out loss. Only methods that take `--oof` need it.
        """


class OwnMethod(Method, Protocol):
    """That of a learner which is not linear."""

    def export(self, work: Workspace, state: State) -> int:
        """As a plan's. What scoring must know goes into `state.scoring`."""


def method_for(options: Options) -> Method:
    return own_method(options) or _module(options.method)


def own_method(options: Options) -> OwnMethod | None:
    name = OWN_METHODS.get(options.learner)
    return _module(name) if name else None


def _module(name: str) -> OwnMethod:
    return cast(OwnMethod, importlib.import_module(f"{__name__}.{name}"))
