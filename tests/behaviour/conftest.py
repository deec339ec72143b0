"""The behavioural suite: what every engine must do. Inputs are files, which all engines read."""

import functools

import pytest

import hivemix


@pytest.fixture
def train(engine):
    return functools.partial(hivemix.train, engine=engine)


@pytest.fixture
def predict(engine):
    return functools.partial(hivemix.Model.predict, engine=engine)


@pytest.fixture
def evaluate(engine):
    return functools.partial(hivemix.Model.evaluate, engine=engine)
