"""The measures of `evaluate`, its groups, and fixed columns. No engine changes what is here."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import logit
from typer.testing import CliRunner

import hivemix
from hivemix import HivemixError
from hivemix.cli import app
from hivemix.evaluation_text import evaluation_lines
from hivemix_core import groups
from tests.piped_engine import PipedEngine
from tests.samples import assert_same, sparse_problem, write_csv, write_lines


@pytest.fixture(scope="module")
def ads():
    random = np.random.default_rng(0)
    ads = pd.DataFrame({"position": random.integers(1, 4, 600), "price": random.random(600)})
    ads["site"], ads["age"] = random.choice(list("abc"), 600), random.integers(18, 80, 600)
    ads["mobile"], ads["day"] = random.random(600) < 0.5, ["2024-01-31", "2024-02-03"] * 300
    ads["y"] = (random.random(600) < 0.6 / ads.position).astype(int)
    return ads


@pytest.fixture(scope="module")
def model(ads):
    return hivemix.train(ads, "y", cross=["position,site", "price,age"], l2=1)


@pytest.fixture(scope="module")
def at_the_top(model):
    return hivemix.Model(model.weights, model.settings | {"fixed": {"position": "1"}})


def test_the_kdd_cups_measures():
    rows = {"ad": list("abcd"), "c": [1, 0, 2, 0], "n": [2, 3, 4, 1]}
    settings = hivemix.train(rows, clicks="c", impressions="n", epochs=1).settings
    names = ["(bias)", "ad#a", "ad#b", "ad#c", "ad#d"]
    weights = pa.table({"feature": names, "weight": logit([0.5, 0.4, 0.1, 0.3, 0.3])})
    result = hivemix.Model(weights, settings).evaluate(rows)
    found = [result[name] for name in ("auc", "nwmae", "wrmse", "calibration")]
    assert found == pytest.approx([0.738095, 0.16, 0.173205, 2.6 / 3], abs=1e-6)
    assert "NWMAE     0.16000" in evaluation_lines(result)


def test_one_class_has_no_entropy_and_no_positives_have_no_calibration(model, ads):
    none, every = (model.evaluate(ads, where=f"y = {y}") for y in (0, 1))
    assert none["normalised_entropy"] is none["calibration"] is every["normalised_entropy"] is None
    assert every["calibration"] == pytest.approx(model.predict(ads)[ads.y == 1].mean())
    assert "NWMAE" not in "".join(evaluation_lines(none))


def test_a_model_with_no_training_rate_is_compared_with_the_rows_own(model, ads):
    training = model.summary | {"method": "imported", "positive_rate": None}
    result = hivemix.Model(model.weights, model.settings | {"training": training}).evaluate(
        ads[:99]
    )
    rate = ads.y[:99].mean()
    entropy = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
    assert result["constant_logloss"] == pytest.approx(entropy)


def counts(result):
    return [(group["value"], group["rows"]) for group in result["groups"]]


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("other", ["42", "42.0", " 9", "042", "NA", ""], {"9": 1, "042": 1, "42": 2, "NA": 1}),
        ("other", [1e22, 42.0, 0.5, 42, -1, None], {"-1": 1, "0.5": 1, "42": 2, "1" + "0" * 22: 1}),
        ("position", ["1", "1.0", "1e0", "+2", "2", "NA"], {"1": 3, "2": 2}),
        ("mobile", ["Yes", "TRUE", "no", "false", "true", None], {"false": 2, "true": 3}),
    ],
)
def test_groups_are_spelled_as_categories_and_sorted(model, ads, column, cells, expected):
    result = model.evaluate(ads[:6].assign(**{column: cells}), by=column, shards=3)
    assert counts(result) == [*expected.items(), (None, 1)]


def test_groups_cross_a_pipe_even_where_a_ranker_has_none(model, ads):
    rows = ads.assign(other="only")
    with PipedEngine() as piped:
        result = model.evaluate(rows, by="other", shards=2, engine=piped)
    assert counts(result) == [("only", 600)]
    assert result["groups"][0]["logloss"] == pytest.approx(result["logloss"])


def test_a_group_of_no_weight_has_no_rates(model, ads):
    result = model.evaluate(ads.assign(w=(ads.site != "a") * 1), weight="w", by="site")
    assert set(result["groups"][0].values()) == {"a", (ads.site == "a").sum(), 0, None}


def test_a_matrix_is_grouped_by_values_and_vw_text_by_its_tags(tmp_path):
    x, y = sparse_problem()
    result = hivemix.train(x, y, epochs=1).evaluate(x, y, by=np.arange(600) % 2)
    assert counts(result) == [("0", 300), ("1", 300)]
    lines = write_lines(tmp_path / "d.vw", ["1 'top |a x", "-1 'top |a y", "-1 |a y"])
    model = hivemix.train(lines, epochs=1)
    assert counts(model.evaluate(lines, by="tag")) == [("top", 2), (None, 1)]
    with pytest.raises(HivemixError, match="only tables have columns"):
        model.evaluate(lines, by="a")
    with pytest.raises(HivemixError, match="needs a model of a table"):
        model.predict(lines, fix="a=x")


@pytest.mark.parametrize(("shards", "most"), [(1, 599), (20, 40), (20, 599)])
def test_too_many_groups_are_refused(model, ads, monkeypatch, shards, most):
    monkeypatch.setattr(groups, "MOST_GROUPS", 600)
    assert len(model.evaluate(ads, by="price", shards=shards, threads=2)["groups"]) == 600
    monkeypatch.setattr(groups, "MOST_GROUPS", most)
    with pytest.raises(HivemixError, match=f"at most {most} distinct values, and 'price'"):
        model.evaluate(ads, by="price", shards=shards, threads=2)


@pytest.mark.parametrize(
    ("by", "message"), [("x", "no column 'x'"), ("list", "one value in a row"), (3, "by is a")]
)
def test_what_cannot_be_grouped_by_is_refused(model, ads, by, message):
    with pytest.raises(HivemixError, match=message):
        model.evaluate(ads.assign(list=[[1]] * 600), by=by)


EVERY = {"position": 2.0, "price": 0.3, "site": "b", "age": 99, "mobile": True, "day": "2024-02-03"}


@pytest.mark.parametrize("names", [*([name] for name in EVERY), list(EVERY)])
def test_fixing_equals_rewriting_the_column(model, ads, names):
    fix = {name: EVERY[name] for name in names}
    expected = model.predict(ads.assign(**fix))
    assert_same(model.predict(ads, fix=fix), expected)
    pairs = [f"{name.upper()}={value}" for name, value in fix.items()]
    assert_same(model.predict(ads.drop(columns=names), fix=pairs), expected)


def test_what_training_fixed_applies_except_to_evaluate(model, at_the_top, ads):
    def rewritten(**fix):
        return model.predict(ads.assign(**fix))

    assert_same(at_the_top.predict(ads.drop(columns="position")), rewritten(position=1))
    assert_same(at_the_top.predict(ads, fix="site=a"), rewritten(position=1, site="a"))
    assert_same(at_the_top.predict(ads, fix={"Position": 3}), rewritten(position=3))
    assert_same(at_the_top.predict(ads, fix=False), rewritten())
    assert at_the_top.evaluate(ads) == model.evaluate(ads)


def test_keep_and_where_see_the_real_column(model, at_the_top, ads, tmp_path):
    at_the_top.write_predictions(ads, tmp_path / "p.csv", "position", where="position > 1")
    written, lower = pd.read_csv(tmp_path / "p.csv"), ads[ads.position > 1]
    assert written.position.tolist() == lower.position.tolist()
    assert_same(written.prediction, model.predict(lower.assign(position=1)))


def test_with_no_header_a_fixed_last_column_cannot_hide_a_missing_label(tmp_path):
    rows = [(i % 2, i % 3, i % 4) for i in range(60)]
    model = hivemix.train(write_csv(tmp_path / "d.csv", "", rows), "c1", epochs=1)
    with pytest.raises(HivemixError, match="no column 'c3'"):
        model.predict(write_csv(tmp_path / "t.csv", "", [r[1:] for r in rows]), fix={"c3": 1})


@pytest.mark.parametrize(
    ("fix", "message"),
    [
        ("position", "takes COL=VALUE"),
        ("y=1", "no such feature column. It has 'position'"),
        (["site=a", "site=b"], "two values"),
        ({"site": "a", "SITE": "b"}, "two values"),
        ({"site": ["a"]}, "one value for 'site'"),
        ("price=cheap", "'price': 'cheap' is not a number"),
        ("age=inf", "not a finite number"),
        ("day=soon", "not a date"),
        ("position=9", "'position' at '9': the model has no weight"),
        ("position=top", "no weight"),
        ("price=", "no weight"),
    ],
)
def test_what_cannot_be_fixed_is_refused(model, ads, fix, message):
    for use in (model.predict, model.evaluate):
        with pytest.raises(HivemixError, match=message):
            use(ads, fix=fix)
    with pytest.raises(HivemixError, match=message):
        model.sql("ads", weights="model", fix=fix)


def test_the_commands(model, at_the_top, ads, tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    ads.replace({"site": {"c": "\x1b[2J"}}).to_csv("d.csv", index=False)
    at_the_top.save("m.parquet")
    for options, fix in (
        ("", {"position": 1}),
        ("--no-fix", {}),
        ("--fix position=2", {"position": 2}),
    ):
        run(f"predict m.parquet d.csv --out p.csv {options}")
        assert_same(pd.read_csv("p.csv").prediction, model.predict("d.csv", fix=fix))
        assert ('"position"' in run(f"sql m.parquet --table t {options}")) == (not fix)
    command = "evaluate m.parquet d.csv --by site --fix position=2"
    result = model.evaluate("d.csv", by="site", fix="position=2")
    assert json.loads(run(f"{command} --json")) == result
    heading, *lines = run(command).splitlines()[-4:]
    assert heading.split()[:3] == ["site", "rows", "weight"]
    assert [line.split()[0] for line in lines] == [r"'\x1b[2J'", "a", "b"]
    assert {len(line) for line in lines} == {len(heading)}
    assert lines[1].endswith(f"{result['groups'][1]['calibration']:.5f}")
