"""The scheduler's state after any epoch is plain data, and enough to go on from."""

import pytest

import hivemix
from hivemix_core.features.recipe import Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Source
from orchestrator import scheduler
from orchestrator.job import Job
from orchestrator.options import Options
from orchestrator.progress import Progress
from orchestrator.state import State
from orchestrator.support import RELATIONAL
from orchestrator.workspace import Workspace
from tests.samples import sparse_problem, weights_of, write_libsvm


@pytest.mark.parametrize(("method", "epochs"), [("lbfgs", 24), ("ipm", 2)])
def test_a_run_that_repeats_every_epoch_from_json_ends_the_same(engine, tmp_path, method, epochs):
    path = write_libsvm(tmp_path / "d.libsvm", *sparse_problem())
    options = {"method": method, "shards": 3, "owners": 2, "epochs": epochs}
    job = Job(Source(path), Target(), Roles(), Options(**options))
    state = scheduler.first_epoch(Workspace(engine, {}), job, Progress())
    while not state.done:
        Workspace(engine, state.relations).sweep()
        stored = state.to_json()
        assert len(stored) < 500_000
        scheduler.next_epoch(engine, state)  # and then the scheduler dies, before it stores this
        state = State.from_json(stored)
        scheduler.next_epoch(engine, state)
    weights, settings = scheduler.export(engine, state)
    Workspace(engine, state.relations).clear()
    uninterrupted = hivemix.train(path, **options)
    tolerance = 1e-5 if (engine.name, method) in RELATIONAL else 1e-12  # text rounds the weights
    found = weights_of(hivemix.Model(weights, settings))
    assert found == pytest.approx(weights_of(uninterrupted), abs=tolerance)
    for entry, expected in zip(settings["history"], uninterrupted.settings["history"], strict=True):
        assert entry == pytest.approx(expected, abs=tolerance)
