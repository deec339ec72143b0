import json

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hivemix
from hivemix import HivemixError
from hivemix_core import model_file
from tests.samples import base_rows, weights_of

BASE = pd.DataFrame(base_rows(), columns=["site", "y"])


@pytest.fixture
def path(tmp_path):
    hivemix.train(BASE, "y", out=tmp_path / "model.parquet")
    return tmp_path / "model.parquet"


def test_other_tools_read_it_as_a_relation(path):
    weights = weights_of(hivemix.load(path))
    assert set(weights) == {"(bias)", "site#a", "site#b"}
    assert dict(duckdb.execute("FROM read_parquet(?)", [str(path)]).fetchall()) == weights
    assert list(pd.read_parquet(path)) == ["feature", "weight"]
    assert json.loads(pq.read_metadata(path).metadata[b"hivemix"])["format_version"] == 1


@pytest.mark.parametrize("setting", ["fixed", "ensemble", "recipe"])
def test_what_an_older_release_would_misread_is_format_2(path, setting):
    model = hivemix.load(path)
    later = {"fixed": {"site": "a"}, "ensemble": {"models": 1, "mix": "avg"}}
    later["recipe"] = model.settings["recipe"] | {"hashing": 16}
    weights = model.weights.append_column("modelid", [[0, 0, 0]])
    hivemix.Model(weights, model.settings | {setting: later[setting]}).save(path)
    assert json.loads(pq.read_metadata(path).metadata[b"hivemix"])["format_version"] == 2
    assert hivemix.load(path).settings[setting] == later[setting]


def test_an_item_for_the_bias_is_format_2(path):
    hivemix.train({"f": [["a", "0"], ["b", "0"]], "y": [0, 1]}, "y", epochs=1, out=path)
    assert json.loads(pq.read_metadata(path).metadata[b"hivemix"])["format_version"] == 2


def test_loading_gives_back_the_whole_model(path):
    loaded, trained = hivemix.load(path), hivemix.train(BASE, "y")
    assert loaded.weights.equals(trained.weights)
    assert loaded.settings == trained.settings


def test_a_cut_or_altered_file_is_refused(path):
    whole = path.read_bytes()
    altered = [whole.replace(b"site#", b"sitf#", 1), whole.replace(b'"text"', b'"code"')]
    assert whole not in altered
    for damaged in (whole[: len(whole) // 2], whole[:-1], b"", *altered):
        path.write_bytes(damaged)
        with pytest.raises(HivemixError, match=r"model\.parquet is incomplete"):
            hivemix.load(path)


def test_a_newer_format_and_other_parquet_files_are_refused(path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(model_file, "_version_for", lambda settings: 99)
        hivemix.load(path).save(path)
    with pytest.raises(HivemixError, match=r"format version 99.*Upgrade"):
        hivemix.load(path)
    BASE.to_parquet(path)
    with pytest.raises(HivemixError, match="not a hivemix model"):
        hivemix.load(path)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_model(path, monkeypatch, failure):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises((KeyboardInterrupt, HivemixError)):
        hivemix.train(BASE, "y", l2=100, out=path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_replacing_keeps_a_link_and_a_private_mode(path):
    path.chmod(0o600)
    link = path.with_name("current.parquet")
    link.symlink_to(path)
    hivemix.train(BASE, "y", l2=100, out=link)
    assert link.is_symlink()
    assert (hivemix.load(path).summary["l2"], path.stat().st_mode & 0o777) == (100, 0o600)
