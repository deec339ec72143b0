import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error, root_mean_squared_log_error

import hivemix
from tests.oracles import text_features
from tests.samples import listings

TEXT = {"label": "price", "log_target": True, "text": "title"}


@pytest.fixture
def files(tmp_path):
    for name, seed in (("train", 0), ("test", 1)):
        listings(seed=seed).to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path / "train.csv", tmp_path / "test.csv"


@pytest.mark.parametrize("weighting", ["tfidf", "binary"])
def test_ridge_on_text_is_scikit_learns(train, predict, evaluate, files, weighting):
    seen, unseen = listings(), listings(seed=1)

    def features(rows):
        words, _ = text_features(seen.title, rows.title, weighting)
        return np.hstack([words, pd.get_dummies(rows.shop)])

    oracle = Ridge(alpha=2).fit(features(seen), np.log1p(seen.price))
    expected = np.expm1(oracle.predict(features(unseen)))
    model = train(files[0], **TEXT, weighting=weighting, l2=2, shards=3, owners=2)
    np.testing.assert_allclose(predict(model, files[1]), expected, rtol=1e-3)
    result = evaluate(model, files[1])
    assert result["rmse"] == pytest.approx(root_mean_squared_error(unseen.price, expected), 1e-3)
    rmsle = root_mean_squared_log_error(unseen.price, expected)
    assert result["rmsle"] == pytest.approx(rmsle, 1e-3)


def test_a_blend_is_the_same_on_every_engine(train, predict, files, tmp_path):
    options = TEXT | {"weighting": "tfidf,binary", "l2": 1, "epochs": 6, "shards": 2, "owners": 1}
    train(files[0], **options, out=tmp_path / "blend")
    expected = hivemix.train(files[0], **options).predict(files[1])
    np.testing.assert_allclose(predict(hivemix.load(tmp_path / "blend"), files[1]), expected, 1e-6)
