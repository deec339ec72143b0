"""SGD and its mixing, written slowly and plainly."""

import math
from collections import Counter, defaultdict

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from hivemix_core.learners.sgd import row_order


def adagrad(rows, start, shard, epoch, l2=0, rate=None):
    """By default the rate is that of the docs, for short rows of values up to 1."""
    squares = [x * x for features, _ in rows for name, x in features.items() if name != "(bias)"]
    rate = rate or 0.1 / math.sqrt(sum(squares) / len(squares))
    weights, mass, loss = defaultdict(float, start), defaultdict(float), 0
    counts = Counter(name for features, _ in rows for name in features)
    for i in row_order(len(rows), 0, epoch, shard):
        features, label = rows[i]
        p = 1 / (1 + math.exp(-sum(weights[name] * x for name, x in features.items())))
        loss -= math.log(p if label else 1 - p)
        for name, x in features.items():
            gradient = (p - label) * x + (name != "(bias)") * l2 / counts[name] * weights[name]
            mass[name] += gradient**2
            weights[name] -= rate / math.sqrt(epoch) * gradient / math.sqrt(2 + mass[name])
    return {name: weights[name] for name in mass}, mass, loss


def averaged(results):
    emitted = defaultdict(list)
    for weights, _, _ in results:
        for name, weight in weights.items():
            emitted[name].append(weight)
    return {name: np.mean(weights) for name, weights in emitted.items()}


def text_features(fitted_to, texts, weighting="tfidf"):
    """What docs/text.md says that a column of plain words becomes, and the features' names."""
    counter = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+").fit(fitted_to)
    counts = counter.transform(texts).toarray().astype(float)
    sizes = np.array([len(counter.build_analyzer()(text)) for text in texts])
    values = counts > 0
    if weighting == "tfidf":
        seen = counter.transform(fitted_to)
        idf, rows = TfidfTransformer().fit(seen).idf_, (seen > 0).sum(axis=0).A1
        values = counts * idf / np.sqrt(np.average(idf**2, weights=rows) * sizes.clip(1))[:, None]
    return np.column_stack([values, sizes == 0]), counter.get_feature_names_out().tolist()
