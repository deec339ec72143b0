"""`predict_one`, and `predict` with a model's lasting index, against an engine's batches."""

import copy
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import hivemix
from hivemix import HivemixClassifier, HivemixError
from hivemix_core.features.executor import table_terms
from hivemix_core.features.recipe import Column, Recipe
from hivemix_core.formats.memory import column_of_cell
from hivemix_core.serving.plain_cells import cell_reader, terms_of
from tests.samples import label_problem, rows_of, write_lines

STORED = Path(__file__).with_name("stored")
ROWS = pd.read_csv(STORED / "rows.csv")
RELATIONS = ["linear", "ridge", "ensemble", "fm", "labels", "classes"]

EDGES = {"4": [0.0, 42.0], "32": [-7.0, 0.1, 42.0, 0.30000000000000004, 1.234567890123457e19]}
EDGES["32"].sort()
SCALING = {"low": -5.0, "high": 1e3, "mean": 3.3, "deviation": 7.1}
COLUMNS = [
    *(Column("x", reading) for reading in ("text", "flag", "code", "array")),
    Column("x", "whole", EDGES),
    Column("x", "decimal", EDGES, SCALING),
    Column("x", "array", bias="0"),
    *(Column("x", "date", day_first=order) for order in (True, None)),
    *(Column("x", "words", weighting=weighting) for weighting in ("tfidf", "binary")),
]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_same(found, expected):
    """To the last bit of a float32, or the one before."""
    np.testing.assert_allclose(found, expected, rtol=3e-7, atol=0)


def some_cells(random):
    def joined(*parts, count):
        return ["".join(part[random.integers(len(part))] for part in parts) for _ in range(count)]

    numbers = [0, 42, -7, 10**15, 2**53 + 1, 2**63, 12345678901234570000, 10**30, 10**120]
    numbers += [0.0, -0.0, 42.0, 0.1, 0.1 + 0.2, 1e-4, 1.5e-5, 1e10, 1e15, 1e22, 1e101, np.inf]
    numbers += (random.normal(size=12) * 10.0 ** random.integers(-6, 18, 12)).tolist()
    numbers += (12345678901234570000 + int(gap) for gap in random.integers(-3000, 3000, 8))
    cells = [*numbers, *map(str, numbers), None, np.nan, pd.NA, pd.NaT, True, False, b"a"]
    cells += [kind(42) for kind in (np.int8, np.uint64, np.float32, np.float64, np.str_, Decimal)]
    cells += [np.float32(0.1), np.True_, np.float64("nan"), Decimal("1.50"), Decimal("1.5")]
    cells += ["", " ", "\\N", " \\N", "NA", "Yes", "é", "\uff14\uff12", "42\n", "日本 語"]
    digits, ends = ["", "0", "42", "042"], ["", "", "", "e2", " ", "x"]
    cells += joined(["", "", "-", "+", " "], digits, ["", "", ".", ".0", ".10"], ends, count=60)
    cells += joined(*[["Red", "red", "7.0", " ", " ", "_", "-", "\t", "\\N"]] * 4, count=30)
    letters = "aB7 -é\u0301ß\u0130日カ\u3099\uff76\uff9e😀\ufe0f\u0e01\u0e31\U00020000\U000e0100"
    cells += joined(*[letters] * 6, count=60)
    days = ["2024-02-29", "2024-02-30", "3/4/99", "Jan 3, 2024", "31.12.1999", ""]
    clocks = ["", " 17:45", "T08:00:01.5+09:00", " 1:00 pm", "7:05", " 9:30Z\n"]
    cells += joined(days, clocks, ["", "", " "], count=30)
    for zone in (None, UTC, timezone(timedelta(hours=-9))):
        cells.append(moment := datetime(2024, 1, 1, 23, 59, 59, 5, zone))
        cells.append(pd.Timestamp(moment))
    cells += [date(2024, 3, 1), date(900, 1, 1), time(7, 5), np.datetime64("2024-01-31T05:00:00")]
    items = ["a", "a", "b:2", "c:-1.5e-1", "0", "0:1.0", "0:2", "d: 3", "e:1e16", ":1", "", None]
    cells += [random.choice(items, random.integers(4)).tolist() for _ in range(40)]
    cells += [["a", "0:1.0"], ("a", "b"), [3, 0], [2**70], [0.5, 2.0], [0.5, np.nan], [1, 2.5]]
    cells += [np.array(["a"]), np.array([7, 8]), np.array([0.1], np.float32), np.array([0.1])]
    return [*cells, '["a", "b:2"]', {"a": 2.0}, {}]


def outcome_of(read, cell):
    try:
        return read(cell)
    except HivemixError:
        return "refused"


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: column.reading)
def test_any_cell_has_the_features_that_the_executor_gives_it(column):
    reader = cell_reader(column, None)

    def executed(cell):
        pieces = table_terms(pa.table({"x": column_of_cell("x", cell)}), Recipe([column]))
        terms = [term for piece in pieces for term in rows_of(piece)[0]]
        return list(dict.fromkeys(terms)) if column.weighting == "binary" else terms

    def read(cell):
        return terms_of(reader(cell))

    for cell in some_cells(np.random.default_rng(0)):
        found, expected = outcome_of(read, cell), outcome_of(executed, cell)
        assert sorted(found) == sorted(expected), repr(cell)
        assert column.reading in ("array", "words") or found[0] == expected[0]  # for a cross


