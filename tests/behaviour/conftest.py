"""The behavioural suite: what every engine must do. Inputs are files, which all engines read."""

import functools

import pytest

import hivemix
from orchestrator.support import ENGINES


@pytest.fixture
def train(engine):
    return functools.partial(hivemix.train, engine=engine)


@pytest.fixture
def predict(engine):
    return functools.partial(hivemix.Model.predict, engine=engine)


@pytest.fixture
def evaluate(engine):
    return functools.partial(hivemix.Model.evaluate, engine=engine)


@pytest.fixture
def scripts_on_spark_alone(monkeypatch):
    """For what the learner's script does, which is the same on Hive and Pig, and slower there.

    Those two run the packed plan instead. `test_sgd` and `test_mixing_rules` check their scripts.
    """
    for name in ("hive", "pig"):
        monkeypatch.setitem(ENGINES, name, ENGINES[name]._replace(relational=False))
