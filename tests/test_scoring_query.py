"""`hivemix sql` against `predict`, on real DuckDB, Spark and Hive."""

from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hivemix
from hivemix import HivemixError
from hivemix_core.features.executor import table_terms
from hivemix_core.features.recipe import Recipe
from orchestrator.sql.names import Name
from orchestrator.sql.quoting import quote
from tests.databases import DuckDB, open_database
from tests.ensembles import ensemble_like
from tests.factor_samples import ratings
from tests.samples import assert_same, base_rows, listings, write_lines

AWKWARD = ["it's", 'a "b"', "c\\d", "e;f", "${env:HOME}", "--", "\t\n\r\a\x01", "日本😀", "%s", "`"]


@pytest.fixture(scope="module", params=["duckdb", "spark", "hive"])
def database(request, tmp_path_factory):
    return open_database(request, tmp_path_factory.mktemp("tables"))


def scored(database, model, rows, **options):
    """The query's predictions in the rows' order, NaN where it gives NULL."""
    rows = pa.table(rows)
    table = database.load(rows.append_column("place", pa.array(range(len(rows)))))
    weights = database.load(model.weights)
    found = sorted(
        database.rows(
            model.sql(table, "place", dialect=database.dialect, weights=weights, **options)
        )
    )
    assert [place for place, _ in found] == list(range(len(rows)))
    return np.array([prediction for _, prediction in found], float)


def with_random_weights(columns, **options):
    """A model in which every feature counts, so that a wrong name cannot go unnoticed."""
    rows = len(next(iter(columns.values())))
    model = hivemix.train(columns, np.arange(rows) % 2, epochs=1, **options)
    weights = np.random.default_rng(0).normal(0, 0.3, len(model.weights))
    return hivemix.Model(model.weights.set_column(1, "weight", [weights]), model.settings)


def readings(model):
    return [column["reading"] for column in model.settings["recipe"]["columns"]]


def test_typed_columns_with_buckets_and_crosses(database):
    random = np.random.default_rng(0)

    def log(rows):
        def some(values, kind=None):
            return pa.array(list(values), kind, mask=random.random(rows) < 0.1)

        moments = [
            datetime(2023, 1, 1) + timedelta(hours=int(h)) for h in random.integers(0, 2e4, rows)
        ]
        return {
            "site": some(random.choice([*AWKWARD, "NULL", "", " a ", "7.0", "\\N"], rows)),
            "mobile": some(random.random(rows) < 0.5),
            "bid": some(random.choice([1e-7, 0.5, 2, 1e7, 1.5e22, -3], rows)),
            "user": some(random.zipf(1.3, rows) * 10**6 % 10**15),
            "price": some(random.lognormal(0, 3, rows)),
            "ratio": some(random.random(rows), pa.float32()),
            "cost": some(Decimal(int(cents)) / 100 for cents in random.integers(0, 9999, rows)),
            "at": some(moments),
            "day": some(moment.date() for moment in moments),
        }

    model = with_random_weights(log(600), cross=["site,price", "mobile,user,at"])
    assert set(readings(model)) == {"text", "flag", "code", "whole", "decimal", "date"}
    rows = log(300)
    assert_same(scored(database, model, rows), model.predict(rows))


def test_text_columns_in_every_spelling(database):
    numbers = [
        "42",
        "42.0",
        "4.2E1",
        "+42",
        "042",
        "042.0",
        "-042",
        "-0",
        "0.0",
        ".5",
        "5.",
        "-1.50",
        "1e-3",
        "1e+45",
        "1200e-2",
        "NA",
        "?",
        "\\N",
    ]
    ids = [str(10**19 + 7919**4 * i**2 + i) for i in range(60)]
    days = ["2024-01-31", "2024/2/29 23:59:01", "31.12.1999", "5 Mar 2021", "1 September 2022 7:05"]
    days += ["09-Oct-68", "Jan 3, 2024 12:30 AM", "March 1, 2100 1:00pm", "13/02/2024", "1-2-2024"]
    days += ["2024-06-01T08:00:00+09:00", "17:45", "3/4/99", ""]
    columns = {
        "it's a `code`": [*numbers, "word"],
        "whole": [*numbers, *ids],
        "flag": ["Yes", "no", "TRUE", " false ", ""],
        "when": days,
    }
    rows = {name: [cells[i % len(cells)] for i in range(400)] for name, cells in columns.items()}
    clean = {name: cells * 2 for name, cells in rows.items()}
    clean["it's a `code`"] = [
        c.replace("042", "42").replace("word", "1") for c in clean["it's a `code`"]
    ]
    clean["whole"] = [
        c if c in (*ids, "42", "NA", "-0", "1200e-2") else "-42" for c in clean["whole"]
    ]
    model = with_random_weights(clean, day_first=True)
    assert readings(model) == ["code", "whole", "flag", "date"]
    assert_same(scored(database, model, rows), model.predict(rows))


