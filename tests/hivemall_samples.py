"""Hivemall's arrays, and its functions in plain Python, as oracles."""

import math

import numpy as np
from sklearn.utils import murmurhash3_32

NAMES = ["ad#1", "ad#2", 'say "hi"', '"quoted"', "a,b", "=1+1", "-x y", "é日本😀", "007", "7"]


def plain_mhash(name, slots=2**24):
    return murmurhash3_32(name.encode(), 0x9747B28C) % slots + 1


def feature_hashing(items, slots):
    parts = (item.partition(":") for item in items)
    return [
        name + colon + value
        if name == "0" and float(value or 1) == 1
        else f"{plain_mhash(name, slots)}{colon}{value}"
        for name, colon, value in parts
    ]


def add_bias(arrays, item="0:1.0"):
    return [[*items, item] for items in arrays]


def scoring_query(weights, arrays):
    """`sigmoid(sum(weight * value))`, after a join on the feature."""
    terms = ([str(item).partition(":") for item in items] for items in arrays)
    sums = (sum(weights.get(n, 0) * float(v or 1) for n, _, v in row) for row in terms)
    return [1 / (1 + math.exp(-total)) for total in sums]


def clicks(rows=300):
    random = np.random.default_rng(0)
    picks = (random.choice(NAMES, 3, replace=False).tolist() for _ in range(rows))
    arrays = [[*names, f"price:{random.integers(1, 9) / 4}"] for names in picks]
    rates = [0.7 if "ad#1" in items else 0.2 for items in arrays]
    return arrays, (random.random(rows) < rates).astype(int).tolist()
