"""Hivemall's model tables as files, in and out, and its bias feature."""

import gzip
import json

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import log_loss

import hivemix
from hivemix import HivemixError, export_model, import_model
from hivemix.hivemall import ExportWarning
from tests.hivemall_samples import NAMES, add_bias, clicks, feature_hashing, scoring_query
from tests.samples import weights_of
from tests.test_cli import run  # noqa: F401

ARRAYS, LABELS = clicks()
WEIGHTS = {name: (i - 4) / 8 for i, name in enumerate([*NAMES, "price"])} | {"0": -1.25}
EXPECTED = scoring_query(WEIGHTS, add_bias(ARRAYS))


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def relation(weights):
    return pd.DataFrame({"feature": weights.keys(), "weight": np.float32([*weights.values()])})


def hive_text(*columns):
    return "".join("\x01".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def dumped(folder, kind):
    rows, path = relation(WEIGHTS).assign(covar=0.5), folder / f"dump.{kind}"
    match kind:
        case "parquet":
            rows[["covar", "weight", "feature"]].to_parquet(path)
        case "csv":
            rows.to_csv(path, index=False)
        case "tsv":
            rows.add_prefix("model.").to_csv(path, sep="\t", index=False)
        case "txt":
            rows[["feature", "weight"]].to_csv(path, index=False, header=False)
        case "hive":
            path.mkdir()
            (path / "000000_0").write_text(hive_text(*rows[3:4].to_numpy().T))
            (path / "000001_0").touch()
            others = hive_text(*rows.drop(3).to_numpy().T)
            (path / "000002_0.gz").write_bytes(gzip.compress(others.encode()))
    return path


@pytest.mark.parametrize("kind", ["parquet", "csv", "tsv", "txt", "hive"])
def test_a_dump_gives_hivemalls_scores_with_or_without_add_bias(tmp_path, kind):
    import_model(dumped(tmp_path, kind), tmp_path / "m.parquet", features="fv")
    model = hivemix.load(tmp_path / "m.parquet")
    assert model.bias == -1.25
    assert model.summary["features"] == len(WEIGHTS) - 2  # one weight is 0
    for arrays in (ARRAYS, add_bias(ARRAYS), add_bias(ARRAYS, "0")):
        assert model.predict({"fv": arrays}) == close(EXPECTED)
        database = duckdb.connect()
        database.register("t", pa.table({"id": range(len(arrays)), "fv": arrays}))
        assert [p for _, p in sorted(database.sql(model.sql("t", "id")).fetchall())] == close(
            EXPECTED
        )
    scores = model.evaluate({"fv": ARRAYS}, LABELS)
    assert scores["logloss"] == close(log_loss(LABELS, EXPECTED))


def test_the_bias_may_have_another_name_or_be_absent(tmp_path):
    weights, arrays = {-1: -2.0, 0: 0.5, 3: 1.0}, [[3], [0, 3], [9], []]
    named = {str(name): weight for name, weight in weights.items()}
    model = import_model(relation(weights), bias=-1)
    expected = scoring_query(named, add_bias(arrays, -1))
    assert model.predict({"features": arrays}) == close(expected)
    assert model.predict({"features": add_bias(arrays, -1)}) == close(expected)
    assert export_model(model, tmp_path / "out.parquet") == "-1"

    model = import_model(relation(weights), bias=None)
    assert model.predict({"features": arrays}) == close(scoring_query(named, arrays))
    assert import_model(relation({3: 1.0})).predict({"features": [["0:5"]]}) == close([0.5])


def test_a_value_on_the_bias_is_refused_and_not_dropped():
    with pytest.raises(HivemixError, match=r"row 2.*must be 1, not 0\.5.*--no-bias"):
        import_model(relation(WEIGHTS)).predict({"features": [["0"], ["7", "0:0.5"]]})


@pytest.mark.parametrize(
    "text",
    [
        "feature;weight\na,b;0.5\n0;-1.25\n",
        "Feature;Weight\r\na,b;0,5\r\n0;-1,25\r\n",
        "a,b;0,5\n0;-1,25\n",
        'feature,weight,\n"a,b",0.5,\n0,-1.25,\n',
    ],
)
def test_a_dump_that_a_spreadsheet_saved(tmp_path, text):
    (tmp_path / "w.csv").write_text(text, newline="")
    assert weights_of(import_model(tmp_path / "w.csv")) == {"(bias)": -1.25, "a,b": 0.5}


def test_the_column_of_arrays_may_be_known_by_its_place():
    model = import_model(
        pa.table({"feature": list(WEIGHTS), "weight": list(WEIGHTS.values())}), features="c1"
    )
    np.testing.assert_allclose(model.predict({"c1": ARRAYS}), EXPECTED, atol=1e-6)


def test_a_hashed_model_scores_raw_arrays():
    weights = {str(slot): slot / 10 - 0.4 for slot in range(8)}
    arrays = [*ARRAYS, ["0:2"], []]
    expected = scoring_query(weights, [feature_hashing(items, 7) for items in add_bias(arrays)])
    model = import_model(relation(weights), hashing=7)
    mixed = [[*items, "0:1.0"] if i % 2 else items for i, items in enumerate(arrays)]
    assert model.predict({"features": mixed}) == close(expected)


@pytest.mark.parametrize(
    ("text", "options", "problem"),
    [
        ("a\x010.5\na\x010.7\n", {}, r"repeats features.*avg\(weight\)"),
        ("a\x010.5\nb\x01\\N\n", {}, "line 2.*not a finite number"),
        ("feature,weight\na,1\nb,NaN\n", {}, "line 3.*not a finite number"),
        ("a\tInfinity\nb\t1\n", {}, "line 1.*not a finite number"),
        ("a\tNULL\n", {}, "line 1.*not a finite number"),
        ("\\N\x010.5\n", {}, "not a feature's name"),
        ("label,feature,weight\n1,a,0.5\n", {}, "multiclass"),
        ("1\x015\x010.5\n2\x015\x01-0.5\n", {}, "multiclass"),
        ("1\x015\x010.5\n1\x016\x010.5\n", {}, "each class's"),
        ("feature\tWi\tVif\n1\t0.5\t[0.1]\n", {}, "factorisation machine"),
        ("0\x010.1\x01\\N\n1\x010.5\x010.1\x020.2\n", {}, "factorisation machine"),
        ("id,x,y\n1,2,3\n", {}, "needs the columns feature and weight"),
        ("a 0.5\n", {}, "not Parquet"),
        ("", {}, "no weights"),
        ("feature,weight\n", {}, "no weights"),
        ("(bias),1\n0,1\n", {}, "both"),
        ("a,1\n", {"bias": -1}, "no feature '-1'"),
        ("a,1\n", {"hashing": 10}, "not hashed into 10"),
        ("11,1\n", {"hashing": 10}, "not hashed into 10"),
        ("1,1\n", {"hashing": 0}, "from 1 to"),
    ],
)
def test_what_is_not_one_linear_model_is_refused(tmp_path, text, options, problem):
    (tmp_path / "dump").write_text(text)
    with pytest.raises(HivemixError, match=problem):
        import_model(tmp_path / "dump", tmp_path / "m.parquet", **options)
    assert not (tmp_path / "m.parquet").exists()


def read_export(path):
    if path.suffix == ".parquet":
        return dict(zip(*pq.read_table(path).to_pydict().values(), strict=True))
    if path.suffix:
        rows = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", dtype={"feature": str})
        return dict(zip(rows.feature, rows.weight, strict=True))
    pairs = (line.split("\x01") for line in path.read_text().splitlines())
    return {name: float(weight) for name, weight in pairs}


@pytest.mark.parametrize("name", ["w.parquet", "w.csv", "w.tsv", "000000_0"])
@pytest.mark.parametrize("arrays", [ARRAYS, add_bias(ARRAYS)], ids=["raw", "add_bias"])
def test_hivemalls_query_gives_our_predictions_from_an_export(tmp_path, arrays, name):
    model = hivemix.train({"features": arrays}, LABELS, epochs=1)
    ours = model.predict({"features": ARRAYS})
    assert model.predict({"features": add_bias(ARRAYS)}) == close(ours)
    assert export_model(model, tmp_path / name) == "0"
    assert scoring_query(read_export(tmp_path / name), add_bias(ARRAYS)) == close(ours)
    assert import_model(tmp_path / name).weights.equals(model.weights)


@pytest.mark.parametrize("arrays", [ARRAYS, [[1 + i % 3, 7] for i in range(len(LABELS))]])
def test_add_bias_changes_nothing_in_training(arrays):
    biased = add_bias(arrays, "0:1.0" if arrays is ARRAYS else 0)
    plain, model = (hivemix.train({"x": each}, LABELS, epochs=1) for each in (arrays, biased))
    assert model.weights.equals(plain.weights)
    assert "bias" not in plain.settings["recipe"]["columns"][0]


def test_an_ordinary_zero_is_never_exported_as_the_bias(tmp_path):
    ids = [[i % 3, 7] for i in range(len(LABELS))]
    lines = (f"{label} {i % 3}:1 7:1\n" for i, label in enumerate(LABELS))
    (text := tmp_path / "d.libsvm").write_text("".join(lines))
    values = [[f"0:{i % 3}"] for i in range(len(LABELS))]
    unused_first = np.array([[0.0, i % 3] for i in range(len(LABELS))])
    models = [
        hivemix.train(data, LABELS, l2=1) for data in ({"x": ids}, {"x": values}, unused_first)
    ]
    for model in [*models, hivemix.train(text, l2=1)]:
        with pytest.raises(HivemixError, match=r"ordinary feature.*--bias -1"):
            export_model(model, tmp_path / "w.parquet")
    export_model(models[0], tmp_path / "w.parquet", bias=-1)
    theirs = scoring_query(read_export(tmp_path / "w.parquet"), add_bias(ids, -1))
    assert theirs == close(models[0].predict({"x": ids}))


def test_export_says_what_hivemall_cannot_do(tmp_path, log):
    model = hivemix.train(log[["ad", "price", "y"]], "y", l2=1, out=tmp_path / "m.parquet")
    with pytest.warns(ExportWarning) as raised:
        export_model(model, tmp_path / "w.parquet")
    assert "'ad' are named column#value" in str(raised[0].message)
    assert "cannot rebuild the features of 'price'" in str(raised[1].message)
    with pytest.raises(HivemixError, match="Hive's text cannot hold"):
        export_model(model, tmp_path / "w")
    with pytest.raises(HivemixError, match="would destroy it"):
        export_model(model, tmp_path / "m.parquet")
    model.settings["ensemble"] = {"models": 2, "mix": "avg"}
    with pytest.raises(HivemixError, match="members' predictions"):
        export_model(model, tmp_path / "w.parquet")


def test_the_commands(run, tmp_path):  # noqa: F811
    said = run(f"import {dumped(tmp_path, 'hive')} --out m.parquet --features fv")
    assert "10 features and a bias of -1.2500" in said
    assert json.loads(run("inspect m.parquet --json"))["training"]["method"] == "imported"
    assert "the feature 0" in run("export m.parquet --out w.csv")
    assert read_export(tmp_path / "w.csv") == {name: w for name, w in WEIGHTS.items() if w}
    assert json.loads(run("export m.parquet --out w.csv --json")) == {"out": "w.csv", "bias": "0"}
    assert json.loads(run("import w.csv --out m.parquet --json"))["bias"] == -1.25
    assert json.loads(run("copy m.parquet --out n.parquet --json")) == {"out": "n.parquet"}
    assert "not both" in run("import w.csv --out m.parquet --bias 1 --no-bias", status=1)


def test_training_continues_from_an_imported_model(tmp_path):
    start = import_model(relation(WEIGHTS | {"retired": 2.0}))
    rows = {"rowid": range(len(LABELS)), "features": add_bias(ARRAYS), "label": LABELS}
    model = hivemix.train(rows, "label", start=start, l2=1)
    export_model(model, tmp_path / "w.parquet")
    weights = read_export(tmp_path / "w.parquet")
    assert weights.keys() == {*WEIGHTS, "retired"}
    assert weights["retired"] == 2
    ours = model.predict({"features": ARRAYS})
    assert scoring_query(weights, add_bias(ARRAYS)) == close(ours)
    assert log_loss(LABELS, ours) < log_loss(LABELS, EXPECTED) - 0.05


def test_training_continues_in_the_hashed_slots():
    start = import_model(relation({0: -1.0, 5: 0.5}), hashing=1000)
    model = hivemix.train({"features": ARRAYS}, LABELS, start=start, l2=1)
    slots = {item.partition(":")[0] for items in ARRAYS for item in feature_hashing(items, 1000)}
    assert set(model.weights["feature"].to_pylist()) == {*slots, "5", "(bias)"}
    assert model.evaluate({"features": ARRAYS}, LABELS)["auc"] > 0.7