@pytest.mark.parametrize("most_joins", [0, 100])
def test_both_of_duckdbs_queries_read_typed_numbers_and_keep_any_column(
    tmp_path, monkeypatch, most_joins
):
    monkeypatch.setattr("orchestrator.sql.scoring_query._MOST_JOINS", most_joins)
    reals = [42.0, -0.0, 0.5, 1e15, 1e22, np.nan, None, *range(100, 133)]
    ids = pa.array([None, *(2**64 - 7919**4 * i for i in range(1, 40))], pa.uint64())
    rows = {"weight": reals, "listed": ids, "text_1": np.arange(40) / 7, "s": ["a", " b"] * 20}
    model = with_random_weights(rows, categorical="weight")
    assert readings(model) == ["code", "whole", "decimal", "text"]
    database = DuckDB(tmp_path)
    assert_same(scored(database, model, rows), model.predict(rows))
    for name in ("weight", "text_1"):
        assert np.isnan(scored(database, model, rows | {name: [np.inf] * 40})).all()
    query = model.sql(database.load(rows), weights=database.load(model.weights))
    assert database.connection.sql(query).columns == [*rows, "prediction"]


def test_arrays_of_every_kind_and_their_crosses(database):
    random = np.random.default_rng(0)

    def some(make, kind):
        cells = [[make() for _ in range(random.integers(4))] for _ in range(120)]
        return pa.array([None, *cells[1:]], kind)

    items = ["a", "a:2", "b c:-1.5e-1", "é: 3", "tab\tx", None]
    pairs = [None, [], [("k", 0.5)], [("k", None), ("l", 2.0)]]
    rows = {
        "names": some(lambda: random.choice(items), pa.list_(pa.string())),
        "ids": some(lambda: int(random.integers(100, 105)), pa.list_(pa.int64())),
        "vector": some(random.normal, pa.list_(pa.float64())),
        "pairs": pa.array(pairs * 30, pa.map_(pa.string(), pa.float64())),
        "site": random.choice(["x", "y"], 120),
        "biased": [["p", "0:1.0"], ["0", "q:2"], ["0"]] * 40,
    }
    model = with_random_weights(rows, cross=["names,site", "ids,pairs"])
    assert model.settings["recipe"]["columns"][-1]["bias"] == "0"
    assert_same(scored(database, model, rows), model.predict(rows))


def test_an_array_of_pairs(tmp_path):
    rows = {"f": [[{"k": "a", "v": 0.5}, {"k": "b", "v": None}], [], [{"k": "b", "v": -2.0}]]}
    model = with_random_weights(rows)
    assert_same(scored(DuckDB(tmp_path), model, rows), model.predict(rows))


def test_an_imported_model_scores_arrays_of_whole_numbers(database):
    model = hivemix.import_model(pa.table({"feature": [0, 7, 12], "weight": [-1, 0.5, 2]}))
    rows = {"features": pa.array([[7, 0], [12, 7, 99], []], pa.list_(pa.int32()))}
    assert_same(scored(database, model, rows), 1 / (1 + np.exp([0.5, -1.5, 1])))


def test_an_item_that_stands_for_the_bias_must_have_the_value_1(tmp_path):
    model = with_random_weights({"f": [["a", "0:1.0"], ["b", "0:1.0"]]})
    found = scored(DuckDB(tmp_path), model, {"f": [["a", "0"], ["a"], ["a", "0:2"]]})
    assert_same(found, [*model.predict({"f": [["a"]] * 2}), np.nan])
    model.settings["recipe"]["hashing"] = 16
    with pytest.raises(HivemixError, match="hashes its features"):
        model.sql("t", weights="m")


def test_a_model_of_vw_text_scores_feature_arrays(database, tmp_path):
    lines = write_lines(
        tmp_path / "d.vw", ["1 |u a b:2 |v c", "-1 |u a |v d:0.5 |w e", "1 | f"] * 9
    )
    arrays = [["u^a", "u^b:2", "v^c"], ["u^a", "v^d:0.5", "w^e"], ["f"]]
    model = hivemix.train(lines, cross="u,v", ignore="w")
    assert_same(scored(database, model, {"features": arrays}), model.predict(lines)[:3])


