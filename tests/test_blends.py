import os

import numpy as np
import pyarrow as pa
import pytest

import hivemix
from hivemix import HivemixError
from tests.samples import assert_same, listings

BOTH = {"label": "price", "log_target": True, "text": "title", "weighting": "binary,tfidf"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    hivemix.train(listings(), **BOTH, out=(path := tmp_path_factory.mktemp("blend") / "model"))
    return path


def test_a_blend_is_made_of_the_models_that_are_trained_alone(stored):
    blend, unseen = hivemix.load(stored), listings(seed=1)
    margins = np.column_stack([member.margins(unseen) for member in blend.members])
    for column, weighting in zip(margins.T, ("binary", "tfidf"), strict=True):
        assert_same(
            column, hivemix.train(listings(), **BOTH | {"weighting": weighting}).margins(unseen)
        )
    _, residual, *_ = np.linalg.lstsq(np.c_[margins, np.ones(400)], blend.margins(unseen))
    assert residual < 1e-12
    best = min(member.evaluate(unseen)["rmsle"] for member in blend.members)
    assert blend.evaluate(unseen, shards=3)["rmsle"] < 1.01 * best


def test_the_stacker_sees_only_held_out_predictions():
    """One model can learn the noise by heart, and would get all the weight on its own rows."""
    rows = listings(seed=2).assign(title=[f"id{i}" for i in range(400)])
    blend = hivemix.train(rows, **BOTH, l2=1e-3)
    judged = blend.summary["validation"]
    assert blend.members[0].evaluate(rows)["rmsle"] < 0.05
    assert judged["rmsle"] > 0.8 * judged["constant_rmsle"]


def test_a_binary_blend_keeps_to_the_weights_and_the_counts():
    random = np.random.default_rng(0)
    site = random.integers(2, size=600)
    shown = random.integers(1, 200, 600)
    rows = {"site": site, "shown": shown, "clicks": random.binomial(shown, 0.02 + 0.1 * site)}
    rows["w"] = np.where(rows["clicks"] > 0, 1, 3)
    options = {"clicks": "clicks", "impressions": "shown", "weight": "w"}
    blend = hivemix.train(rows, learner="logistic,ridge", **options)
    rates = [
        np.sum(rows["clicks"] * rows["w"] * at) / np.sum(shown * rows["w"] * at)
        for at in (site == 0, site == 1)
    ]
    np.testing.assert_allclose(blend.predict({"site": [0, 1]}), rates, rtol=0.05)


def test_a_stream_serves_every_learner_and_a_pipe_is_refused(stored, tmp_path):
    streamed = hivemix.train(pa.table(listings()).to_reader(), **BOTH)
    assert_same(streamed.margins(listings()), hivemix.load(stored).margins(listings()))
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(HivemixError, match="cannot be a pipe"):
        hivemix.train(tmp_path / "pipe", **BOTH)


def test_five_rows_are_enough():
    rows = {"site": list("aabba"), "y": [1, 1, 0, 0, 0]}
    chances = hivemix.train(rows, "y", learner="logistic,ridge").predict({"site": ["a", "b"]})
    assert ((chances > 0) & (chances < 1)).all()


@pytest.mark.parametrize("damage", ["half", "one short", "a bit", "a setting", "later"])
def test_a_damaged_file_is_refused(stored, tmp_path, damage):
    whole = stored.read_bytes()
    contents = {
        "half": whole[: len(whole) // 2],
        "one short": whole[:-1],
        "a bit": whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:],
        "a setting": whole.replace(b"binary", b"binarx", 1),
        "later": whole.replace(b'format_version\\": 4', b'format_version\\": 9'),
    }
    (path := tmp_path / "model").write_bytes(contents[damage])
    with pytest.raises(HivemixError, match="Upgrade" if damage == "later" else "incomplete or dam"):
        hivemix.load(path)


def test_what_needs_a_relation_says_so(stored):
    blend = hivemix.load(stored)
    for use in (lambda: blend.sql("rows"), blend.strongest, lambda: blend.weights):
        with pytest.raises(HivemixError, match="not a relation"):
            use()
    with pytest.raises(HivemixError, match="not a relation"):
        hivemix.train(listings(), "price", start=blend)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "ridge,forest"}, "no learner 'forest'"),
        ({"learner": "ridge,logistic"}, "regression has no learner 'logistic'"),
        ({"oof": "never.csv"}, "--oof does not go with a blend"),
        ({"rank": 4}, "goes with --learner fm"),
        ({"method": "ipm"}, "a blend goes with --method lbfgs"),
        ({"label": "shop", "log_target": False}, "a blend is for a binary label or a number"),
    ],
)
def test_blends_that_are_refused(options, message):
    with pytest.raises(HivemixError, match=message):
        hivemix.train(listings(), **BOTH | options)
