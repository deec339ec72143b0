"""Planted interactions, and a slow factorization machine to compare with."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit


def ratings(rows=3000, seed=0):
    """A user's `taste` for an item has no part that a linear model could learn."""
    traits, random = np.random.default_rng(0), np.random.default_rng([seed, 1])
    users, items = traits.choice([-1, 1], (2, 2, 6, 2))
    users, items = (np.vstack([half[0], -half[0]]) for half in (users, items))
    user, item = random.integers(12, size=(2, rows))
    taste = (users[user] * items[item]).sum(axis=1)
    return pd.DataFrame(
        {
            "user": [f"u{i}" for i in user],
            "item": [f"i{i}" for i in item],
            "visit": [f"v{i}" for i in random.integers(rows, size=rows)],
            "taste": taste,
            "rating": 50 + 10 * taste + user + random.normal(0, 2, rows),
            "liked": (random.random(rows) < expit(1.5 * taste - 0.5)).astype(int),
        }
    )


def slow_margins(model, rows):
    """Pair by pair. Each row is a dict from features to values."""
    known = {entry["feature"]: entry for entry in model.weights.to_pylist()}
    margins = []
    for row in rows:
        terms = [(known[name], value) for name, value in row.items() if name in known]
        margin = known["(bias)"]["weight"] + sum(entry["weight"] * x for entry, x in terms)
        vectors = [np.array(entry["factors"]) * x for entry, x in terms if entry["factors"]]
        margins.append(margin + sum(a @ b for a, b in itertools.combinations(vectors, 2)))
    return np.array(margins)


def as_features(table):
    rows = table[["user", "item", "visit"]].to_dict("records")
    return [{f"{column}#{value}": 1 for column, value in row.items()} for row in rows]
