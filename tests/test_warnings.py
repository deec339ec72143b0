"""Data that can be read, but would give a model or predictions that nobody should trust."""

import warnings

import numpy as np
import pandas as pd
import pytest

import hivemix
from tests.samples import listings, write_lines


def log_of(seed, rows=2000):
    random = np.random.default_rng(seed)
    log = pd.DataFrame({"site": random.choice(["a.com", "b.com", "c.com"], rows)})
    log["user"] = [f"u{n}" for n in random.zipf(1.2, rows)]
    log["session"] = [f"s{n}" for n in random.integers(10**5, size=rows)]
    log["ad"], log["bid"] = random.zipf(1.5, rows).clip(max=10**6), random.lognormal(size=rows)
    log["title"] = listings(rows, seed).title
    log["at"] = pd.Timestamp("2024-01-01") + pd.Timedelta(days=40 * seed)
    log["y"] = (random.random(rows) < np.where(log.site == "a.com", 0.6, 0.05)).astype(int)
    return log


LOG, LATER = log_of(0), log_of(1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with warnings.catch_warnings(action="error", category=UserWarning):
        hivemix.train(LOG, "y", text="title", l2=5, out=(out := tmp_path_factory.mktemp("m") / "m"))
    return hivemix.load(out)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("rows", [1, 30, 300, 2000])
def test_rows_like_the_trainings_raise_no_doubt(model, rows):
    for seed in (1, 2, 3):
        assert "warnings" not in model.evaluate(log_of(seed, rows))


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("site", LATER.site.str.upper(), "other values than in training.*100.0%.*0.0% here"),
        ("user", LATER.user.str[1:], "other values"),
        ("ad", LATER.ad + 10**7, "other values"),
        ("title", "新品 の 時計", "other values"),
        ("bid", LATER.bid * 100, "numbers around"),
        ("bid", LATER.bid / 100, "numbers around"),
        ("bid", np.nan, "is empty in 100% of its cells, and 0% were"),
        ("title", "", "is empty in 100%"),
    ],
)
def test_a_column_that_has_changed_is_reported(model, column, values, message):
    rows = LATER.assign(**{column: values})
    with pytest.warns(UserWarning, match=f"column '{column}' .*{message}"):
        model.predict(rows)
    with pytest.warns(UserWarning):
        assert len(model.evaluate(rows)["warnings"]) == 1


def test_validation_rows_and_a_new_days_are_compared_too(model):
    changed = LATER.assign(site=LATER.site.str.upper())
    for rows, options in ((LOG, {"validation": changed}), (changed, {"start": model})):
        with pytest.warns(UserWarning, match="column 'site' has other values"):
            hivemix.train(rows, "y", epochs=1, **options)


@pytest.mark.parametrize(
    "leak",
    [
        np.where(LOG.y, "clicked", "shown"),
        LOG.y * LOG.bid,
        np.where(LOG.y, [f"order{n}" for n in LOG.index], None),
        LOG.y ^ (LOG.index % 200 == 0),
    ],
    ids=["a word", "revenue", "an order's id", "a copy with slips"],
)
def test_a_column_that_gives_a_binary_label_away(leak):
    with pytest.warns(UserWarning, match="column 'after' all but gives the label away"):
        model = hivemix.train(LOG.assign(after=leak), "y", epochs=1)
    assert len(model.summary["warnings"]) == 1


def test_a_column_that_gives_a_price_or_a_class_away():
    rows = listings()
    with pytest.warns(UserWarning, match="column 'tax' all but"):
        hivemix.train(rows.assign(tax=rows.price / 5), "price", log_target=True, epochs=1)
    with pytest.warns(UserWarning, match="column 'code' all but"):
        hivemix.train(rows.assign(code=rows.shop.str.upper()), "shop", epochs=3)


def test_lines_of_features_are_reviewed_too(tmp_path):
    lines = [f"{y} | {site} {'paid paid' * y}" for y, site in zip(LOG.y, LOG.site, strict=True)]
    with pytest.warns(UserWarning, match="the feature 'paid' all but"):
        model = hivemix.train(write_lines(tmp_path / "d.vw", lines), epochs=1)
    with pytest.warns(UserWarning, match="the data has other values"):
        model.predict(write_lines(tmp_path / "new.vw", [f"|ad {site}" for site in LATER.site]))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("kdd12_click", {"label": "click"}),
        ("criteo", {"label": "c1"}),
        ("avazu", {"label": "click"}),
        ("bank_marketing", {"label": "y"}),
        ("mercari", {"label": "price", "log_target": True, "text": "name", "ignore": "train_id"}),
        *((name, {}) for name in ("a9a", "w8a", "rcv1", "ipinyou")),
    ],
)
def test_public_data_raises_no_doubt(public_data, name, options):
    model = hivemix.train(public_data / name / "train.*", epochs=1, **options)
    assert "warnings" not in model.evaluate(public_data / name / "test.*")
