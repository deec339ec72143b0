"""Fitted stackers, and their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hivemix_core.jit import Array
from hivemix_core.nets.availability import check_torch_for
from hivemix_core.stacking.linear import fit_linear, linear_margins
from hivemix_core.stacking.tasks import Parameters, Rows, Task
from hivemix_core.stacking.weights import fit_weights

PLAIN_STACKERS = ("avg", "weights", "linear")
NET_STACKERS = ("mlp", "cnn1d", "cnn2d", "gcn")
STACKERS = (*PLAIN_STACKERS, *NET_STACKERS)


@dataclass(frozen=True)
class Blend:
    """It predicts the mean of its members' predictions."""

    task: Task
    members: Sequence[str]
    scale: Parameters
    plain: Parameters  # the shares of `weights`, and the coefficients of `linear`
    nets: dict[str, list[Parameters]] = field(default_factory=dict)  # one a fold and seed

    def predict(self, predictions: Array) -> Array:
        return np.mean(list(self.by_member(predictions).values()), 0)

    def by_member(self, predictions: Array) -> dict[str, Array]:
        found = {}
        if "avg" in self.members:
            found["avg"] = predictions.mean(2)
        if "weights" in self.members:
            found["weights"] = (predictions @ self.plain["weights"]).clip(*self.task.limits)
        if "linear" in self.plain:
            margins = self.task.margins(predictions, self.scale)
            start = linear_margins(margins, self.plain["linear"])
            found["linear"] = self.task.predictions(start, self.scale)
        if self.nets:
            from hivemix_core.stacking.net_training import corrections

            cells = cells_of(margins, start)
            for name, nets in self.nets.items():
                correction = sum(corrections(name, net, cells) for net in nets) / len(nets)
                found[name] = self.task.predictions(start + correction, self.scale)
        return {name: found[name] for name in self.members}

    def with_nets(self, nets: dict[str, list[Parameters]]) -> "Blend":
        return replace(self, nets={name: nets[name] for name in self.members if name in nets})


def fit_plain(task: Task, members: Sequence[str], scale: Parameters, rows: Rows) -> Blend:
    """All that the members need but their nets."""
    plain = {}
    if "weights" in members:
        plain["weights"] = fit_weights(task, rows)
    if {"linear", *NET_STACKERS} & {*members}:
        margins, goals = task.margins(rows.predictions, scale), task.goals(rows.targets, scale)
        plain["linear"] = fit_linear(task, margins, goals)
    return Blend(task, members, scale, plain)


def cells_of(margins: Array, start: Array) -> Array:
    """What a net reads."""
    return np.concatenate([margins, start[..., None]], 2, dtype=np.float32)


def check_torch(members: Sequence[str]) -> None:
    check_torch_for([name for name in members if name in NET_STACKERS])
