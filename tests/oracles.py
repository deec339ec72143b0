"""SGD and its mixing, written slowly and plainly."""

import math
from collections import Counter, defaultdict

import numpy as np

from hivemix_core.learners.sgd import row_order


def adagrad(rows, start, shard, epoch, l2=0):
    weights, mass, loss = defaultdict(float, start), defaultdict(float), 0
    counts = Counter(name for features, _ in rows for name in features)
    for i in row_order(len(rows), 0, epoch, shard):
        features, label = rows[i]
        p = 1 / (1 + math.exp(-sum(weights[name] * x for name, x in features.items())))
        loss -= math.log(p if label else 1 - p)
        for name, x in features.items():
            gradient = (p - label) * x + (name != "(bias)") * l2 / counts[name] * weights[name]
            mass[name] += gradient**2
            weights[name] -= 0.1 / math.sqrt(epoch) * gradient / math.sqrt(2 + mass[name])
    return {name: weights[name] for name in mass}, mass, loss


def averaged(results):
    emitted = defaultdict(list)
    for weights, _, _ in results:
        for name, weight in weights.items():
            emitted[name].append(weight)
    return {name: np.mean(weights) for name, weights in emitted.items()}
