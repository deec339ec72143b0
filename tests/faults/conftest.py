"""Real kills and real failures, which take too long for CI. `make faults` runs them."""

import pytest

import hivemix
from tests.interrupting import engine_options
from tests.samples import sparse_problem, write_libsvm


@pytest.fixture
def job(tmp_path):
    """For so many epochs: the arguments of a command, and the model that it should give."""
    path = write_libsvm(tmp_path / "d.libsvm", *sparse_problem())

    def of(epochs):
        options = {"l2": 1, "epochs": epochs, "shards": 2, "owners": 2}
        flags = (f"--{name}={value}" for name, value in options.items())
        return ["train", path, *flags], hivemix.train(path, **options)

    return of


@pytest.fixture
def on(request):
    """The options for an engine, by its name."""
    return lambda name: engine_options(request, name)
