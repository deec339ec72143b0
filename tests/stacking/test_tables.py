"""Lining up tables and files, and keeping a stacker."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hivemix
from hivemix import HivemixError
from hivemix.stacking.model_names import matched, named
from tests.stacking.samples import MODELS, problem, tables_of, write_problem

OOF = [f"train.{name}.csv" for name in MODELS]
TEST = [f"test.{name}.csv" for name in MODELS]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_problem(tmp_path, problem("binary", 40), problem("binary", 10, seed=1))


def stacked(oof=OOF, labels="train.labels.csv", test=TEST, **options):
    options = {"stacker": "linear", "folds": 2} | options
    hivemix.stack(oof, labels, test=test, out="out.csv", **options)
    return pd.read_csv("out.csv", index_col=0)


def edit(path, change, **saving):
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False, **saving)


def test_avg_is_the_mean_in_the_shape_of_the_first_test_file(files):
    edit("test.a.csv", lambda table: table.iloc[::-1, [0, 3, 1, 2]])
    first, *others = (pd.read_csv(path, index_col=0) for path in TEST)
    expected = (sum(others, first) / 3).reindex_like(first)
    pd.testing.assert_frame_equal(stacked(stacker="avg"), expected)


def test_no_order_of_rows_columns_or_files_matters(files):
    before = stacked(), hivemix.stack(OOF, "train.labels.csv", stacker="linear").summary
    for seed, path in enumerate([*OOF, *TEST, "train.labels.csv"]):
        shuffled = {"frac": 1, "random_state": seed}
        edit(path, lambda table, how=shuffled: table.sample(**how).sample(axis=1, **how))
    pd.testing.assert_frame_equal(stacked(OOF[::-1], test=TEST), before[0], check_like=True)
    assert hivemix.stack(OOF[::-1], "train.labels.csv", stacker="linear").summary == before[1]


def test_files_as_other_tools_save_them(files, tmp_path):
    before = stacked()
    pd.read_csv("train.a.csv").astype({"id": float}).to_parquet("train.a.parquet")
    edit("train.b.csv", lambda table: table.rename(columns=str.upper), sep=";")
    edit("train.c.csv", lambda table: table.rename(columns={"id": "row"}).assign(by="me"))
    edit("train.labels.csv", lambda table: table.assign(remarks="checked"))
    edit("train.labels.csv", lambda t: t.replace({"y0": {"1.0": "Yes", "0.0": "no"}}))
    titled = tmp_path / "train.labels.csv"
    titled.write_text(f"The truth,,,,\n\n{titled.read_text()},,,,\n")
    pd.testing.assert_frame_equal(stacked(["train.a.parquet", *OOF[1:]]), before)


def test_ids_keep_every_character_and_stay_text(files):
    ids = ["0042", "042", "9007199254740992", "9007199254740993", "a,b", "=1+1", *"wxyz"]
    for path in TEST:
        edit(path, lambda table: table.assign(id=ids))
    assert list(stacked().index) == [*ids[:5], "'=1+1", *"wxyz"]


def test_ids_and_labels_that_were_guarded_as_formulas_still_match(files):
    before = stacked()
    for path in (*OOF, *TEST, "train.labels.csv"):
        at = "'@" if ".a." in path else "@"
        edit(path, lambda t, at=at: t.assign(id=at + t.id).rename(columns={"y0": f"{at}y0"}))
    np.testing.assert_allclose(stacked(), before)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_lone_column_is_the_lone_label_whatever_its_name(task):
    models, labels = tables_of(rows := problem(task, 40, 1))
    models = {name: t.set_axis(["row", "prediction"], axis=1) for name, t in models.items()}
    stacker = hivemix.stack(models, labels, stacker="avg")
    result = stacker.predict(models)
    assert (stacker.summary["task"], result.column_names) == (task, ["row", "prediction"])
    assert result["prediction"].to_numpy() == pytest.approx(rows.predictions[:, 0].mean(1))


def test_the_labels_may_come_from_a_wider_table_with_groups():
    models, labels = tables_of(problem("binary", 40, 1))
    plain = hivemix.stack(models, labels, stacker="avg").summary
    wide = labels.assign(user=list("abcdefgh") * 5, note="x").rename(columns={"id": "key"})
    models = {n: t.assign(prediction=t.y0, y0=labels.y0) for n, t in models.items()}
    options = {"id": "key", "label": "y0", "group": "USER", "stacker": "avg"}
    assert hivemix.stack(models, wide.iloc[:, ::-1], **options).summary == plain | {"groups": 8}


def test_classes_may_be_one_column_or_a_column_each():
    models, labels = tables_of(rows := problem("multiclass", 60))
    classes = {"id": labels.id, "kind": [f"y{i}" for i in rows.targets.argmax(1)]}
    wide, narrow = (hivemix.stack(models, y, stacker="linear") for y in (labels, classes))
    assert wide.summary == narrow.summary
    assert wide.summary["task"] == "multiclass"
    assert sum(np.array(column) for column in narrow.predict(models).columns[1:]) == pytest.approx(
        1
    )


def test_three_valued_labels_are_quantities():
    models, labels = tables_of(problem("regression", 30, 1))
    labels["y0"] = [-1, 0, 1] * 10
    assert hivemix.stack(models, labels, stacker="avg").summary["task"] == "regression"


@pytest.mark.parametrize("typo", [2, 11, -1, 0.1])
def test_a_typo_among_binary_labels_does_not_make_a_regression(typo):
    models, labels = tables_of(problem("binary", 40))
    labels.loc[7, "y1"] = typo
    with pytest.raises(HivemixError, match=r"column 'y1'.*out of place.*--task regression"):
        hivemix.stack(models, labels, stacker="avg")
    assert hivemix.stack(models, labels, stacker="avg", task="regression").summary["rows"] == 40


def cell(column, value):
    return lambda table: table.assign(**{column: table[column].mask(table.index == 7, value)})


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        (
            "train.b.csv",
            lambda t: t.drop(7),
            "train.b.csv has no row for the id '7', which train.l",
        ),
        ("train.labels.csv", lambda t: t.drop(7), "labels.csv has no row for the id '7', which"),
        ("test.a.csv", lambda t: t.drop(7), "test.a.csv has no row for the id '5007'"),
        ("test.c.csv", lambda t: t.drop(7), "test.c.csv has no row for the id '5007'"),
        ("train.b.csv", cell("id", "3"), "train.b.csv, line 9, column 'id': '3' is an earlier"),
        ("train.b.csv", cell("id", ""), "line 9, column 'id': '' is missing"),
        ("train.b.csv", lambda t: t.drop(columns="y1"), "b.csv has no column for the label 'y1'"),
        ("test.b.csv", lambda t: t.drop(columns="y1"), "b.csv has no column for the label 'y1'"),
        ("train.labels.csv", lambda t: t.drop(columns="y1"), "train.a.csv predicts 'y1', but"),
        ("train.labels.csv", lambda t: t[["id", "y0"]], "train.a.csv predicts 'y1', 'y2', but"),
        ("train.b.csv", lambda t: t[["id"]], "must be a table with an id column and"),
        ("train.b.csv", lambda t: t[:0], "no rows in train.b.csv"),
        ("train.b.csv", cell("y1", "1.5"), "line 9, column 'y1': '1.5' is not a probability"),
        ("test.b.csv", cell("y1", "NaN"), "test.b.csv, line 9, column 'y1': 'NaN' is missing"),
        ("test.b.csv", cell("y1", "inf"), "'inf' is not a finite number"),
        ("train.labels.csv", cell("y1", "oops"), "line 9, column 'y1': 'oops' is not a label"),
        ("train.labels.csv", cell("y1", ""), "line 9, column 'y1': '' is"),
    ],
)
def test_a_flaw_in_a_file_is_named_and_nothing_is_written(files, tmp_path, path, change, message):
    edit(path, change)
    with pytest.raises(HivemixError, match=message):
        stacked(save="saved")
    assert not {"out.csv", "saved"} & {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": TEST[:2]}, "no test predictions of the model 'c'"),
        ({"test": TEST[1:2]}, "no test predictions of the model 'a', 'c'"),
        ({"oof": OOF[:2]}, "no out-of-fold predictions of the model 'c'"),
        ({"oof": OOF + OOF[:1]}, "both of the model"),
        ({"oof": "train.*.csv"}, "train.labels.csv holds the labels"),
        ({"oof": []}, "at least one model"),
        ({"test": None}, "--test and --out go together"),
        ({"save": "out.csv"}, "need a file each"),
        ({"save": "train.b.csv"}, "would destroy it"),
        ({"stacker": "forest"}, "--stacker is all, or one or more of avg"),
        ({"task": "multiclass"}, "train.a.csv, line 2: these probabilities do not sum to 1"),
        ({"task": "ranking"}, "--task is one of"),
        ({"group": "user"}, "no column for the group 'user'"),
        ({"group": "y0", "folds": 3}, "--folds 3 needs that many groups, and there are 2"),
        ({"folds": 41}, "--folds 41 needs that many rows"),
        ({"seeds": 0}, "--seeds is a whole number from 1 up"),
        ({"id": "key"}, "has no column 'key'"),
    ],
)
def test_a_wrong_option_is_named(files, options, message):
    with pytest.raises(HivemixError, match=message):
        stacked(**options)


@pytest.mark.parametrize(
    ("oof", "names", "test"),
    [
        ("d/train.a.csv.gz d/train.b.csv.gz", "a b", "e/test.a.parquet e/test.b.csv"),
        ("lgb_oof.csv lgb_big_oof.csv", "lgb lgb_big", "sub_lgb.csv sub_lgb_big.csv"),
        ("xgb/oof.csv nn/oof.csv", "xgb nn", "xgb/test.csv nn/test.csv"),
        ("oof1.csv oof10.csv", "1 10", "test1.csv test10.csv"),
        ("oof_NN.csv oof_xgb.csv", "NN xgb", "nn_final.csv v2-xgb.csv"),
        ("p=x.csv q=y.csv", "p q", "p=y2.csv q=x2.csv"),
    ],
)
def test_test_files_find_their_models_by_name(oof, names, test):
    assert list(named(oof.split())) == names.split()
    found = matched(test.split()[::-1], names.split())
    assert list(found.values()) == [path.rpartition("=")[2] for path in test.split()]


def test_files_that_name_no_model_are_taken_in_order_but_not_if_some_do():
    assert matched(["y.csv", "x.csv"], ["a", "b"]) == {"a": "y.csv", "b": "x.csv"}
    with pytest.raises(HivemixError, match=r"of the model 'b', and no .* of the model 'x'"):
        matched(["a.csv", "x.csv"], ["a", "b"])


@pytest.mark.parametrize("stacker", ["avg", "weights", "linear"])
def test_a_saved_stacker_predicts_the_same(files, stacker):
    fitted = hivemix.stack(OOF, "train.labels.csv", stacker=stacker, save="saved")
    loaded = hivemix.load_stacker("saved")
    assert (loaded.predict(TEST[::-1]), loaded.summary) == (fitted.predict(TEST), fitted.summary)
    loaded.write_predictions(TEST, "out.parquet")
    assert pq.read_table("out.parquet") == fitted.predict(TEST)


def test_a_damaged_file_is_refused_or_reads_the_same(files, tmp_path):
    good = hivemix.stack(OOF, "train.labels.csv", stacker="linear", save="saved")
    whole = (tmp_path / "saved").read_bytes()
    flipped = (whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(0, len(whole), 7))
    refused = 0
    for damaged in (b"", whole[:-1], whole[: len(whole) // 2], *flipped):
        (tmp_path / "saved").write_bytes(damaged)
        try:
            loaded = hivemix.load_stacker("saved")
        except HivemixError as error:
            refused += "saved is" in str(error)
        else:
            assert (loaded.summary, loaded._layout) == (good.summary, good._layout)
            assert np.array_equal(loaded._blend.plain["linear"], good._blend.plain["linear"])
    assert refused > 100


def test_a_newer_file_and_a_foreign_one_are_refused(files):
    hivemix.stack(OOF, "train.labels.csv", stacker="avg", save="saved")
    table = pq.read_table("saved")
    header = json.loads(table.schema.metadata[b"hivemix.stacker"]) | {"format_version": 2}
    pq.write_table(table.replace_schema_metadata({"hivemix.stacker": json.dumps(header)}), "newer")
    pq.write_table(table.replace_schema_metadata(), "foreign")
    for path, message in (("newer", "version 2, .* Upgrade"), ("foreign", "not one"), ("x", "no ")):
        with pytest.raises(HivemixError, match=message):
            hivemix.load_stacker(path)