def log(rows, seed):
    random = np.random.default_rng(seed)

    def some(values):
        return pa.array(list(values), mask=random.random(rows) < 0.1)

    hours = random.integers(0, 20_000, rows).tolist()
    tags = [["a", "b:2"], ["a", "c", "a:0.5"], [], ["e"]]
    columns = {
        "site": some(random.choice(["a", " b", "7.0", "", "日本", f"new{seed}"], rows)),
        "mobile": some(random.random(rows) < 0.5),
        "position": random.integers(1, 4, rows),
        "user": some(random.zipf(1.3, rows) % 1000),
        "price": some(random.lognormal(0, 3, rows)),
        "at": some(datetime(2023, 1, 1) + timedelta(hours=hour) for hour in hours),
        "tags": some(tags[at] for at in random.integers(4, size=rows)),
        "title": some(" ".join(random.choice(["Red", "old", "né", "bag"], 4)) for _ in hours),
    }
    return pa.table(columns)


@pytest.fixture(scope="module")
def model():
    """Every feature counts, so that a wrong name cannot go unnoticed."""
    crosses = ["site,price", "position,user,at", "tags,mobile"]
    options = {"cross": crosses, "text": "title", "fix": {"position": 1}, "epochs": 1}
    model = hivemix.train(log(600, 0), np.arange(600) % 2, **options)
    weights = np.random.default_rng(0).normal(0, 0.3, len(model.weights))
    return hivemix.Model(model.weights.set_column(1, "weight", [weights]), model.settings)


@pytest.mark.parametrize("fix", [None, False, {"Site": "a", "position": 2.0}])
def test_rows_of_every_reading_with_crosses_and_fixes(model, fix):
    rows = log(200, 1)
    expected = model.predict(rows, fix=fix, engine="local")
    assert_same([model.predict_one(row, fix=fix) for row in rows.to_pylist()], expected)
    frame = rows.to_pandas()
    assert_same(
        [model.predict_one(row, fix=fix) for _, row in frame[:30].iterrows()], expected[:30]
    )
    for count in (1, 50, 200):
        for batch in (rows[:count], frame[:count], rows[:count].to_pydict()):
            assert_same(model.predict(batch, fix=fix), expected[:count])


def test_a_long_table_keeps_its_order_on_threads(model, monkeypatch):
    monkeypatch.setattr("hivemix.in_process._BYTES_AT_ONCE", 0)
    rows = log(9000, 2)
    assert_same(model.predict(rows, threads=2), model.predict(rows, engine="local"))


def test_threads_share_a_model(model):
    rows, fresh = log(300, 3), hivemix.Model(model.weights, model.settings)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(fresh.predict_one, rows.to_pylist() * 5))
    assert_same(found, np.tile(model.predict(rows, engine="local"), 5))


def test_a_model_that_has_scored_can_be_copied(model):
    expected = model.predict_one(row := log(1, 4).to_pylist()[0])
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.predict_one(row) == expected


def test_columns_are_found_as_in_a_table_and_odd_rows_are_scored_too(model):
    row = log(1, 4).to_pylist()[0]
    respelled = {f" {name.upper()}": cell for name, cell in row.items() if name != "position"}
    assert model.predict_one(respelled | {"other": [1]}) == model.predict_one(row)
    for odd in ({"site": "a\0b"}, {"title": "old bag " * 20_000}, {"tags": ["a:1e9"]}):
        batch = {name: [cell] for name, cell in (row | odd).items()}
        assert_same(model.predict_one(row | odd), model.predict(batch, engine="local")[0])


@pytest.mark.parametrize(
    ("change", "fix", "message"),
    [
        (lambda row: row | {"price": "dear"}, None, "column 'price': 'dear' is not a number"),
        (lambda row: {"site": "a"}, None, "has no column 'mobile'"),
        (lambda row: row, {"position": 9}, "cannot fix the column 'position' at '9'"),
        (lambda row: "| a b", None, "a dict of its cells, not a str"),
        (lambda row: pd.DataFrame([row]), None, "For many rows, use predict"),
    ],
)
def test_a_row_that_cannot_be_scored(model, change, fix, message):
    with pytest.raises(HivemixError, match=message):
        model.predict_one(change(log(1, 4).to_pylist()[0]), fix=fix)


def test_a_bad_cell_of_a_batch_is_placed(model):
    rows = log(5, 4).to_pydict() | {"price": ["1", "2", "dear", "4", "5"]}
    with pytest.raises(HivemixError, match="the data, row 3, column 'price'"):
        model.predict(rows)


@pytest.mark.parametrize("name", [*(f"{n}.parquet" for n in RELATIONS), "blend.safetensors"])
def test_every_kind_of_model(name):
    model = hivemix.load(STORED / name)
    expected = model.predict(ROWS, engine="local")
    found = [model.predict_one(row) for row in ROWS.to_dict("records")]
    assert type(found[0]) is (np.ndarray if model.labels else float)
    for each in (found, model.predict(ROWS), model.predict(ROWS)):  # the first batch is reviewed
        assert_same(each, expected)


