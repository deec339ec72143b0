"""Training a net on a block of rows, for as long as rows that are held out gain by it."""

import copy
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.jit import Array
from hivemix_core.nets.descent import Descent, Job, Position
from hivemix_core.nets.runtime import tensor_of, torch_threads
from hivemix_core.nets.sizes import Sizes

_PLENTY_OF_ROWS = 50_000  # with fewer, a second net learns from the held rows too
_MOST_HELD_ROWS = 20_000
_PATIENCE_STEPS = 50
_SHARED_BATCH = 256  # with fewer rows, threads mostly wait for each other
_LEAST_GAIN, _PLATEAU = 1e-3, 5e-3  # as shares of all that has been gained
_MOST_EPOCHS, _MOST_VISITS = 300, 3_000_000  # to rows, but 3 epochs are always allowed


class Trained(NamedTuple):
    """`facts` is JSON: `history`, and `held_loss` if rows were held out.

    If it has `paused`, then this is a snapshot to go on from, and no net to score with.
    """

    tensors: dict[str, Array]
    facts: dict[str, Any]


def train_net(
    kind: str,
    sizes: Sizes,
    block: Block,
    text_column: Array,
    positives: Array,
    negatives: Array,
    *,
    regression: bool,
    seed: int,
    threads: int,
    each_step: Callable[[], None],
    should_pause: Callable[[], bool] = lambda: False,
    paused: Trained | None = None,
) -> Trained:
    """A row's weight is the sum of its two masses, and its target is the share of `positives`.

    `text_column` gives each feature's text column, or -1. `each_step` may raise to cancel.
    `should_pause` is asked a few times in an epoch. The net does not depend on where it paused.
    """
    weights = positives.astype(np.float64) + negatives
    rows = np.flatnonzero(weights > 0)
    if not len(rows):
        raise HivemixError("no row has a weight above 0, so there is nothing to learn from.")
    with torch_threads(threads if sizes.batch_size >= _SHARED_BATCH else 1):
        goals = np.zeros((2, len(weights)), np.float32)
        goals[:, rows] = positives[rows] / weights[rows], weights[rows] / weights[rows].mean()
        targets, shares = tensor_of(goals)
        job = Job(kind, sizes, block, text_column, targets, shares, regression, seed, each_step)
        training = _Training(job, rows, paused)
        while not training.done:
            training.round()
            if should_pause() and not training.done:
                return training.snapshot()
        return training.result()


@dataclass
class _Search:
    """What the held rows have shown."""

    epochs: float | None  # for a net that learns from all rows, once that is known
    facts: dict[str, Any] = field(default_factory=dict)  # these are of the best net so far
    best_gain: float = 0.0
    best_epochs: float = 0.0
    best_steps: int = 0
    plateau_end: float = 0.0  # in epochs; the start of a plateau is often too early for new rows


class _Training:
    def __init__(self, job: Job, rows: Array, paused: Trained | None) -> None:
        self._job, self._rows = job, rows
        self._plenty = len(rows) >= _PLENTY_OF_ROWS
        count = min(len(rows) // 25, _MOST_HELD_ROWS) if self._plenty else math.ceil(len(rows) / 5)
        shuffled = np.random.default_rng([job.seed, 0]).permutation(rows)
        self._held, rest = np.sort(shuffled[:count]), np.sort(shuffled[count:])
        self._search = _Search(job.sizes.epochs or (None if len(rest) else 0))
        if paused:
            self._search = _Search(**paused.facts["paused"]["search"])
        self._descent = Descent(job, rest if self._search.epochs is None else rows)
        self._best: dict[str, Array] = {}
        self.done = self._search.epochs == 0
        if self._search.epochs is None:
            self._untrained = self._descent.losses(self._held)
        if paused:
            self._restore(paused)
        elif self._search.epochs is None:
            self._keep(self._untrained)

    def round(self) -> None:
        self._descent.round()
        search = self._search
        if search.epochs is not None:
            self.done = self._descent.epochs >= search.epochs
        elif not self._may_gain():
            self.done = self._plenty or not search.plateau_end
            if not self._plenty:
                search.epochs, self._descent = search.plateau_end, Descent(self._job, self._rows)

    def result(self) -> Trained:
        if self._search.epochs is None:
            return Trained(self._best, self._search.facts)
        facts = self._search.facts | {"history": self._descent.at.history}
        return Trained(self._descent.tensors(), facts)

    def snapshot(self) -> Trained:
        moving = {f"{i}": values.cpu().numpy() for i, values in enumerate(self._descent.moving())}
        paused = {"search": asdict(self._search), "at": asdict(self._descent.at)}
        return Trained(moving | self._best, {"history": self._descent.at.history, "paused": paused})

    def _restore(self, paused: Trained) -> None:
        self._best = dict(paused.tensors)
        for i, values in enumerate(self._descent.moving()):
            values.copy_(tensor_of(self._best.pop(f"{i}")))
        self._descent.at = Position(**copy.deepcopy(paused.facts["paused"]["at"]))

    def _may_gain(self) -> bool:
        """Judge the net on the held rows, and say whether to go on."""
        descent, search = self._descent, self._search
        losses = descent.losses(self._held)
        gains = self._untrained - losses  # less their standard error, or luck could pass for one
        gain = float(gains.mean() - gains.std(correction=0) / math.sqrt(len(gains)))
        if gain > search.best_gain * (1 + _LEAST_GAIN):
            search.best_gain = gain
            self._keep(losses)
        if gain > search.best_gain * (1 - _PLATEAU):
            search.plateau_end = descent.epochs
        waited = descent.epochs - search.best_epochs >= max(0.5, search.best_epochs / 2)
        if waited and descent.at.steps - search.best_steps >= _PATIENCE_STEPS:
            return False
        return descent.epochs < min(max(_MOST_VISITS // len(self._rows), 3), _MOST_EPOCHS)

    def _keep(self, losses: Tensor) -> None:
        descent, search = self._descent, self._search
        held_loss = float(losses.sum()) / (float(self._job.weights[self._held].sum()) or 1)
        search.facts = {"history": descent.at.history.copy(), "held_loss": held_loss}
        search.best_epochs, search.best_steps = descent.epochs, descent.at.steps
        if self._plenty:
            self._best = descent.tensors()
