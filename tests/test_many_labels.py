"""Multi-label and multiclass models, against scikit-learn and against one label at a time."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import hivemix
from hivemix import HivemixClassifier, HivemixError
from hivemix.evaluation_text import evaluation_lines
from hivemix.summaries import inspection_lines
from hivemix_core.learners import tiles
from hivemix_core.stages import labels as label_stages
from orchestrator.engines import open_engine
from tests.databases import fresh_name
from tests.samples import (
    as_lists,
    assert_same,
    label_problem,
    matrix_of,
    vector_of,
    write_csv,
    write_libsvm,
    write_lines,
)

X, MARKS, CLASSES = label_problem()
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(MARKS)) / 2
QUICK = {"l2": 2, "epochs": 30}


def exact(x, y, l2, weights=None):
    fitted = LogisticRegression(C=1 / l2, tol=1e-10, max_iter=1000).fit(x, y, weights)
    return np.column_stack([fitted.coef_, fitted.intercept_])


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"site": random.choice(list("pqrs"), 300), "price": random.random(300)})
    for name, site in zip("abc", "pqr", strict=True):
        rows[name] = (random.random(300) < np.where(rows.site == site, 0.8, 0.2)).astype(int)
    return rows


@pytest.fixture(scope="module")
def of_columns(rows):
    return hivemix.train(rows, ["c", "a", "b"], **QUICK)


@pytest.mark.parametrize(
    ("seed", "labels", "shards"), [(0, 1, 1), (1, 5, 3), (2, 16, 2), (3, 35, 4)]
)
def test_labels_are_one_logistic_regression_each(seed, labels, shards):
    x, marks, _ = label_problem(labels=labels, seed=seed)
    model = hivemix.train(x, marks, weight=WEIGHTS, shards=shards, owners=shards, **QUICK)
    expected = np.vstack([exact(x, y, 2, WEIGHTS) for y in marks.T])
    np.testing.assert_allclose(matrix_of(model, 40), expected, atol=5e-3)
    assert_same(model.margins(x) - x @ matrix_of(model, 40)[:, :-1].T, [model.bias] * 400)


@pytest.mark.parametrize(("seed", "labels", "shards"), [(0, 3, 1), (1, 9, 3)])
def test_classes_are_one_softmax(seed, labels, shards):
    x, _, classes = label_problem(labels=labels, seed=seed)
    model = hivemix.train(x, classes, task="multiclass", l2=2, shards=shards, owners=shards)
    expected = LogisticRegression(C=1 / 2, tol=1e-10, max_iter=1000).fit(x, classes)
    assert model.labels == list(map(str, expected.classes_))
    np.testing.assert_allclose(model.predict(x), expected.predict_proba(x), atol=1e-3)


def test_a_shard_that_is_passed_over_in_runs_gives_the_same_model(monkeypatch):
    whole = hivemix.train(X, MARKS, **QUICK)
    monkeypatch.setattr(tiles, "_MARGINS_AT_ONCE", 0)
    monkeypatch.setattr(tiles, "_LEAST_ROWS", 70)
    monkeypatch.setattr(label_stages, "_SAFE_ROWS", 100)
    in_runs = hivemix.train(X, MARKS, **QUICK)
    np.testing.assert_allclose(matrix_of(in_runs, 40), matrix_of(whole, 40), atol=1e-3)


@pytest.mark.parametrize(
    "options", [{"learner": "hinge"}, {"learner": "ranking"}, {"l1": 2}, {"min_count": 25}]
)
def test_other_options_learn_what_they_do_for_one_label(options):
    def raw(model, weights):
        scale = model.summary.get("calibration", {"scale": 1})["scale"]
        return weights[..., :-1] / np.reshape(scale, (-1, 1))

    model = hivemix.train(X, MARKS[:, :3], l2=2, **options)
    singles = [hivemix.train(X, y, l2=2, **options) for y in MARKS.T[:3]]
    expected = np.vstack([raw(single, vector_of(single, 40)) for single in singles])
    np.testing.assert_allclose(raw(model, matrix_of(model, 40)), expected, atol=0.01)
    assert np.array_equal(matrix_of(model, 40)[:, :-1] == 0, expected == 0)
    np.testing.assert_allclose(model.predict(X).mean(axis=0), MARKS[:, :3].mean(axis=0), atol=0.02)


@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
def test_the_chosen_l2_is_nearly_the_best(task):
    x, marks, classes = label_problem(rows=3000)
    y = marks if task == "multilabel" else classes

    def loss(l2):
        model = hivemix.train(x[:600], y[:600], task=task, l2=l2, epochs=l2 and 30)
        return model.evaluate(x[600:], y[600:])["logloss"]

    assert loss(None) < 1.01 * min(map(loss, (0.3, 1, 3, 10)))


@pytest.mark.parametrize("learner", ["logistic", "hinge", "ranking"])
def test_a_label_that_never_varies_is_predicted_so(learner):
    marks = np.column_stack([MARKS[:, 0], np.zeros(400), np.ones(400)])
    model = hivemix.train(X, marks, learner=learner, l2=2)
    np.testing.assert_allclose(model.predict(X)[:, 1:], marks[:, 1:], atol=0.01)
    assert [label["auc"] is None for label in model.evaluate(X, marks)["labels"]] == [0, 1, 1]


def test_every_way_to_give_labels_trains_the_same_model(rows, of_columns, tmp_path):
    features, marks = rows[["site", "price"]], rows[["c", "a", "b"]]
    lists = [[name for name in "abc" if row[name]] for _, row in marks.iterrows()]
    rows.replace({"a": {0: "No", 1: "YES"}}).to_csv(path := tmp_path / "d.csv", index=False)
    expected = pd.DataFrame(of_columns.predict(rows), columns=of_columns.labels)
    for data, label, task in [
        (path, "c, a,b", None),
        (path, ["a", "b", "c"], None),
        (features, marks, None),
        (features.assign(tags=lists), "tags", None),
        (features.assign(tags=[", ".join(each * 2) for each in lists]), "tags", "multilabel"),
    ]:
        model = hivemix.train(data, label, task=task, **QUICK)
        np.testing.assert_allclose(model.predict(rows), expected[model.labels], atol=1e-4)
        assert model.evaluate(data, label)["logloss"] == pytest.approx(
            of_columns.evaluate(rows)["logloss"], abs=1e-5
        )


@pytest.mark.parametrize("layout", ["libsvm", "vw"])
def test_lines_with_lists_of_labels_are_recognised(tmp_path, layout):
    x, marks, _ = label_problem(labels=12)
    heads = [f"{labels} |" if layout == "vw" else labels for labels in as_lists(marks)]
    model = hivemix.train(path := write_libsvm(tmp_path / "d.txt", x, heads), **QUICK)
    assert model.labels == list(map(str, range(12)))
    expected = hivemix.train(x, sparse.csr_array(marks), **QUICK)
    np.testing.assert_allclose(model.predict(x), expected.predict(x), atol=1e-3)
    assert expected.evaluate(path)["logloss"] == pytest.approx(
        expected.evaluate(x, marks)["logloss"]
    )


@pytest.mark.parametrize("others", [[], ["a", "b"]])
def test_a_column_whose_name_has_a_comma_is_still_one_label(rows, tmp_path, others):
    rows[["site", *others]].assign(**{"a,b": rows.c}).to_csv(
        path := tmp_path / "d.csv", index=False
    )
    model = hivemix.train(path, "a,b", **QUICK)
    assert (model.labels, model.summary["positive_rate"]) == ([], pytest.approx(rows.c.mean()))
    with pytest.raises(HivemixError, match="has no column 'z'"):
        hivemix.train(path, "site,z")


def classes_in(tmp_path, counts, **options):
    lines = [(f"s{i % 3}", label) for label, count in counts.items() for i in range(count)]
    path = write_csv(tmp_path / "d.csv", "site,y", lines)
    return hivemix.train(path, "y", **QUICK, **options).labels


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"dog": 30, "cat": 40, "bird": 10}, ["bird", "cat", "dog"]),
        ({"10": 20, "+1": 10, "1.0": 10, "2": 20}, ["1", "2", "10"]),
        ({"0": 30, "1": 30, "2": 30}, ["0", "1", "2"]),
        ({"yes": 30, "No": 30, "1": 30}, []),
    ],
)
def test_classes_that_leave_no_doubt_need_no_task(tmp_path, counts, expected):
    assert classes_in(tmp_path, counts) == expected


@pytest.mark.parametrize(
    "counts",
    [
        {"0": 50, "1": 50, "oops": 1},
        {"0": 200, "1": 200, "2": 10},
        {"0": 50, "1": 50, "NA": 50},
        {"0": 50, "1": 50, "0.5": 50},
        {"ham": 50, "spam": 50},
        {"ham": 50, "spam": 50, "Spam": 50},
        {"cat": 50, "dog": 50, "bird": 50, "dgo": 1},
        {"0": 50, "1": 50, "-1": 50},
    ],
)
def test_doubtful_classes_are_an_error_until_the_task_is_given(tmp_path, counts):
    with pytest.raises(HivemixError, match="--task multiclass"):
        classes_in(tmp_path, counts)
    assert set(classes_in(tmp_path, counts, task="multiclass")) == set(counts)


def test_a_typo_that_the_survey_misses_is_no_class(tmp_path, monkeypatch):
    monkeypatch.setattr("hivemix_core.dealing._SAMPLE_ROWS", 60)
    with pytest.raises(HivemixError, match=r"line 3002, column 'y': 'dgo' is not one of the"):
        classes_in(tmp_path, {"cat": 1000, "dog": 1000, "bird": 1000, "dgo": 1})


@pytest.mark.parametrize("labels", [["0"] * 50 + ["1"] * 50 + ["1,0"], ["0,0", "1,0"] * 50])
def test_a_stray_or_decimal_comma_makes_no_list(tmp_path, labels):
    path = write_lines(tmp_path / "d.libsvm", (f"{label} 1:1" for label in labels))
    with pytest.raises(HivemixError, match=r"line \d+.*is not a label.*--task multilabel"):
        hivemix.train(path)


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("a,b", {"method": "ipm"}, "trained by --method lbfgs"),
        ("site", {"learner": "hinge"}, "multiclass has no learner 'hinge'"),
        ("a,b", {"sample_negatives": 0.5}, "--sample-negatives does not go with a multilabel"),
        ("site", {"epochs": 1}, "needs --epochs 3"),
        ("a,site", {}, "row 1, column 'site': '.' is not a label"),
        (["a", "b"], {"task": "multiclass"}, "takes one --label column"),
        (["a", "z"], {}, "has no column 'z'"),
        ("a", {"task": "many"}, "--task is one of"),
        (["x"] * 299 + [""], {"task": "multiclass"}, "row 300.*Every row needs one"),
        (["x"] * 300, {"task": "multiclass"}, "every row has the same labels"),
        ([""] * 300, {"task": "multilabel"}, "every row has the same labels"),
        (["['x', 'y']"] * 300, {"task": "multilabel"}, "has brackets"),
        (
            [",".join(f"{i}-{j}" for j in range(17)) for i in range(300)],
            {"task": "multilabel"},
            "5,000",
        ),
    ],
)
def test_what_cannot_be_done_is_refused(rows, label, options, message):
    with pytest.raises(HivemixError, match=message):
        hivemix.train(rows, label, **options)


def test_what_takes_one_label_refuses_a_model_of_many(rows, of_columns, tmp_path):
    with pytest.raises(HivemixError, match="--start needs a model of one binary label"):
        hivemix.train(rows, "a", start=of_columns)
    with pytest.raises(HivemixError, match="this model has many labels"):
        hivemix.export_model(of_columns, tmp_path / "weights.tsv")
    with pytest.raises(HivemixError, match="--by does not go with"):
        of_columns.evaluate(rows, by="site")
    with pytest.raises(HivemixError, match="a column for each of the model's labels"):
        of_columns.evaluate(rows, ["a", "b"])
    with pytest.raises(HivemixError, match="cannot keep a column named 'a'"):
        of_columns.write_predictions(rows, tmp_path / "p.csv", keep="a")


def test_labels_are_evaluated_as_scikit_learn_does():
    model = hivemix.train(X, MARKS, **QUICK)
    found, chances = model.evaluate(X, MARKS, weight=WEIGHTS, shards=3), model.predict(X)
    weighted = {"sample_weight": WEIGHTS}
    losses = [metrics.log_loss(y, p, **weighted) for y, p in zip(MARKS.T, chances.T, strict=True)]
    aucs = metrics.roc_auc_score(MARKS, chances, average=None, **weighted)
    assert_same([label["logloss"] for label in found["labels"]], losses)
    assert_same([label["auc"] for label in found["labels"]], aucs)
    hits = np.average(MARKS[np.arange(400), chances.argmax(axis=1)], weights=WEIGHTS)
    overall = [found[name] for name in ("logloss", "auc", "precision_at_1")]
    assert_same(overall, [np.mean(losses), aucs.mean(), hits])
    assert f"log loss  {np.mean(losses):.5f}" in "\n".join(evaluation_lines(found))


def test_classes_are_evaluated_as_scikit_learn_does():
    model = hivemix.train(X, CLASSES, task="multiclass", **QUICK)
    found, chances = model.evaluate(X, CLASSES, shards=2), model.predict(X)
    chances /= chances.sum(axis=1, keepdims=True)
    constant = np.tile(np.bincount(CLASSES) / 400, (400, 1))
    assert_same(found["logloss"], metrics.log_loss(CLASSES, chances))
    assert_same(found["constant_logloss"], metrics.log_loss(CLASSES, constant))
    assert_same(found["accuracy"], metrics.accuracy_score(CLASSES, chances.argmax(axis=1)))
    assert_same(found["auc"], metrics.roc_auc_score(CLASSES, chances, multi_class="ovr"))
    with pytest.raises(HivemixError, match=r"row 1.*'9' is not one of the classes"):
        model.evaluate(X, [9, *CLASSES[1:]])


def test_labels_that_training_never_saw_are_named_and_not_counted(tmp_path):
    model, lists = hivemix.train(X, MARKS, **QUICK), as_lists(MARKS)
    found = model.evaluate(write_libsvm(tmp_path / "d.libsvm", X, [f"{s},77" for s in lists]))
    assert found["unknown_labels"] == ["77"]
    assert_same(found["logloss"], model.evaluate(X, MARKS)["logloss"])


def assert_is(stored, model):
    order = [("label", "ascending"), ("feature", "ascending")]
    assert stored.weights.sort_by(order).equals(model.weights.sort_by(order))
    assert (stored.settings, stored.bias) == (model.settings, model.bias)
    frame = model.weights.to_pandas().query("feature != '(bias)'")
    strongest = frame.loc[frame.weight.abs().nlargest(3).index]
    assert stored.strongest(3).to_pylist() == strongest.to_dict("records")


def test_a_file_holds_a_relation_that_older_releases_refuse(of_columns, tmp_path):
    of_columns.save(path := tmp_path / "m.parquet")
    assert_is(hivemix.load(path), of_columns)
    assert pq.read_table(path).column_names == ["label", "feature", "weight"]
    assert json.loads(pq.read_metadata(path).metadata[b"hivemix"])["format_version"] == 3
    assert "'c', 'a', 'b'" in "\n".join(inspection_lines(of_columns, 3))


def test_a_table_holds_the_relation(spark, of_columns):
    table = fresh_name()
    with open_engine(spark) as engine:
        of_columns.save(table, engine=engine)
        assert_is(hivemix.load(table, engine=engine), of_columns)


def test_a_binary_model_stores_nothing_that_older_releases_do_not_know(rows):
    target = hivemix.train(rows, "a", task="binary", epochs=1).settings["target"]
    assert target == {"label": "a", "clicks": None, "impressions": None, "weight": None}


def test_the_estimator_takes_classes_and_matrices_of_labels():
    words = np.array(list("edcba"))[CLASSES]
    ours, theirs = HivemixClassifier(l2=2).fit(X, words), LogisticRegression(C=0.5, tol=1e-9)
    np.testing.assert_allclose(ours.coef_, theirs.fit(X, words).coef_, atol=5e-3)
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    ours.fit(X, pd.DataFrame(MARKS, columns=list("vwxyz")))
    expected = np.vstack([exact(X, y, 2) for y in MARKS.T])
    np.testing.assert_allclose(np.column_stack([ours.coef_, ours.intercept_]), expected, atol=5e-3)
    assert np.array_equal(ours.predict(X), ours.predict_proba(X) > 0.5)


def test_arrays_of_numbers_could_be_marks_so_they_need_the_task(rows):
    data = pa.table({"site": rows.site, "tags": [[0, 1], [1, 0], [0, 0]] * 100})
    with pytest.raises(HivemixError, match="tags"):
        hivemix.train(data, "tags")
    assert hivemix.train(data, "tags", task="multilabel", **QUICK).labels == ["0", "1"]
