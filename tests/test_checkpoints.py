import json
import os
import resource
import stat
import subprocess
import sys

import numpy as np
import pytest

import hivemix
from hivemix import HivemixError
from hivemix_core import runs
from orchestrator import checkpoints, scheduler
from tests.interrupting import (
    HIVEMIX,
    assert_is,
    assert_nothing_is_left,
    engine_options,
    kill_at_a_checkpoint,
    kill_at_random,
    run,
    stopping_after,
)
from tests.samples import listings, sparse_problem, write_libsvm

pytestmark = pytest.mark.usefixtures("own_places")
PRICES = {"label": "price", "log_target": True, "text": "title"}
DEAR = listings().eval("price = price > 40")


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (listings(), PRICES),
        (listings(), PRICES | {"learner": "fm", "seeds": 2}),
        (listings(), PRICES | {"weighting": "binary,tfidf"}),
        (listings(), PRICES | {"validation": listings(seed=1), "l1": 0.1}),
        (listings(), {"label": "shop", "text": "title", "group": "title"}),
        (DEAR, {"label": "price", "text": "title", "learner": "hinge"}),
        (DEAR, {"label": "price", "method": "ipm"}),
    ],
    ids=["ridge", "fm", "blend", "validation", "classes", "hinge", "ipm"],
)
def test_a_run_that_is_stopped_again_and_again_ends_the_same(tmp_path, rows, options):
    options = {"epochs": 24} | options
    expected = hivemix.train(rows, **options, out=tmp_path / "whole")
    members = expected.settings.get("members", [expected.settings])
    epochs = sum(len(member["history"]) - 1 for member in members)
    for _ in range(3):
        with stopping_after((epochs - 1) // 3):
            hivemix.train(rows, **options, out=tmp_path / "resumed")
    with pytest.warns(UserWarning, match="going on from|finished model"):
        resumed = hivemix.train(rows, **options, out=tmp_path / "resumed")
    assert resumed.settings == expected.settings
    assert np.array_equal(resumed.margins(rows), expected.margins(rows))
    assert not list((tmp_path / "checkpoints").iterdir())


def changed(column, value):
    rows = listings()
    rows.loc[123, column] = value
    return {"data": rows}


@pytest.mark.parametrize(
    "change",
    [
        changed("price", 17.25),
        changed("shop", "d"),
        {"data": listings().replace({"shop": {"a": "z"}})},
        {"data": listings()[::-1]},
        {"validation": listings(seed=2)},
        {"start": hivemix.train(listings(), **PRICES, l2=3)},
        {"seed": 1},
        {"max_words": 50},
    ],
    ids=["label", "cell", "name", "order", "validation", "start", "seed", "words"],
)
def test_a_change_starts_afresh(tmp_path, change):
    start = hivemix.train(listings(), **PRICES, l2=2)
    given = PRICES | {"data": listings(), "validation": listings(seed=1), "start": start}
    with stopping_after(3):
        hivemix.train(**given, out=tmp_path / "model")
    with pytest.warns(UserWarning, match="afresh, because the data or the options have changed"):
        hivemix.train(**given | change, out=tmp_path / "model")
    assert_is(tmp_path / "model", hivemix.train(**given | change))


def test_a_learner_that_saves_within_one_epoch_notices_new_rows(tmp_path):
    options = PRICES | {"learner": "fm", "epochs": 1, "out": tmp_path / "model"}
    with stopping_after(3):
        hivemix.train(listings(), **options)
    with pytest.warns(UserWarning, match="afresh"):
        hivemix.train(listings()[::-1], **options)


def test_classes_that_have_changed_places_start_afresh(tmp_path):
    with stopping_after(3):
        hivemix.train(rows := listings(), "shop", out=tmp_path / "model")
    swapped = rows.assign(shop=rows.shop.replace({"a": "b", "b": "a"}))
    with pytest.warns(UserWarning, match="afresh"):
        hivemix.train(swapped, "shop", out=tmp_path / "model")


@pytest.fixture
def stopped(tmp_path):
    """The folder of a checkpoint, and what goes on from it."""

    def train():
        return hivemix.train(listings(), **PRICES, out=tmp_path / "model")

    with stopping_after(3):
        train()
    (folder,) = (tmp_path / "checkpoints").iterdir()
    return folder, train


@pytest.mark.parametrize("pattern", ["progress.json", "*.records"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
def test_a_damaged_checkpoint_is_not_used(tmp_path, stopped, pattern, damage):
    folder, train = stopped
    whole = (path := max(folder.glob(pattern))).read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    path.write_bytes({"cut": whole[:-9], "flipped": flipped, "empty": b""}[damage])
    with pytest.warns(UserWarning, match="afresh, because .* is incomplete or damaged"):
        train()
    assert_is(tmp_path / "model", hivemix.train(listings(), **PRICES))


def test_a_checkpoint_of_a_later_format_is_refused_and_kept(stopped):
    folder, train = stopped
    note = json.loads((folder / "progress.json").read_text())
    (folder / "progress.json").write_text(json.dumps(note | {"format_version": 99}))
    with pytest.raises(HivemixError, match=r"format version 99.*Upgrade"):
        train()
    assert (folder / "progress.json").exists()


def test_a_model_that_cannot_be_written_is_not_trained_again(stopped, monkeypatch):
    def full(*_, **__):
        raise HivemixError("no space is left")

    with monkeypatch.context() as patch, pytest.warns(), pytest.raises(HivemixError):
        patch.setattr(checkpoints, "WORK_PER_SAVE", 0)
        patch.setattr(hivemix.Model, "save", full)
        stopped[1]()
    monkeypatch.setattr(scheduler, "next_epoch", None)
    with pytest.warns(UserWarning, match="going on from"):
        assert stopped[1]().summary["converged"]


def test_a_checkpoint_is_private_and_holds_one_epoch(stopped):
    folder, _ = stopped
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert len(list(folder.glob("*.records"))) < 15


def test_two_runs_at_once_leave_each_other_alone(tmp_path, monkeypatch):
    """The second trains the same file from other rows, and is over while the first is at work."""
    next_epoch, others = scheduler.next_epoch, []

    def with_company(engine, state):
        if len(state.history) == 4 and not others:
            others.append(listings(seed=1))
            with pytest.warns(UserWarning, match="another run is training"):
                hivemix.train(others[0], **PRICES, out=tmp_path / "model")
            assert "(running)" in run("clean").stdout
            assert list((tmp_path / "checkpoints").glob("*/progress.json"))
        next_epoch(engine, state)

    monkeypatch.setattr(checkpoints, "WORK_PER_SAVE", 0)
    monkeypatch.setattr(scheduler, "next_epoch", with_company)
    hivemix.train(listings(), **PRICES, out=tmp_path / "model")
    assert others
    assert_is(tmp_path / "model", hivemix.train(listings(), **PRICES))


@pytest.mark.parametrize("room", [3_000, 60_000])
def test_a_full_disk_costs_the_checkpoint_or_the_new_model_and_nothing_else(tmp_path, room):
    listings().to_csv(tmp_path / "d.csv", index=False)
    (out := tmp_path / "model").write_text("the earlier model")
    command = [
        *HIVEMIX,
        "train",
        tmp_path / "d.csv",
        "--label=price",
        "--log-target",
        "--text=title",
    ]
    result = subprocess.run(
        [*command, f"--out={out}"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # or Python would keep half files
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert "Traceback" not in result.stderr
    if room < 10_000:
        assert result.returncode == 1
        assert out.read_text() == "the earlier model"
    else:
        assert "no more checkpoints" in result.stderr
        assert_is(out, hivemix.train(tmp_path / "d.csv", **PRICES))
    assert not list(tmp_path.glob(".*"))


def test_a_run_with_nowhere_to_save_still_trains(tmp_path, monkeypatch):
    monkeypatch.setenv("HIVEMIX_CHECKPOINTS", "/dev/null/nowhere")
    with pytest.warns(UserWarning, match="no checkpoint.*Set HIVEMIX_CHECKPOINTS"):
        hivemix.train(listings(), **PRICES, l2=1, out=tmp_path / "model")
    assert_is(tmp_path / "model", hivemix.train(listings(), **PRICES, l2=1))


def test_clean_removes_only_what_dead_runs_left(tmp_path, stopped):
    def found(*options):
        listed = json.loads(run("clean", "--json", "--in", tmp_path, *options).stdout)["found"]
        return {
            each["place"].rpartition("_")[2].rpartition("/")[2]: each["kept"] for each in listed
        }

    ask = "from hivemix_core.runs import new_run; print(new_run().id, end='')"
    dead = subprocess.run([sys.executable, "-c", ask], capture_output=True, text=True).stdout
    ours, long_ago = runs.new_run().id, "60000000"
    far = f"{long_ago}{int(ours[8:14], 16) ^ 1:06x}{ours[14:]}"
    for name in (f"{dead}_dead", f"{ours}_alive", f"{far}_far", f"{dead}_old", "notes_mine"):
        (tmp_path / "tmp" / f"hivemix_{name}" / "inside").mkdir(parents=True)
    (tmp_path / f".hivemix_{dead}_partial").write_text("half a model")

    listed = found("--dry-run")
    assert {name for name in listed if not listed[name]} == {"model", "dead", "partial"}
    assert {name for name, kept in found("--older-than=1").items() if not kept} == {"far"}
    assert found() == {name: kept for name, kept in listed.items() if name != "far"}
    left = sorted(path.name.rpartition("_")[2] for path in (tmp_path / "tmp").iterdir())
    assert left == ["alive", "mine", "old"]
    assert not stopped[0].exists() and not list(tmp_path.glob(".*"))


def test_real_kills_at_random(tmp_path):
    listings(3000).to_csv(data := tmp_path / "d.csv", index=False)
    arguments = ["train", data, "--label=price", "--log-target", "--text=title"]
    kill_at_random(arguments, tmp_path / "model", hivemix.train(data, **PRICES), kills=3)
    assert_nothing_is_left([], tmp_path)


@pytest.mark.parametrize("name", ["hadoop-local", "hive"])
def test_a_real_kill_on_a_cluster(request, tmp_path, name):
    path, engine = (
        write_libsvm(tmp_path / "d.svm", *sparse_problem()),
        engine_options(request, name),
    )
    options = {"method": "ipm", "mix": "evidence", "epochs": 3, "shards": 1, "owners": 1}
    arguments = ["train", path, *(f"--{k}={v}" for k, v in options.items()), *engine]
    arguments.append(f"--out={tmp_path}/model.parquet")
    kill_at_a_checkpoint(arguments, tmp_path / "checkpoints")
    assert "going on from the checkpoint of epoch 2" in run(*arguments).stderr
    assert_is(tmp_path / "model.parquet", hivemix.train(path, **options))
    assert_nothing_is_left(engine, tmp_path)
