import hivemix


def test_explanations_go_to_a_table(spark, log):
    model = hivemix.train(log, "y", ignore="id,w", l2=1, epochs=4)
    model.write_predictions(log, "reasons", "id", explain=7, engine=spark, shards=1)
    written = [row.asDict() for row in spark.table("reasons").collect()]
    assert sorted(written, key=lambda row: row["id"]) == model.explain(log, 7, "id").to_pylist()
    assert written[0]["explain_feature_7"] is None
