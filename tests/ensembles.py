"""Ensembles with random weights, and their predictions in plain Python."""

import numpy as np
import pyarrow as pa
from scipy.special import expit

import hivemix
from hivemix_core.model_file import ENSEMBLE_SCHEMA


def ensemble_like(model, models, mix, seed=0):
    """A model's features are in every one of the new models, in most, in a few or in none."""
    random = np.random.default_rng(seed)
    rows = [
        {"modelid": modelid, "feature": feature, "weight": random.normal()}
        for feature in model.weights["feature"].to_pylist()
        for share in [1 if feature == "(bias)" else random.choice([1, 0.8, 0.25, 0])]
        for modelid in range(models)
        if random.random() < share
    ]
    weights = pa.Table.from_pylist(rows, ENSEMBLE_SCHEMA).take(random.permutation(len(rows)))
    return hivemix.Model(weights, model.settings | {"ensemble": {"models": models, "mix": mix}})


def ensemble_predictions(ensemble, rows):
    """Each row is a dict from its features to their values."""
    members = [{} for _ in range(ensemble.settings["ensemble"]["models"])]
    for entry in ensemble.weights.to_pylist():
        members[entry["modelid"]][entry["feature"]] = entry["weight"]
    predictions = []
    for row in rows:
        margins = [m["(bias)"] + sum(m.get(f, 0) * x for f, x in row.items()) for m in members]
        chances = expit(margins)
        if ensemble.settings["ensemble"]["mix"] == "vote":
            above, below = chances[chances > 0.5], chances[chances < 0.5]
            chances = above if len(above) > len(below) else below
        predictions.append(chances.mean() if len(chances) else 0.5)
    return np.array(predictions)