def test_no_row_is_lost_and_one_that_predict_refuses_gets_null(database):
    site, y = zip(*base_rows(), strict=True)
    extras = {"price": np.arange(400) / 7, "day": ["2024-01-31", "2024-02-01"] * 200}
    model = hivemix.train({"site": site, "f": [["x"]] * 400, **extras}, y)
    rows = {
        "site": ["a", "c", "d", "b", "b", None, "a", "a", "a", "a"],
        "price": ["1"] * 6 + ["about 3", "inf", "1", "1"],
        "day": ["2024-01-31"] * 8 + ["soon", "2024-01-31"],
        "f": [["x"]] * 9 + [["x:y"]],
    }
    found = scored(database, model, rows)
    assert_same(found[:6], model.predict(pa.table(rows)[:6]))
    assert found[3] < found[1] == found[2] < found[0]
    assert np.isnan(found[6:]).all()


def check_an_ensemble_with_fixed_columns(database, mix):
    random = np.random.default_rng(0)
    rows = {"site": random.choice(AWKWARD, 80), "position": random.integers(1, 4, 80)}
    rows |= {"user": random.choice(list("abcdefgh"), 80), "price": random.random(80)}
    model = ensemble_like(with_random_weights(rows, cross="position,user"), 6, mix, seed=1)
    model.settings["fixed"], fix = {"position": "2.0"}, {"site": "${env:HOME}"}
    rows = {"user": [*rows["user"], "new", "a"], "price": [*map(str, rows["price"]), "1", "word"]}
    rows = pa.concat_tables([pa.table(rows)[:5], pa.table(rows)])
    *found, refused = scored(database, model, rows, fix=fix)
    assert_same(found, model.predict(rows[:-1], fix=fix))
    assert np.isnan(refused)


def test_an_ensembles_vote_with_fixed_columns(database):
    check_an_ensemble_with_fixed_columns(database, "vote")


def test_an_ensembles_average_with_fixed_columns(tmp_path):
    check_an_ensemble_with_fixed_columns(DuckDB(tmp_path), "avg")


@pytest.mark.parametrize("biases", [[1, -2], [0, 0, 1], [0, 0]])
def test_ties_and_even_chances_vote_as_in_predict(tmp_path, biases):
    count = len(biases)
    weights = {"modelid": range(count), "feature": ["(bias)"] * count, "weight": np.double(biases)}
    settings = with_random_weights(rows := {"x": ["a", "b"]}).settings
    ensemble = {"ensemble": {"models": count, "mix": "vote"}}
    model = hivemix.Model(pa.table(weights), settings | ensemble)
    assert_same(scored(DuckDB(tmp_path), model, rows), model.predict(rows))


def with_random_factors(model, rank=3):
    """A third of the features get none."""
    random, count = np.random.default_rng(1), len(model.weights)
    factors = pa.array(
        random.normal(0, 0.3, (count, rank)).tolist(),
        pa.list_(pa.float32()),
        mask=np.arange(count) % 3 == 0,
    )
    settings = model.settings | {"factors": {"rank": rank}}
    return hivemix.Model(model.weights.append_column("factors", factors), settings)


def test_a_factorization_machine_with_repeated_rows_and_features(database):
    random = np.random.default_rng(0)
    tags = [["a", "b:2"], ["a", "c", "a:0.5"], ["d:-1", "b", "e"], [], ["e"]]
    rows = {"site": random.choice(AWKWARD, 60), "price": random.random(60), "tags": tags * 12}
    model = with_random_factors(with_random_weights(rows, cross="site,tags"))
    odd = pa.table({"site": ["new", "%s"], "price": [None, 1.0], "tags": [["z"], ["a:word"]]})
    rows = pa.concat_tables([pa.table(rows)[:5], pa.table(rows)[:2], pa.table(rows), odd])
    *found, refused = scored(database, model, rows)
    assert_same(found, model.predict(rows[:-1]))
    assert np.isnan(refused)


@pytest.mark.parametrize("learner", ["ridge", "fm"])
@pytest.mark.parametrize("log", [False, True])
def test_a_number_is_predicted_as_it_is_or_from_its_logarithm(tmp_path, learner, log):
    rows = ratings(300)[["user", "item", "rating"]]
    model = hivemix.train(rows, "rating", task="regression", log_target=log, learner=learner)
    found = scored(DuckDB(tmp_path), model, rows)
    np.testing.assert_allclose(found, model.predict(rows), rtol=1e-6)
    assert found.mean() == pytest.approx(rows.rating.mean(), rel=0.05)


def test_a_prediction_from_a_negative_logarithm_is_0(database):
    rows = {"site": ["a", "b"], "y": [1.5, 20.0]}
    settings = hivemix.train(rows, "y", log_target=True).settings
    weights = pa.table({"feature": ["(bias)", "site#a"], "weight": [1.0, -3.0]})
    assert_same(scored(database, hivemix.Model(weights, settings), rows), [0, np.e - 1])


