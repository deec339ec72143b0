"""With `l2` fixed, training reaches scikit-learn's optimum however the work is divided."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import hivemix
from tests.samples import (
    assert_learned_base,
    assert_same,
    base_rows,
    sparse_problem,
    vector_of,
    weights_of,
    write_csv,
    write_libsvm,
    write_lines,
)


def optimum(x, y, l2, weight=None, tol=1e-12):
    oracle = LogisticRegression(C=1 / l2, solver="newton-cholesky", tol=tol, max_iter=1000)
    oracle.fit(x, y, sample_weight=weight)
    return np.append(oracle.coef_, oracle.intercept_)


@pytest.mark.parametrize(("shards", "owners"), [(1, 1), (2, 3), (7, 1), (64, 2), (3, 100)])
def test_every_shard_and_owner_count_reaches_the_optimum(train, tmp_path, shards, owners):
    x, y = sparse_problem()
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    model = train(path, l2=2, shards=shards, owners=owners)
    assert (model.summary["shards"], model.summary["owners"]) == (shards, owners)
    assert model.summary["converged"]
    np.testing.assert_allclose(vector_of(model, 80), optimum(x, y, 2), atol=1e-5)


@pytest.mark.parametrize("l2", [0.01, 1000])
def test_weak_and_strong_penalties_on_sorted_rows(train, tmp_path, l2):
    x, y = sparse_problem(seed=1)
    order = np.argsort(y)
    model = train(write_libsvm(tmp_path / "d.libsvm", x[order], y[order]), l2=l2, shards=4)
    np.testing.assert_allclose(vector_of(model, 80), optimum(x, y, l2), atol=1e-4)


def test_values_of_very_different_sizes(train, predict, tmp_path):
    x, y = sparse_problem(columns=10)
    x = x.multiply(10.0 ** np.arange(-3, 7)).tocsr()
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    best = optimum(x.toarray(), y, 1, tol=1e-8)
    np.testing.assert_allclose(
        predict(train(path, l2=1), path), expit(x @ best[:-1] + best[-1]), atol=1e-4
    )
    assert train(path, epochs=1).summary["validation"]["logloss"] < 0.75


def test_vw_namespaces_and_importance_weights(train, tmp_path):
    x, y = sparse_problem(columns=6)
    weight = np.random.default_rng(0).integers(0, 9, len(y)) / 2
    lines = (
        f"{2 * label - 1} {w} 'row|u:2 a:{row[0] / 2} b:{row[1] / 2} |v a:{row[2]} | a:{row[3]}"
        for label, w, row in zip(y, weight, x.toarray(), strict=True)
    )
    found = weights_of(train(write_lines(tmp_path / "d.vw", lines), l2=3, shards=3))
    names = ["u^a", "u^b", "v^a", "a", "(bias)"]
    assert sorted(found) == sorted(names)
    np.testing.assert_allclose(
        [found[n] for n in names], optimum(x[:, :4], y, 3, weight), atol=1e-5
    )


def test_clicks_with_impressions_weights_and_a_cross(train, tmp_path):
    random = np.random.default_rng(0)
    log = pd.DataFrame({"ad": random.choice(list("abcd"), 90), "slot": random.choice([1, 2], 90)})
    log["shown"], log["w"] = random.integers(0, 400, 90), random.choice([0.5, 1, 3], 90)
    log["clicked"] = random.binomial(log.shown, 0.02 + 0.1 * (log.ad == "a") * log.slot)
    path = write_csv(tmp_path / "d.csv", ",".join(log), log.itertuples(index=False))
    options = {"clicks": "clicked", "impressions": "shown", "weight": "w", "cross": "ad,slot"}
    found = weights_of(train(path, l2=5, shards=3, **options))

    ad, slot = "ad#" + log.ad, "slot#" + log.slot.astype(str)
    x = pd.concat([pd.get_dummies(names) for names in (ad, slot, ad + "&" + slot)], axis=1)
    weight = np.concatenate([log.w * log.clicked, log.w * (log.shown - log.clicked)])
    expected = optimum(pd.concat([x, x]), [1] * 90 + [0] * 90, 5, weight)
    assert len(found) == len(expected)
    np.testing.assert_allclose([found[name] for name in [*x, "(bias)"]], expected, atol=1e-5)


def test_the_chosen_l2_is_the_one_that_the_model_is_fitted_with(train, tmp_path):
    x, y = sparse_problem()
    path = write_libsvm(tmp_path / "d.libsvm", x, y)
    one, many = train(path), train(path, shards=5, owners=2)
    assert one.summary["l2_source"] == "searched"
    assert 0.3 < one.summary["l2"] == many.summary["l2"] < 5  # the planted weights have variance 1
    np.testing.assert_allclose(vector_of(many, 80), optimum(x, y, one.summary["l2"]), atol=1e-5)


@pytest.mark.usefixtures("scripts_on_spark_alone")
def test_the_reported_loss_shows_no_gain_on_noise(train, tmp_path):
    labels = np.random.default_rng(0).integers(2, size=1000)
    path = write_lines(tmp_path / "d.vw", (f"{y} | id{i} u{i % 300}" for i, y in enumerate(labels)))
    for options in ({}, {"l2": 0.1}, {"epochs": 1}, {"method": "ipm", "epochs": 2}):
        validation = train(path, **options).summary["validation"]
        assert validation["constant_logloss"] == pytest.approx(np.log(2), abs=0.005)
        assert validation["logloss"] > validation["constant_logloss"] - 0.003


@pytest.mark.parametrize("epochs", [1, 2, 3, 12])
def test_epochs_count_every_pass_and_the_objective_never_rises(train, tmp_path, epochs):
    model = train(write_libsvm(tmp_path / "d.libsvm", *sparse_problem()), epochs=epochs)
    history = model.settings["history"]
    objectives = [entry["objective"] for entry in history if "objective" in entry]
    assert len(history) == epochs
    assert objectives == sorted(objectives, reverse=True)
    assert (model.summary["l2"] is None) == (epochs == 1)


@pytest.mark.parametrize("options", [{}, {"epochs": 1}, {"method": "ipm", "epochs": 1}])
@pytest.mark.usefixtures("scripts_on_spark_alone")
def test_the_unit_of_the_row_weights_does_not_matter(train, predict, tmp_path, options):
    paths = [
        write_csv(tmp_path / f"{weight}.csv", "site,y,w", [(*row, weight) for row in base_rows()])
        for weight in (1, 1e-6, 1e6)
    ]
    plain, *scaled = (hivemix.train(p, "y", weight="w", **options).predict(p) for p in paths)
    for found in (*scaled, predict(train(paths[-1], "y", weight="w", **options), paths[-1])):
        assert_same(found, plain)
    assert_learned_base(plain, base_rows())


@pytest.mark.parametrize("l2", [None, 0])
def test_separable_data_converges(train, predict, tmp_path, l2):
    path = write_lines(tmp_path / "d.vw", ["1 | sale:2 new", "-1 | old"] * 50)
    model = train(path, l2=l2)
    assert model.summary["converged"]
    assert model.summary["epochs"] < 150
    assert predict(model, path)[:2] == pytest.approx([1, 0], abs=1e-3)
