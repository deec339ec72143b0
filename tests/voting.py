"""The ways to combine a bag's members, written slowly and plainly."""

import math
from collections import defaultdict
from statistics import fmean


def voted(values, middle=0):
    above, below = [x for x in values if x > middle], [x for x in values if x < middle]
    return fmean(above if len(above) > len(below) else below or [middle])


def mixed_weights(members, rule):
    """Each member is a dict of weights."""
    listed = defaultdict(list)
    for member in members:
        for name, weight in member.items():
            listed[name].append(weight)
    return {name: {"avg": fmean, "vote": voted}[rule](values) for name, values in listed.items()}


def mixed_prediction(members, features, rule):
    row = {"(bias)": 1} | features
    margins = [sum(member.get(name, 0) * x for name, x in row.items()) for member in members]
    chances = [1 / (1 + math.exp(-margin)) for margin in margins]
    return fmean(chances) if rule == "avg" else voted(chances, 0.5)


# Their weights have majorities, ties and zeros. For an empty row, the first predicts 0.5.
MEMBERS = [
    {"(bias)": 0.0, "5": 1.0, "6": 5.0, "7": 0.0, "8": -2.0},
    {"(bias)": 0.25, "5": 3.0, "6": -1.0, "7": 0.0, "9": 0.0},
    {"(bias)": -0.5, "5": -10.0, "6": 0.0, "8": -1.0, "9": 4.0},
    {"(bias)": 1.0, "10": -3.0},
]
MEMBER_ROWS = [(i, *pair) for i, member in enumerate(MEMBERS) for pair in member.items()]