def test_a_model_of_text_has_no_query():
    model = hivemix.train(listings(50), "price", text="title", log_target=True)
    with pytest.raises(HivemixError, match="splits 'title' into words"):
        model.sql("t", weights="m")


def test_kdd12(database, public_data):
    train, test = (public_data / "kdd12_click" / f"{name}.csv.gz" for name in ("train", "test"))
    model = hivemix.train(train, "click", ignore="impression", cross="depth,position", epochs=5)
    as_text = pyarrow.csv.ConvertOptions(column_types={"url_hash": pa.string()})
    rows = pyarrow.csv.read_csv(test, convert_options=as_text)
    assert_same(scored(database, model, rows), model.predict(test))


def test_a_model_file_is_read_in_place_and_every_column_is_kept(database, tmp_path):
    site, y = zip(*base_rows(), strict=True)
    model = hivemix.train({"site": site, "y": y}, "y", out=tmp_path / "it's a model.parquet")
    table = database.load({"site": ["a"], "note": ["kept"]})
    if database.dialect == "hive":
        with pytest.raises(HivemixError, match="hivemix copy"):
            model.sql(table, dialect="hive")
    else:
        found = database.rows(model.sql(table, dialect=database.dialect))
        assert found == [("a", "kept", pytest.approx(model.predict({"site": ["a"]})[0]))]


def test_quoted_values_come_back_as_they_were(database):
    values = [*AWKWARD, "\\", "\\'", "\\u0041", "\0", "\\%", "$1", -7, 0.1, -1e-300, 1e22]
    query = f"SELECT {quote([*values], database.dialect)}"
    assert database.rows(query) == [tuple(values)]


@given(st.lists(st.text(min_size=1), min_size=1, max_size=3))
def test_a_quoted_table_name_reads_back_as_itself(parts):
    parts = tuple(part.replace("\0", "0").replace("${", "$") for part in parts)
    if "${" not in "".join(parts):
        for dialect in ("duckdb", "spark"):
            assert Name.of_table(quote(Name(parts), dialect)).parts == parts


def test_numbers_are_spelled_as_the_executor_spells_them(tmp_path):
    random = np.random.default_rng(0)
    pieces = [["", "-", "+"], ["", "0", "7", "120", "007"], ["", ".", ".0", ".050", ".25"]]
    pieces.append(["", "", "e0", "E2", "e-3", "e+40", "e-40", "e41"])
    cells = ["".join(map(random.choice, pieces)) for _ in range(3000)]
    model = with_random_weights({"x": ["1", "2"]}, categorical="x")
    names = pa.array(sorted({*_names_of(model, cells), "(bias)"}), pa.large_string())
    weights = pa.table({"feature": names, "weight": random.normal(size=len(names))})
    spelled = hivemix.Model(weights, model.settings)
    assert_same(scored(DuckDB(tmp_path), spelled, {"x": cells}), spelled.predict({"x": cells}))


def _names_of(model, cells):
    recipe = Recipe.from_plain(model.settings["recipe"])
    return table_terms(pa.table({"x": cells}), recipe)[0].names.to_pylist()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("t; DROP TABLE t", {"weights": "m"}, "is not a table's name"),
        ("t", {"weights": "m", "dialect": "oracle"}, "--dialect is one of"),
        ("t", {"weights": "m", "dialect": "hive", "keep": "${x}"}, "cannot be given the name"),
        ("t", {}, "Save it first"),
    ],
)
def test_what_cannot_be_written_is_refused(table, options, message):
    with pytest.raises(HivemixError, match=message):
        with_random_weights({"x": ["a", "b"]}).sql(table, **options)


@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
def test_many_labels_get_a_column_each(database, task):
    random, names = np.random.default_rng(0), ["it's", "0", "a b;", "日本"]
    columns = {"site": random.choice(list("abc"), 200), "price": random.random(200).astype(str)}
    model = hivemix.train(columns, random.choice(names, 200), task=task, l2=1, epochs=5)
    rows = {"id": [0, 1, 2, 3], "site": ["a", "a", "new", "b"], "price": ["0.5", "0.5", None, "x"]}
    table, weights = database.load(rows), database.load(model.weights)
    found = sorted(database.rows(model.sql(table, "id", dialect=database.dialect, weights=weights)))
    assert_same([row[1:] for row in found[:3]], model.predict(pa.table(rows)[:3]))
    assert found[3] == (3, None, None, None, None)
