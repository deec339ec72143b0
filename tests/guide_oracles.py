"""Run by `test_contributing.py`, in a project that has the guide's examples."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.neighbors import NearestCentroid
from typer.testing import CliRunner

import hivemix
from hivemix.cli import app
from tests.behaviour.test_learners import uncalibrated
from tests.samples import sparse_problem

X, Y = sparse_problem(columns=12)


def test_the_loss_is_minimised():
    def objective(w):
        z = (2 * Y - 1) * (X @ w[:-1] + w[-1])
        return np.where(z < -1, -4 * z, (1 - z).clip(0) ** 2).sum() + w[:-1] @ w[:-1]

    found = uncalibrated(hivemix.train(X, Y, learner="huber", l2=2, shards=2), 12)
    assert min((2 * Y - 1) * (X @ found[:-1] + found[-1])) < -1  # where it is no hinge
    np.testing.assert_allclose(found, minimize(objective, np.zeros(13), tol=1e-9).x, atol=1e-4)


def test_the_method_finds_the_centroids():
    model = hivemix.train(X, Y, learner="centroid", shards=3, owners=2)
    negative, positive = NearestCentroid().fit(X.toarray(), Y).centroids_
    np.testing.assert_allclose(uncalibrated(model, 12)[:-1], positive - negative, atol=1e-6)


def test_help_and_errors_know_them():
    said = CliRunner().invoke(app, ["train", "--help"]).output
    assert all(name in said for name in ("huber", "centroid", "processes"))
    for options, message in [
        ({"learner": "forest"}, "Choose from: .*huber, centroid"),
        ({"engine": "ray"}, "Choose from: .*processes"),
        ({"learner": "centroid", "l2": 1}, "--l2 goes with --learner .*huber"),
        ({"learner": "centroid,logistic"}, "neither --oof nor a blend"),
    ]:
        with pytest.raises(hivemix.HivemixError, match=message):
            hivemix.train(X, Y, **options)
