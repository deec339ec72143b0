"""Gradient descent on one net, from its first weights."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field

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
from hivemix_core.nets.runtime import tensor_of
from hivemix_core.nets.sizes import Sizes

_ROUNDS = 4  # in an epoch
_RECENCY = 2  # so the running mean weighs the k-th round by k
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


@dataclass
class Position:
    """How far a descent has come. With its `moving` tensors, this is all that changes."""

    steps: int = 0
    rounds: int = 0
    loss: float = 0.0  # these two are sums over the epoch so far
    weight: float = 0.0
    history: list[float] = field(default_factory=list)  # mean loss by epoch


class Descent:
    """Its result is a running mean of the weights, which is steadier than the last of them."""

    def __init__(self, job: Job, rows: Array) -> None:
        self._job, self._rows, self.at = job, rows, Position()
        self._scales = feature_scales(job.block, rows, len(job.text_column))
        shape = len(self._scales), job.sizes.table_width(job.kind)
        table = tensor_of(np.empty(shape, np.float32))  # NumPy asks for huge pages
        self._net = new_net(job.kind, job.sizes, table)
        self._net.begin(
            job.constant_margin(rows), torch.Generator(table.device).manual_seed(job.seed)
        )
        self._mean = copy.deepcopy(self._net)
        self._batcher = Batcher(job.block, self._scales, job.text_column, self._net.most_words)
        self._first = RowAdam(table, job.sizes.learning_rate)
        self._rest = _Adam(list(self._net.parameters()), job.sizes.learning_rate)
        self._batches = math.ceil(len(rows) / job.sizes.batch_size)
        self._rounds = min(_ROUNDS, self._batches)

    @property
    def epochs(self) -> float:
        return self.at.rounds / self._rounds

    def moving(self) -> list[Tensor]:
        nets = (values for net in (self._net, self._mean) for values in net.tensors().values())
        return [*nets, *self._first.moments, *self._rest.moments]

    def round(self) -> None:
        """Train for a part of an epoch. What is random follows from the seed and the position."""
        job, at = self._job, self.at
        epoch, done = divmod(at.rounds, self._rounds)
        random = np.random.default_rng([job.seed, epoch + 1])
        batches = np.array_split(random.permutation(self._rows), self._batches)
        seeds = random.integers(1 << 62, size=self._batches).tolist()
        part = slice(*(self._batches * each // self._rounds for each in (done, done + 1)))
        if not done:
            at.loss = at.weight = 0.0
        at.loss += float(sum(map(self._step, batches[part], seeds[part])))
        at.weight += float(job.weights[np.concatenate(batches[part])].sum())
        if not at.loss < _DIVERGED_LOSS * len(job.weights):
            raise HivemixError(
                f"the {job.kind} diverged in epoch {epoch + 1}. "
                f"Give a --learning-rate below {job.sizes.learning_rate:g}."
            )
        at.history[epoch:] = [at.loss / (at.weight or 1)]
        latest = self._net.tensors()
        for name, mean in self._mean.tensors().items():
            mean.lerp_(latest[name], _RECENCY / (at.rounds + _RECENCY))
        at.rounds += 1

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

    def _step(self, rows: Array, seed: int) -> Tensor:
        job = self._job
        bags, lengths = self._batcher.batch(rows, job.sizes.dropout, seed)
        sums = bag_sums(bags, self._net.table).requires_grad_()
        loss = job.losses(self._net(sums, lengths), rows).sum()
        inputs = [sums, *self._rest.parameters]
        first, *rest = torch.autograd.grad(loss / len(rows), inputs, materialize_grads=True)
        self._first.step(bags, first, len(rows))
        self._rest.step(rest)
        self.at.steps += 1
        job.each_step()
        return loss.detach()


class _Adam:
    """`torch.optim.Adam` would first spend seconds importing torch's compiler."""

    def __init__(self, parameters: list[Tensor], learning_rate: float) -> None:
        self.parameters, self._learning_rate = parameters, learning_rate
        self._means, self._squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        self._steps = [weights.new_zeros(()) for weights in parameters]
        self.moments = [*self._means, *self._squares, *self._steps]

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        dense = [gradient.contiguous() for gradient in gradients]
        adam(
            *(self.parameters, dense, self._means, self._squares, [], self._steps),
            **{"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "lr": self._learning_rate},
            **{"fused": True, "amsgrad": False, "maximize": False, "weight_decay": 0.0},
        )
