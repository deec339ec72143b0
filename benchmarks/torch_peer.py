"""Fit a net to listings' prices for one epoch, in plain torch with dense Adam.

    python -m benchmarks.torch_peer train mlp|cnn|gru TRAIN OUT.pt BATCH
    python -m benchmarks.torch_peer score OUT.pt TEST

The MLP reads scikit-learn's tf-idf, and the others read padded sequences of words.
"""

import sys
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import OneHotEncoder
from torch import nn

from benchmarks.text_peer import CATEGORIES, TEXTS, read, vectoriser

_LEARNING_RATE = 3e-3
_WORDS, _EMBEDDING, _FILTERS, _UNITS = 100_000, 32, 128, 64
_LONGEST = (8, 64)  # for each text column


def _head(width: int) -> nn.Module:
    hidden = nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
    return nn.Sequential(nn.ReLU(), *hidden, nn.Linear(64, 1), nn.Flatten(0))


def _bags(features: int, width: int) -> nn.Module:
    first = torch.empty(features, width).uniform_(-0.005, 0.005)
    return nn.EmbeddingBag.from_pretrained(first, freeze=False, mode="sum")


def _summed(bags: nn.Module, x: Any) -> Any:
    return bags(*map(torch.from_numpy, (x.indices, x.indptr[:-1], x.data)))


class Mlp(nn.Module):
    def begin(self, listings: Any) -> list[Any]:
        x = (features := vectoriser()).fit_transform(listings)
        self.features, self.first, self.rest = features, _bags(x.shape[1], 192), _head(192)
        return [x]

    def inputs(self, listings: Any) -> list[Any]:
        return [self.features.transform(listings)]

    def forward(self, x: Any) -> Any:
        return self.rest(_summed(self.first, x))


class Reader(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.words = nn.Embedding(_WORDS + 1, _EMBEDDING, padding_idx=0)
        nn.init.uniform_(self.words.weight, -0.05, 0.05)
        self.readers = nn.ModuleList(
            nn.Conv1d(_EMBEDDING, _FILTERS, 5, padding=2)
            if kind == "cnn"
            else nn.GRU(_EMBEDDING, _UNITS, batch_first=True)
            for _ in TEXTS
        )
        states = len(TEXTS) * (_FILTERS if kind == "cnn" else _UNITS)
        self.rest = nn.Sequential(nn.Linear(32 + states, 192), _head(192))

    def begin(self, listings: Any) -> list[Any]:
        counts = Counter(chain.from_iterable(chain.from_iterable(_split(listings))))
        self.known = {word: i for i, (word, _) in enumerate(counts.most_common(_WORDS), 1)}
        self.codes = OneHotEncoder(handle_unknown="ignore", dtype=np.float32)
        self.categories = _bags(self.codes.fit_transform(listings[CATEGORIES]).shape[1], 32)
        return self.inputs(listings)

    def inputs(self, listings: Any) -> list[Any]:
        padded = [np.zeros((len(listings), longest), np.int64) for longest in _LONGEST]
        for texts, ids in zip(_split(listings), padded, strict=True):
            for words, row in zip(texts, ids, strict=True):
                row[: len(words)] = [self.known.get(word, 0) for word in words[: len(row)]]
        return [self.codes.transform(listings[CATEGORIES]), *padded]

    def forward(self, codes: Any, *texts: Any) -> Any:
        found = [_summed(self.categories, codes)]
        for reader, ids in zip(self.readers, texts, strict=True):
            words = self.words(torch.from_numpy(ids))
            states = reader(words)[0] if isinstance(reader, nn.GRU) else reader(words.mT).mT
            found.append(states.max(1).values)
        return self.rest(torch.cat(found, 1))


def _split(listings: Any) -> list[list[list[str]]]:
    return [[text.lower().split() for text in listings[name]] for name in TEXTS]


def train(kind: str, data: str, out: str, batch_size: str) -> None:
    torch.manual_seed(0)
    net, (listings, y) = Mlp() if kind == "mlp" else Reader(kind), read(data)
    inputs, targets = net.begin(listings), torch.from_numpy((y - y.mean()) / y.std())
    adam = torch.optim.Adam(net.parameters(), _LEARNING_RATE, fused=True)
    order = np.random.default_rng(0).permutation(len(y))
    batches = np.array_split(order, -(-len(y) // int(batch_size)))
    decay = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, len(batches))
    for rows in batches:
        adam.zero_grad()
        nn.functional.mse_loss(net(*(x[rows] for x in inputs)), targets[rows]).backward()
        adam.step()
        decay.step()
    torch.save((net, y.mean(), y.std()), out)


def score(stored: str, data: str) -> None:
    (net, centre, spread), (listings, y) = torch.load(stored, weights_only=False), read(data)
    with torch.no_grad():
        predicted = centre + spread * net(*net.inputs(listings)).numpy()
    print(np.sqrt(np.mean((predicted - y) ** 2)))


if __name__ == "__main__":
    chore, *arguments = sys.argv[1:]
    globals()[chore](*arguments)
