"""Training a net on a block of rows, for as long as rows that are held out gain by it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.jit import Array
from hivemix_core.nets.descent import Descent, Job
from hivemix_core.nets.runtime import best_device, torch_threads
from hivemix_core.nets.sizes import Sizes

_PLENTY_OF_ROWS = 50_000  # with fewer, a second net learns from the held rows too
_MOST_HELD_ROWS = 20_000
_PATIENCE_STEPS = 50

Trained = tuple[dict[str, Array], dict[str, Any]]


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
) -> Trained:
    """The net's tensors by name, and its `history` and `held_loss`.

    A row's weight is the sum of its two masses, and its target is the share of `positives`.
    `text_column` gives each feature's text column, or -1. `each_step` may raise to cancel.
    """
    weights = positives.astype(np.float64) + negatives
    rows = np.flatnonzero(weights > 0)
    if not len(rows):
        raise HivemixError("No row has a weight above 0, so there is nothing to learn from.")
    with torch_threads(threads):
        goals = np.zeros((2, len(weights)), np.float32)
        goals[:, rows] = positives[rows] / weights[rows], weights[rows] / weights[rows].mean()
        targets, shares = torch.from_numpy(goals).to(best_device())
        job = Job(kind, sizes, block, text_column, targets, shares, regression, seed, each_step)
        if sizes.epochs is not None or len(rows) == 1:
            return _train_for(job, rows, sizes.epochs or 0)
        plenty = len(rows) >= _PLENTY_OF_ROWS
        count = min(len(rows) // 25, _MOST_HELD_ROWS) if plenty else math.ceil(len(rows) / 5)
        held, rest = np.split(np.random.default_rng([seed, 1]).permutation(rows), [count])
        (tensors, facts), epochs = _train_until_no_gain(job, np.sort(rest), np.sort(held))
        if plenty:
            return tensors, facts
        tensors, again = _train_for(job, rows, epochs)
        return tensors, facts | again


def _train_for(job: Job, rows: Array, epochs: float) -> Trained:
    descent = Descent(job, rows)
    for _ in descent.rounds(epochs):
        pass
    return descent.tensors(), {"history": descent.history}


def _train_until_no_gain(job: Job, rows: Array, held: Array) -> tuple[Trained, float]:
    """The net as it was at its best, and after how many epochs that was."""
    descent, weight = Descent(job, rows), float(job.weights[held].sum()) or 1.0
    untrained = descent.losses(held)
    best = descent.tensors(), {"history": [], "held_loss": float(untrained.sum()) / weight}
    best_gain, best_epochs, best_steps = 0.0, 0.0, 0
    for epochs in descent.rounds(min(max(3_000_000 // len(rows), 3), 300)):
        losses = descent.losses(held)
        gains = untrained - losses  # less their standard error, or a few rows could gain by luck
        gain = float(gains.mean() - gains.std(correction=0) / math.sqrt(len(held)))
        if gain > best_gain:
            facts = {"history": descent.history.copy(), "held_loss": float(losses.sum()) / weight}
            best = descent.tensors(), facts
            best_gain, best_epochs, best_steps = gain, epochs, descent.steps
        waited = epochs - best_epochs >= max(0.5, best_epochs / 4)
        if waited and descent.steps - best_steps >= _PATIENCE_STEPS:
            break
    return best, best_epochs
