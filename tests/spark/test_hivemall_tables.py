"""Importing and exporting without the weights' leaving Spark."""

import pytest

import hivemix
from hivemix import HivemixError
from tests.databases import fresh_name


def view(spark, query):
    spark.sql(query).createTempView(name := fresh_name())
    return name


def test_a_table_comes_in_and_goes_out(spark):
    rows = "VALUES (0, -1.5F, 1F), (3, 0.25F, 1F), (4, 0F, 1F) t(feature, weight, covar)"
    source, out = view(spark, f"SELECT * FROM {rows}"), fresh_name()
    hivemix.import_model(source, name := fresh_name(), engine=spark)
    model = hivemix.load(name, engine=spark)
    hivemix.export_model(model, out)
    assert sorted(map(tuple, spark.table(name).collect())) == [("(bias)", -1.5), ("3", 0.25)]
    assert sorted(map(tuple, spark.table(out).collect())) == [("0", -1.5), ("3", 0.25)]


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ("('1', 1D), ('1', 2D) t(feature, weight)", "repeats"),
        ("('1', 1D), ('2', NULL), ('3', double('NaN')), (NULL, 1D) t(feature, weight)", "3 of 4"),
        ("('1', 1D), ('a', 1D) t(feature, weight)", "not hashed"),
        ("(1.5, 1D) t(feature, weight)", "whole numbers"),
        ("(1, 1, 1D) t(label, feature, weight)", "multiclass"),
    ],
)
def test_a_table_that_is_not_one_model_is_refused(spark, rows, problem):
    with pytest.raises(HivemixError, match=problem):
        hivemix.import_model(view(spark, f"SELECT * FROM VALUES {rows}"), hashing=5, engine=spark)
