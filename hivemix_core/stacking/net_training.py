"""Training a net and applying it. Only arrays go in and come out."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hivemix_core.jit import Array
from hivemix_core.nets.runtime import torch_threads
from hivemix_core.stacking.nets import NETS, Net
from hivemix_core.stacking.tasks import Parameters, Task

_MOST_ROUNDS = 20
_PATIENCE = 4  # rounds with no gain
_BATCH_CELLS = 1 << 14  # the layers of a batch then stay in the cache
_MOST_DECAY = 3.0
_SAMPLE_ROWS = 50_000  # for what is counted and not learned

Loss = Callable[[Tensor, Tensor], Tensor]


def train_net(
    name: str,
    task: Task,
    cells: Array,
    goals: Array,
    parts: tuple[Array, Array],
    order: Array,
    seed: int,
    after_round: Callable[[], None],
) -> Parameters:
    """Learn from the first part of the rows, and keep what does best on the second.

    What is judged is a running mean of the weights, which is steadier than the last of them.
    """
    inputs, wanted = torch.from_numpy(cells), torch.from_numpy(goals)
    (learned, judging), loss_of = parts, _LOSSES[task.name]
    random = np.random.default_rng(seed)
    net = _new_net(name, cells)
    sample = random.permutation(learned)[:_SAMPLE_ROWS]
    net.begin(inputs[sample], wanted[sample], torch.from_numpy(order), seed)
    mean = copy.deepcopy(net).eval()
    decay = min(net.decay_rows / len(learned), _MOST_DECAY)
    optimiser = torch.optim.AdamW(
        net.parameters(), net.learning_rate, weight_decay=decay, fused=True
    )
    size = int(np.clip(len(learned) // 50, 32, max(32, min(1024, _BATCH_CELLS // goals.shape[1]))))
    steps = int(np.clip(len(learned) // size, 10, 200))
    batches = _batches(learned, size, random)
    unseen, truth = inputs[judging], wanted[judging]
    best, least, waited = _parameters(mean), loss_of(unseen[..., -1], truth), 0
    for _ in range(_MOST_ROUNDS):
        for _ in range(steps):
            batch = inputs[rows := next(batches)]
            optimiser.zero_grad()
            loss_of(batch[..., -1] + net(batch), wanted[rows]).backward()
            optimiser.step()
            for slow, quick in zip(mean.parameters(), net.parameters(), strict=True):
                slow.data.lerp_(quick.data, 1 / steps)
        after_round()
        if (loss := loss_of(unseen[..., -1] + _corrections(mean, unseen), truth)) < least:
            best, least, waited = _parameters(mean), loss, 0
        elif (waited := waited + 1) == _PATIENCE:
            break
    return best


def corrections(name: str, parameters: Parameters, cells: Array) -> Array:
    net = _new_net(name, cells).eval()
    net.load_state_dict({key: torch.tensor(values) for key, values in parameters.items()})
    return _corrections(net, torch.from_numpy(cells)).numpy()


def one_thread_each() -> AbstractContextManager[None]:
    """Whole nets share out the cores better, and results then do not depend on their number."""
    return torch_threads(1)


def _new_net(name: str, cells: Array) -> Net:
    return NETS[name](cells.shape[1], cells.shape[2] - 1)


def _corrections(net: Net, cells: Tensor) -> Tensor:
    with torch.no_grad():
        return torch.cat([net(part) for part in cells.split(_BATCH_CELLS // cells.shape[1] + 8)])


def _parameters(net: Net) -> Parameters:
    return {key: values.numpy().copy() for key, values in net.state_dict().items()}


def _batches(rows: Array, size: int, random: np.random.Generator) -> Iterator[Tensor]:
    while True:
        yield from torch.from_numpy(random.permutation(rows)).tensor_split(len(rows) // size or 1)


def _multiclass_loss(margins: Tensor, goals: Tensor) -> Tensor:
    return functional.cross_entropy(functional.logsigmoid(margins), goals)


_LOSSES: dict[str, Loss] = {
    "binary": functional.binary_cross_entropy_with_logits,
    "multiclass": _multiclass_loss,
    "regression": functional.mse_loss,
}
