"""What is particular to `local`: threads, work files, and the scheduler's checks on an engine."""

import tempfile

import pytest

import hivemix
from examples.click_log import write_log
from hivemix import HivemixError
from hivemix_core import store
from orchestrator.engines.local import LocalEngine
from tests.samples import sparse_problem


@pytest.mark.parametrize(("suffix", "label"), [("csv", "click"), ("vw", None)])
def test_data_larger_than_memory_gives_the_same_model(tmp_path, monkeypatch, suffix, label):
    write_log(tmp_path, 150_000, 1, suffix)
    path, options = tmp_path / f"train.{suffix}", {"shards": 4, "owners": 2, "epochs": 10}
    expected = hivemix.train(path, label, **options)

    spilled, mapped_copy = [], store.mapped_copy
    monkeypatch.setattr(
        store, "mapped_copy", lambda w: spilled.append(mapped_copy(w)) or spilled[-1]
    )
    (tmp_path / "work").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "work"))
    with LocalEngine(memory="1MB") as engine:
        model = hivemix.train(path, label, engine=engine, **options)
        assert model.evaluate(path, engine=engine) == pytest.approx(expected.evaluate(path))
        assert engine.store.used == 0
    assert model.weights.equals(expected.weights)
    assert sum(map(len, spilled)) > 20e6
    assert not list((tmp_path / "work").iterdir())


def test_the_number_of_threads_does_not_change_the_model():
    models = [hivemix.train(*sparse_problem(), shards=8, owners=3, threads=n) for n in (1, 5)]
    assert models[0].weights.equals(models[1].weights)


@pytest.mark.parametrize(
    ("stage", "kind", "message"),
    [
        ("pack", "rows", "the pack step accounted for 400 of 600 rows"),
        ("mix", "updates", "the mix step accounted for 5 of 6 updates"),
        ("gradient", "weights", "a weights record was lost"),
        ("sum_up", "gradients", "record was lost"),
    ],
)
def test_an_engine_that_loses_a_record_gives_an_error(stage, kind, message):
    class LossyEngine(LocalEngine):
        def call(self, name, key, inputs, parameters):
            if (name, key) == (stage, 1):
                inputs = inputs | {kind: list(inputs[kind])[1:]}
            return super().call(name, key, inputs, parameters)

    with LossyEngine() as engine, pytest.raises(HivemixError, match=message):
        hivemix.train(*sparse_problem(), shards=3, owners=2, engine=engine)


def test_a_finished_or_failed_job_leaves_nothing_on_the_engine():
    x, y = sparse_problem()
    with LocalEngine() as engine:
        hivemix.train(x, y, engine=engine).evaluate(x, y, engine=engine)
        with pytest.raises(HivemixError, match="not a label"):
            hivemix.train(x, y + 1, engine=engine)
        assert not engine._relations
