"""A run that stops after any epoch goes on from its checkpoint to the same model."""

import pytest

import hivemix
from orchestrator.support import ENGINES
from tests.interrupting import stopping_after
from tests.samples import sparse_problem, weights_of, write_libsvm


@pytest.mark.parametrize(("method", "epochs", "stop"), [("lbfgs", 24, 5), ("ipm", 3, 1)])
def test_an_interrupted_run_ends_the_same(train, engine, tmp_path, method, epochs, stop):
    path = write_libsvm(tmp_path / "d.libsvm", *sparse_problem())
    options = {"method": method, "shards": 3, "owners": 2, "epochs": epochs}
    with stopping_after(stop):
        train(path, **options, out=tmp_path / "model.parquet")
    with pytest.warns(UserWarning, match=f"going on from the checkpoint of epoch {stop + 1}"):
        resumed = train(path, **options, out=tmp_path / "model.parquet")
    uninterrupted = hivemix.train(path, **options)
    as_text = method == "ipm" and ENGINES[engine.name].relational
    tolerance = 1e-5 if as_text else 1e-12  # text rounds the weights
    assert weights_of(resumed) == pytest.approx(weights_of(uninterrupted), abs=tolerance)
    histories = (model.settings["history"] for model in (resumed, uninterrupted))
    for entry, expected in zip(*histories, strict=True):
        assert entry == pytest.approx(expected, abs=tolerance)
