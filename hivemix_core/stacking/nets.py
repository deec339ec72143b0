"""The four networks. Each gives a correction to `linear`'s margins, and starts by giving none."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_DROPOUT = 0.2
_NEIGHBOURS = 16  # of a label in the graph


class Net(nn.Module):
    """A cell is one label of one row: each model's margin, and last, that of `linear`."""

    decay_rows = 10_000  # weight decay is this over the number of rows
    head: nn.Linear

    def __init__(self, labels: int, models: int) -> None:
        super().__init__()
        self.width = min(256, 32 + 4 * labels)
        self.learning_rate = 0.128 / self.width
        self.random = torch.Generator()  # its own, since nets train side by side
        self.order = nn.Buffer(torch.arange(models + 1))
        self.centre = nn.Buffer(torch.zeros(models + 1))
        self.spread = nn.Buffer(torch.ones(models + 1))

    def begin(self, cells: Tensor, goals: Tensor, order: Tensor, seed: int) -> None:
        """Set all that training does not learn, and the first weights."""
        self.order[:-1] = order
        self.centre[:], self.spread[:] = cells.mean((0, 1)), cells.std((0, 1), correction=0) + 1e-3
        self.random.manual_seed(seed)
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight, 1, generator=self.random)
                nn.init.zeros_(layer.bias)
        nn.init.zeros_(self.head.weight)

    def forward(self, cells: Tensor) -> Tensor:
        return self.correction(((cells - self.centre) / self.spread)[..., self.order])

    def correction(self, cells: Tensor) -> Tensor:
        """From `(rows, labels, models + 1)` to `(rows, labels)`."""
        raise NotImplementedError

    def dropout(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        kept = torch.rand(values.shape, generator=self.random) >= _DROPOUT
        return values * kept / (1 - _DROPOUT)


class Mlp(Net):
    """All of a row's predictions in one vector."""

    def __init__(self, labels: int, models: int) -> None:
        super().__init__(labels, models)
        width = self.width
        self.first, self.second = nn.Linear(labels * models, width), nn.Linear(width, width)
        self.head = nn.Linear(width, labels)

    def correction(self, cells: Tensor) -> Tensor:
        hidden = self.dropout(self.first(cells[..., :-1].flatten(1)).relu())
        return self.head(self.dropout(self.second(hidden).relu()))


class Cnn1d(Net):
    """Labels are channels, and kernels slide over the models."""

    def __init__(self, labels: int, models: int) -> None:
        super().__init__(labels, models)
        width = self.width // 4
        self.first = nn.Conv1d(labels, 2 * width, 3, padding=1)
        self.second = nn.Conv1d(2 * width, width, 3, padding=1)
        self.head = nn.Linear(width * models, labels)

    def correction(self, cells: Tensor) -> Tensor:
        hidden = self.dropout(self.first(cells[..., :-1]).relu())
        return self.head(self.dropout(self.second(hidden).relu().flatten(1)))


class _SharedByLabels(Net):
    """One set of weights for all labels, which must then be told how a label and a row stand."""

    decay_rows = 300

    def __init__(self, labels: int, models: int) -> None:
        super().__init__(labels, models)
        self.width, self.learning_rate = 32, 0.01
        self.levels = nn.Buffer(torch.zeros(labels, 1))
        self.of_label, self.of_row = nn.Linear(1, self.width), nn.Linear(2 * models + 5, self.width)
        self.head = nn.Linear(self.width, 1)

    def begin(self, cells: Tensor, goals: Tensor, order: Tensor, seed: int) -> None:
        super().begin(cells, goals, order, seed)
        if goals.min() >= 0:  # a base rate means nothing in regression
            rates = (goals.mean(0) + 1 / len(goals)).log()
            self.levels[:, 0] = rates - rates.mean()

    def context(self, cells: Tensor) -> Tensor:
        """The label's base rate, each model's top and mean in the row, and `linear`'s top three."""
        top = cells[..., -1].topk(min(3, cells.shape[1])).values
        row = [cells.amax(1), cells.mean(1), functional.pad(top, (0, 3 - top.shape[1]))]
        return self.of_row(torch.cat(row, 1))[:, None] + self.of_label(self.levels)


class Cnn2d(_SharedByLabels):
    """One channel of labels by models, under (1, 3) kernels."""

    def __init__(self, labels: int, models: int) -> None:
        super().__init__(labels, models)
        self.kernels = nn.Conv2d(1, 8, (1, 3), padding=(0, 1))
        self.gather = nn.Linear(8 * models + 1, self.width)

    def correction(self, cells: Tensor) -> Tensor:
        image = cells[..., :-1, None].contiguous().permute(0, 3, 1, 2)  # channels last is quicker
        found = self.kernels(image).relu().permute(0, 2, 3, 1).flatten(2)
        hidden = self.gather(torch.cat([found, cells[..., -1:]], 2)) + self.context(cells)
        return self.head(hidden.relu())[..., 0]


class Gcn(_SharedByLabels):
    """A node for each label, with edges to those that go with it, or against it, most strongly."""

    def __init__(self, labels: int, models: int) -> None:
        super().__init__(labels, models)
        shape = labels, min(_NEIGHBOURS, labels)
        self.neighbours = nn.Buffer(torch.zeros(shape, dtype=torch.int64))
        self.edges = nn.Buffer(torch.zeros(shape))  # learning them overfits
        self.first = nn.Linear(models + 1, self.width)
        self.send, self.receive = nn.Linear(self.width, 8), nn.Linear(8, self.width)

    def begin(self, cells: Tensor, goals: Tensor, order: Tensor, seed: int) -> None:
        super().begin(cells, goals, order, seed)
        unit = functional.normalize(goals - goals.mean(0), dim=0)
        correlations = (unit.T @ unit).fill_diagonal_(0)
        self.neighbours[:] = correlations.abs().topk(self.edges.shape[1]).indices
        self.edges[:] = correlations.gather(1, self.neighbours)

    def correction(self, cells: Tensor) -> Tensor:
        hidden = self.first(cells) + self.context(cells)
        sent = self.send(hidden.relu()).transpose(0, 1)
        heard = functional.embedding_bag(  # a sparse product with the graph
            self.neighbours, sent.flatten(1), mode="sum", per_sample_weights=self.edges
        )
        hidden = hidden + self.receive(heard.view(sent.shape).transpose(0, 1))
        return self.head(hidden.relu())[..., 0]


NETS: dict[str, type[Net]] = {"mlp": Mlp, "cnn1d": Cnn1d, "cnn2d": Cnn2d, "gcn": Gcn}