def test_a_blend_takes_a_fix():
    blend, row = hivemix.load(STORED / "blend.safetensors"), ROWS.iloc[0].to_dict()
    found = blend.predict_one(row, fix={"shop": "a"})
    assert_same(found, blend.predict_one(row | {"shop": "a"}))


def test_a_frame_of_numbers_keeps_every_digit():
    frame = pd.DataFrame({"id": [2**62 + 1, 2**62 + 2] * 4, "x": 0.5, "on": [True, False] * 4})
    model = hivemix.train(frame, [0, 1] * 4, categorical="id", l2=1)
    assert_same(model.predict(frame), model.predict(frame, engine="local"))


def test_a_small_batch_keeps_the_types_that_python_lacks():
    moments = pa.array([datetime(2024, 1, 1), datetime(2024, 1, 2)] * 4, pa.timestamp("s"))
    for column in (moments, pa.array([0.1, 0.2] * 4, pa.float32())):
        model = hivemix.train(rows := pa.table({"x": column}), [0, 1] * 4, categorical="x", l2=1)
        assert_same(model.predict(rows), model.predict(rows, engine="local"))


def some_lines(random, count):
    words = ["a", "b", "c:2", "a:-.5", "é", "7", "(bias)", "x" * 40]
    heads, spaces = ["", "1 ", "-1 2 ", "1 'tag"], ["|u", "|v", "|u:0.5", "|", "|w"]
    return [
        random.choice(heads)
        + " ".join(
            " ".join([space, *random.choice(words, 3)]) for space in random.choice(spaces, 3)
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("options", [{}, {"cross": "u,v", "ignore": "w"}, {"learner": "fm"}])
def test_lines_of_vw_and_libsvm_text(tmp_path, options):
    random = np.random.default_rng(0)
    labelled = [
        f"{i % 2} {line[line.index('|') :]}" for i, line in enumerate(some_lines(random, 99))
    ]
    model = hivemix.train(write_lines(tmp_path / "d.vw", labelled), l2=1, **options)
    if "factors" in model.settings:  # noise would leave it with none
        factors = random.normal(0, 0.3, (len(model.weights), model.settings["factors"]["rank"]))
        lists = pa.array(factors.tolist(), pa.list_(pa.float32()))
        model = hivemix.Model(model.weights.set_column(2, "factors", lists), model.settings)
    libsvm = ["1 7:2 8:1 7:1", "7:-1 # a|b", "0 qid:3 7:1e-1", "1"]
    for name, lines in (("new.vw", some_lines(random, 200)), ("new.libsvm", libsvm)):
        expected = model.predict(write_lines(tmp_path / name, lines))
        found = [model.predict_one(line + "\n" * (i % 2)) for i, line in enumerate(lines)]
        np.testing.assert_allclose(found, expected, rtol=1e-6)
    for line, message in (("1 | a:b", "'a:b' is not a feature"), ("| a\n| b", "one line")):
        with pytest.raises(HivemixError, match=message):
            model.predict_one(line)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_matrices_of_every_kind(task, monkeypatch):
    monkeypatch.setattr("hivemix.in_process._TERMS_AT_ONCE", 500)
    x, marks, classes = label_problem()
    model = hivemix.train(x, marks[:, 0] if task == "binary" else classes, task=task, l2=1)
    dense, wide = x.toarray(), sparse.hstack([x, x], format="csr")
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    kinds = [x[:, :9], x, x.tocoo(), wide, x.astype(np.float32), dense, np.asfortranarray(dense)]
    kinds += [dense > 0, np.where(dense > 1, np.nan, dense), sparse.csr_array((2, 2**31 + 5))]
    for matrix in kinds:
        assert_same(model.predict(matrix), model.predict(matrix, engine="local"))
    for row in (x[5], sparse.csr_array(x)[5], dense[5], dense[5].tolist()):
        assert_same(model.predict_one(row), model.predict(x)[5])
    with pytest.raises(HivemixError, match="one row of a matrix"):
        model.predict_one(x[:2])
    dense[300, 2] = np.inf
    with pytest.raises(HivemixError, match=r"row 301, .* not a finite number"):
        model.predict(dense)


def test_small_batches_are_compared_with_the_training_rows_once(model):
    rows, fresh = log(300, 5).to_pydict(), hivemix.Model(model.weights, model.settings)
    with pytest.warns(UserWarning, match="column 'price' is empty"):
        fresh.predict(rows := rows | {"price": [None] * 300})
    with warnings.catch_warnings(action="error"):
        fresh.predict(rows)


def test_an_estimator_still_refuses_what_scikit_learn_does():
    x, marks, _ = label_problem()
    fitted = HivemixClassifier(l2=1).fit(x, marks[:, 0])
    for bad, message in ((np.full((1, 40), np.nan), "NaN"), (x[:, :39], "39 features")):
        with pytest.raises(ValueError, match=message):
            fitted.predict_proba(bad)
