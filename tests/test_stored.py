"""What a release has stored opens in every later one. Add to `stored`; change nothing there."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hivemix
from hivemix import HivemixError
from orchestrator.checkpoint_folder import Folder

STORED = Path(__file__).with_name("stored")
PREDICTIONS = json.loads((STORED / "predictions.json").read_text())
NETS = [f"{kind}.safetensors" for kind in ("mlp", "cnn", "gru")]  # which tests/nets scores with
ROWS = pd.read_csv(STORED / "rows.csv")


def assert_predicts_as_it_did(name):
    np.testing.assert_allclose(
        hivemix.load(STORED / name).predict(ROWS[:4]), PREDICTIONS[name], 1e-4, 1e-7
    )


@pytest.mark.parametrize("name", [name for name in PREDICTIONS if name not in NETS])
def test_a_stored_model_predicts_as_it_did(name):
    assert_predicts_as_it_did(name)


@pytest.mark.parametrize("name", PREDICTIONS)
def test_no_damage_changes_a_model_unnoticed(name, tmp_path):
    """A byte that is altered is refused, or else it was one that does not matter."""
    whole, intact = (STORED / name).read_bytes(), hivemix.load(STORED / name)
    for place in np.random.default_rng(0).integers(len(whole), size=60):
        (cut := tmp_path / "cut").write_bytes(whole[:place])
        with pytest.raises(HivemixError, match="incomplete or damaged"):
            hivemix.load(cut)
        altered = tmp_path / f"altered at {place}"
        altered.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            model = hivemix.load(altered)
        except HivemixError:
            continue
        assert model.settings == intact.settings
        assert name.endswith("tensors") or model.weights == intact.weights


def test_weights_whose_type_is_altered_are_refused(tmp_path):
    as_doubles, as_integers = (bytes([21, kind, 37, 2, 24, 6]) + b"weight" for kind in (10, 2))
    whole = (STORED / "linear.parquet").read_bytes()
    (path := tmp_path / "model").write_bytes(whole.replace(as_doubles, as_integers))
    with pytest.raises(HivemixError, match="wrong types"):
        hivemix.load(path)


def test_a_stored_stacker_predicts_as_it_did():
    models = {"a": (ROWS.price / 200).clip(0.01, 0.99), "b": 0.3 + 0.3 * ROWS.sold}
    tables = {k: pd.DataFrame({"id": range(4), "prediction": v[:4]}) for k, v in models.items()}
    found = hivemix.load_stacker(STORED / "stacker.parquet").predict(tables)["prediction"]
    np.testing.assert_allclose(found, [0.05169559, 0.00173200, 0.99927990, 0.97886294], 1e-5)


def test_a_stored_checkpoint_goes_on(tmp_path):
    options = {"ignore": "price,title,size", "l2": 1, "epochs": 9, "shards": 1, "owners": 1}
    shutil.copytree(STORED / "checkpoint", Folder.path_for("local", str(out := tmp_path / "model")))
    with pytest.warns(UserWarning, match="going on from the checkpoint of epoch 3"):
        resumed = hivemix.train(STORED / "rows.csv", "dear", **options, out=out)
    expected = hivemix.train(ROWS, "dear", **options).predict(ROWS)
    np.testing.assert_allclose(resumed.predict(ROWS), expected, 1e-4)
