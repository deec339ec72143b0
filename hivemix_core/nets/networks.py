"""The three networks, from the sums of their first layer to a margin."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hivemix_core.features.terms import starts_of
from hivemix_core.jit import Array
from hivemix_core.nets.sizes import Sizes

TABLE = "by_feature.table"
_CATEGORY_UNITS = 32
_FIRST_SPREAD = 1e-4  # a rare feature keeps its first weights as noise


class Net(nn.Module):
    """The `table` is the first layer. It is no parameter, since `RowAdam` trains it."""

    def __init__(self, table: Tensor, widths: list[int], most_words: list[int]) -> None:
        super().__init__()
        self.table, self.most_words = table, most_words
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.head = nn.Linear(widths[-1], 1)

    def begin(self, margin: float, random: torch.Generator) -> None:
        """Set the first weights, which give every row about this margin."""
        self.table.uniform_(-_FIRST_SPREAD, _FIRST_SPREAD, generator=random)
        for weights in self.parameters():
            if weights.ndim > 1:
                nn.init.kaiming_uniform_(weights, generator=random)
            else:
                nn.init.zeros_(weights)
        nn.init.constant_(self.head.bias, margin)

    def tensors(self) -> dict[str, Tensor]:
        return {TABLE: self.table, **self.state_dict()}

    def forward(self, sums: Tensor, lengths: Array) -> Tensor:
        values = self.summary(sums, lengths)
        for layer in self.hidden:
            values = layer(values).relu_()
        return self.head(values)[:, 0]

    def summary(self, sums: Tensor, lengths: Array) -> Tensor:
        """A vector for each row. The arguments are laid out as in a `Batch`."""
        raise NotImplementedError


class Mlp(Net):
    """Its first layer has no bias, whose first few steps could switch off units for good."""

    def __init__(self, sizes: Sizes, table: Tensor) -> None:
        super().__init__(table, sizes.layers, [])

    def summary(self, sums: Tensor, lengths: Array) -> Tensor:
        return sums.relu()


class _Reader(Net):
    """Gives each word a state in its context, and keeps each state's maximum over the text."""

    def __init__(self, sizes: Sizes, table: Tensor, states: list[int]) -> None:
        super().__init__(table, [_CATEGORY_UNITS + sum(states), *sizes.layers], sizes.most_words)
        self.categories = nn.Linear(sizes.embedding, _CATEGORY_UNITS)

    def summary(self, sums: Tensor, lengths: Array) -> Tensor:
        others, *texts = sums.split([lengths.shape[1], *lengths.sum(1).tolist()])
        found = [
            _maxima(self.states(column, words, lengths[column]), lengths[column])
            for column, words in enumerate(texts)
        ]
        return torch.cat([self.categories(others).relu_(), *found], 1)

    def states(self, column: int, words: Tensor, lengths: Array) -> Tensor:
        """`words` holds texts of these lengths, end to end."""
        raise NotImplementedError


class Cnn(_Reader):
    def __init__(self, sizes: Sizes, table: Tensor) -> None:
        super().__init__(sizes, table, [sizes.filters] * len(sizes.most_words))
        self.width = sizes.filter_width
        self.filters = nn.ModuleList(
            nn.Linear(self.width * sizes.embedding, sizes.filters) for _ in sizes.most_words
        )

    def states(self, column: int, words: Tensor, lengths: Array) -> Tensor:
        # A window around each word wastes nothing on padding, however much the lengths differ.
        starts = starts_of(lengths)
        near = np.arange(len(words))[:, None] + np.arange(self.width) - self.width // 2
        first, end = (np.repeat(edges, lengths)[:, None] for edges in (starts[:-1], starts[1:]))
        windows = _picked(words, np.where((near >= first) & (near < end), near, len(words)))
        return self.filters[column](windows.flatten(1))


class Gru(_Reader):
    def __init__(self, sizes: Sizes, table: Tensor) -> None:
        super().__init__(sizes, table, sizes.units)
        self.cells = nn.ModuleList(nn.GRU(sizes.embedding, units) for units in sizes.units)

    def states(self, column: int, words: Tensor, lengths: Array) -> Tensor:
        # Texts drop out as they end. A packed sequence does that too, in quadratic time on a CPU.
        cell, firsts = self.cells[column], starts_of(lengths)[:-1]
        rows = np.argsort(-lengths, kind="stable")
        state = words.new_zeros(1, len(rows), cell.hidden_size)
        found, places, done = [state[0, :0]], [np.empty(0, np.int64)], 0
        while len(rows := rows[lengths[rows] > done]):
            steps = np.arange(done, min(done + 4 + done // 2, lengths[rows[0]]))[:, None]
            at = np.where(steps < lengths[rows], firsts[rows] + steps, len(words))
            states, state = cell(_picked(words, at), state[:, : len(rows)].contiguous())
            found.append(states.flatten(0, 1))
            places.append(at.ravel())
            done += len(steps)
        return _picked(torch.cat(found), np.argsort(np.concatenate(places))[: len(words)])


_NETS: dict[str, Callable[[Sizes, Tensor], Net]] = {"mlp": Mlp, "cnn": Cnn, "gru": Gru}


def new_net(kind: str, sizes: Sizes, table: Tensor) -> Net:
    """On the table's device. Its other weights have yet to be set."""
    return _NETS[kind](sizes, table).to(table.device)


def _picked(vectors: Tensor, places: Array) -> Tensor:
    """The place past the last gives zeros."""
    padded = functional.pad(vectors, (0, 0, 0, 1))
    chosen = padded.index_select(0, torch.from_numpy(places.ravel()).to(vectors.device))
    return chosen.view(*places.shape, vectors.shape[1])


def _maxima(states: Tensor, lengths: Array) -> Tensor:
    """Over each text, and zero for an empty one."""
    every = torch.arange(len(states), device=states.device)
    firsts = torch.from_numpy(starts_of(lengths)[:-1]).to(states.device)
    return functional.embedding_bag(every, states, firsts, mode="max")
