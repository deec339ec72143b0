"""SGD epochs against a slow, obvious version that is given the same shards and row order."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from hivemix_core.formats.source import Needs, Source
from orchestrator.progress import Progress
from tests.oracles import adagrad, averaged
from tests.samples import sparse_problem, weights_of, write_libsvm


@pytest.fixture
def problem(engine, tmp_path):
    x, y = sparse_problem(rows=300)
    x.data = x.data.clip(-1, 1)
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    rows = [
        ({"(bias)": 1.0} | dict(zip(map(str, row.indices), row.data, strict=True)), label)
        for row, label in zip(x, y, strict=True)
    ]

    def deal(shards):
        hands = [[] for _ in range(shards)]
        for record in engine.collect(
            engine.open(Source(path), Needs(), Progress()).deal(shards, 0)
        ):
            hands[record.key] += [rows[i] for i in record.payload["ids"]]
        return hands

    return path, deal, math.log(y.mean() / (1 - y.mean()))


def test_ipm_averages_over_the_shards_that_saw_a_feature(train, problem):
    (path, deal, bias), (shards, owners, epochs, l2) = problem, (3, 2, 2, 9)
    mixed, losses = {"(bias)": bias}, []
    for epoch in range(1, epochs + 1):
        results = [
            adagrad(rows, mixed, i, epoch, l2 / shards, 0.1) for i, rows in enumerate(deal(shards))
        ]
        mixed = averaged(results)
        losses.append(sum(loss for *_, loss in results) / 300)

    model = train(
        path, method="ipm", epochs=epochs, shards=shards, owners=owners, l2=l2, learning_rate=0.1
    )
    assert weights_of(model) == pytest.approx(mixed, abs=1e-5)
    assert [entry["logloss"] for entry in model.settings["history"]] == pytest.approx(losses, 1e-5)


def test_the_default_first_epoch_adds_evidence(train, problem):
    path, deal, bias = problem
    evidence, masses = Counter(), Counter()
    for shard, rows in enumerate(deal(5)):
        weights, mass, _ = adagrad(rows, {"(bias)": bias}, shard, 1, rate=0.1)
        weights["(bias)"] -= bias
        evidence.update({name: weights[name] * (mass[name] + 2) for name in mass})
        masses.update(mass)
    expected = {name: evidence[name] / (masses[name] + 2) for name in masses}
    expected["(bias)"] += bias
    assert weights_of(
        train(path, epochs=1, shards=5, owners=2, learning_rate=0.1)
    ) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shards", [1, 2, 7, 299, 300])
def test_dealing_gives_every_row_to_one_shard(engine, problem, shards):
    dataset = engine.open(Source(problem[0]), Needs(), Progress())
    for seed in (None, 3):
        records = list(engine.collect(dataset.deal(shards, seed)))
        ids = np.concatenate([record.payload["ids"] for record in records]).tolist()
        assert {record.key for record in records} == set(range(shards))
        assert sorted(ids) == list(range(300))
        assert (ids == sorted(ids)) == (seed is None or shards == 1)


def test_one_epoch_on_long_rows_beats_a_constant(train, evaluate, tmp_path):
    random = np.random.default_rng(0)
    x = sparse.csr_matrix(random.random((2000, 800)) < 0.5).astype(int)
    y = (x[:, 0] + x[:, 1]).toarray().ravel().clip(max=1)
    model = train(write_libsvm(tmp_path / "d.libsvm", x[:1500], y[:1500]), epochs=1)
    result = evaluate(model, write_libsvm(tmp_path / "t.libsvm", x[1500:], y[1500:]))
    assert model.summary["learning_rate"] < 0.03
    assert result["logloss"] < result["constant_logloss"]
