"""Fit scikit-learn's tf-idf and an MLP in plain torch, with dense Adam, to listings' prices.

    python -m benchmarks.torch_peer TRAIN TEST OUT.pt BATCH [BATCH ...]

There is an epoch for each batch size. It prints the test RMSLE and the seconds spent on finding it,
which are no part of training.
"""

import json
import sys
import time
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.text_peer import read, vectoriser

_LEARNING_RATE = 3e-3


class Mlp(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        first = torch.empty(features, 192).uniform_(-0.005, 0.005)
        self.first = nn.EmbeddingBag.from_pretrained(first, freeze=False, mode="sum")
        hidden = nn.Linear(192, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
        self.rest = nn.Sequential(nn.ReLU(), *hidden, nn.Linear(64, 1))

    def forward(self, x: Any) -> Any:
        rows = map(torch.from_numpy, (x.indices, x.indptr[:-1], x.data))
        return self.rest(self.first(*rows))[:, 0]


def fitted(x: Any, y: Any, batch_sizes: list[int]) -> Mlp:
    net, random = Mlp(x.shape[1]), np.random.default_rng(0)
    adam = torch.optim.Adam(net.parameters(), _LEARNING_RATE, fused=True)
    batches = [
        rows
        for size in batch_sizes
        for rows in np.array_split(random.permutation(len(y)), -(-len(y) // size))
    ]
    decay = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, len(batches))
    for rows in batches:
        adam.zero_grad()
        nn.functional.mse_loss(net(x[rows]), torch.from_numpy(y[rows])).backward()
        adam.step()
        decay.step()
    return net


def main(train: str, test: str, out: str, *batch_sizes: str) -> None:
    torch.manual_seed(0)
    features = vectoriser()
    table, y = read(train)
    centre, spread = y.mean(), y.std()
    net = fitted(features.fit_transform(table), (y - centre) / spread, list(map(int, batch_sizes)))
    torch.save(net.state_dict(), out)

    start = time.perf_counter()
    table, y = read(test)
    predicted = centre + spread * net(features.transform(table)).detach().numpy()
    rmsle = float(np.sqrt(np.mean((predicted - y) ** 2)))
    print(json.dumps({"rmsle": rmsle, "testing": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*sys.argv[1:])
