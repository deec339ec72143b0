"""Gradient descent on one net, from its first weights."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.jit import Array
from hivemix_core.nets.batches import Batcher, feature_scales
from hivemix_core.nets.first_layer import RowAdam, bag_sums
from hivemix_core.nets.networks import TABLE, new_net
from hivemix_core.nets.predicting import batch_margins
from hivemix_core.nets.sizes import Sizes

_ROUNDS = 4  # in an epoch
_RECENCY = 3  # the running mean weighs the k-th round like k ** (this - 1)
_DIVERGED_LOSS = 100.0  # a constant's loss is at most about 1


@dataclass(frozen=True)
class Job:
    """`targets` and `weights` cover all rows of the block, and are on the device that trains."""

    kind: str
    sizes: Sizes
    block: Block
    text_column: Array
    targets: Tensor
    weights: Tensor
    regression: bool
    seed: int
    each_step: Callable[[], None]

    def losses(self, margins: Tensor, rows: Array) -> Tensor:
        """Of each row, times its weight."""
        loss = (
            functional.mse_loss if self.regression else functional.binary_cross_entropy_with_logits
        )
        return loss(margins, self.targets[rows], reduction="none") * self.weights[rows]

    def constant_margin(self, rows: Array) -> float:
        mean = float(self.targets[rows] @ self.weights[rows] / self.weights[rows].sum())
        if self.regression:
            return mean
        rate = min(max(mean, 1e-6), 1 - 1e-6)
        return math.log(rate / (1 - rate))


class Descent:
    """Its result is a running mean of the weights, which is steadier than the last of them."""

    def __init__(self, job: Job, rows: Array) -> None:
        self._job, self._rows, self._random = job, rows, np.random.default_rng(job.seed)
        self._scales = feature_scales(job.block, rows, len(job.text_column))
        table = job.targets.new_empty(len(self._scales), job.sizes.table_width(job.kind))
        self._net = new_net(job.kind, job.sizes, table)
        random = torch.Generator(table.device).manual_seed(int(self._random.integers(1 << 62)))
        self._net.begin(job.constant_margin(rows), random)
        self._mean = copy.deepcopy(self._net)
        self._batcher = Batcher(job.block, self._scales, job.text_column, self._net.most_words)
        self._first = RowAdam(table, job.sizes.learning_rate)
        self._rest = _Adam(list(self._net.parameters()), job.sizes.learning_rate)
        self.steps = self._rounds = 0
        self.history: list[float] = []  # mean loss by epoch

    def rounds(self, epochs: float) -> Iterator[float]:
        """Train, pausing a few times in an epoch to yield how many epochs are done."""
        batches = math.ceil(len(self._rows) / self._job.sizes.batch_size)
        for epoch in range(math.ceil(epochs)):
            shuffled = np.array_split(self._random.permutation(self._rows), batches)
            rounds, loss, weight = min(_ROUNDS, batches), 0.0, 0.0
            for done in range(1, rounds + 1):
                part = shuffled[batches * (done - 1) // rounds : batches * done // rounds]
                loss += float(sum(map(self._step, part)))
                weight += float(self._job.weights[np.concatenate(part)].sum())
                if not loss < _DIVERGED_LOSS * len(self._job.weights):
                    raise HivemixError(
                        f"The {self._job.kind} diverged in epoch {epoch + 1}. Give a "
                        f"--learning-rate below {self._job.sizes.learning_rate:g}."
                    )
                self.history[epoch:] = [loss / (weight or 1)]
                self._update_mean()
                yield epoch + done / rounds
                if epoch + done / rounds >= epochs:
                    return

    def losses(self, rows: Array) -> Tensor:
        margins = []
        for part in batch_margins(self._mean, self._batcher, rows):
            margins.append(part)
            self._job.each_step()
        return self._job.losses(torch.cat(margins), rows)

    def tensors(self) -> dict[str, Array]:
        """A copy, which takes the features unscaled."""
        arrays = {name: values.cpu().numpy() for name, values in self._mean.tensors().items()}
        table = arrays.pop(TABLE) * self._scales[:, None]
        return {TABLE: table} | {name: array.copy() for name, array in arrays.items()}

    def _step(self, rows: Array) -> Tensor:
        job, seed = self._job, int(self._random.integers(1 << 62))
        bags, lengths = self._batcher.batch(rows, job.sizes.dropout, seed)
        sums = bag_sums(bags, self._net.table).requires_grad_()
        loss = job.losses(self._net(sums, lengths), rows).sum()
        inputs = [sums, *self._rest.parameters]
        first, *rest = torch.autograd.grad(loss / len(rows), inputs, materialize_grads=True)
        self._first.step(bags, first, len(rows))
        self._rest.step(rest)
        self.steps += 1
        job.each_step()
        return loss.detach()

    def _update_mean(self) -> None:
        share, latest = _RECENCY / (self._rounds + _RECENCY), self._net.tensors()
        for name, mean in self._mean.tensors().items():
            mean.lerp_(latest[name], share)
        self._rounds += 1


class _Adam:
    """`torch.optim.Adam` would first spend seconds importing torch's compiler."""

    def __init__(self, parameters: list[Tensor], learning_rate: float) -> None:
        self.parameters, self._learning_rate = parameters, learning_rate
        self._means, self._squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        self._steps = [weights.new_zeros(()) for weights in parameters]

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        dense = [gradient.contiguous() for gradient in gradients]
        adam(
            *(self.parameters, dense, self._means, self._squares, [], self._steps),
            **{"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "lr": self._learning_rate},
            **{"fused": True, "amsgrad": False, "maximize": False, "weight_decay": 0.0},
        )
