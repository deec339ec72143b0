"""The report's figures and each row's contributions, against the model's own weights."""

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import hivemix
from tests.contribution_samples import contributions_in, shares_in, shares_of
from tests.samples import weights_of


def test_contributions_shares_and_curves(engine, log, tmp_path):
    rows = log[["ad", "day", "y"]]
    model, path = hivemix.train(rows, "y", l2=1, epochs=4), tmp_path / "rows.parquet"
    rows.to_parquet(path)
    weights = weights_of(model)
    names = {column: f"{column}#" + rows[column].astype(str) for column in ("ad", "day")}
    parts = {column: each.map(weights) for column, each in names.items()}

    explained = contributions_in(model.explain(path, 3, engine=engine, shards=2))
    assert explained == [
        {a: weights[a], b: weights[b]} for a, b in zip(*names.values(), strict=True)
    ]

    results = model.report(path, tmp_path / "page.html", engine=engine, shards=2)
    assert shares_in(results) == pytest.approx(shares_of(parts))
    first = results["features"][0]
    assert first["spread"] == pytest.approx(
        np.std((names["ad"] == first["feature"]) * first["weight"])
    )
    _, expected, _ = roc_curve(rows.y, model.predict(rows), drop_intermediate=False)
    np.testing.assert_allclose(results["curves"][0]["ranking"]["true_positive_rate"], expected[1:])
