"""Every stage on the executors, and the relational plan, against the local engine."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import hivemix
from hivemix import HivemixError
from hivemix_core.records import Record
from orchestrator.engines.spark import tasks
from orchestrator.engines.spark.engine import SparkEngine
from tests.samples import assert_same, weights_of

ROLES = {"label": "y", "weight": "w", "ignore": "id", "cross": "ad,price"}


def jobs_since(spark, mark):
    """The step and the shuffled bytes of each job after the one described as `mark`."""
    context = spark.sparkContext
    context._jsc.sc().listenerBus().waitUntilEmpty()
    files = Path(context.getConf().get("spark.eventLog.dir")).rglob(f"*{context.applicationId}*")
    text = "".join(
        file.read_text() for file in sorted(files) if file.is_file() and file.name[0] != "."
    )
    jobs = []
    for line in text[text.index(mark) :].splitlines()[1:]:
        if line.startswith('{"Event":"SparkListenerJobStart"'):
            jobs.append([json.loads(line)["Properties"].get("spark.job.description"), 0])
        elif jobs and (written := re.search(r'"Shuffle Bytes Written":(\d+)', line)):
            jobs[-1][1] += int(written[1])
    return jobs


def test_the_search_and_the_descent_give_the_local_model_exactly(executors, frame, log):
    options = ROLES | {"epochs": 10, "shards": 3, "owners": 2}
    model, local = hivemix.train(frame, engine=executors, **options), hivemix.train(log, **options)
    assert model.summary["l2_source"] == "searched"
    assert model.weights.equals(local.weights)
    assert model.settings == local.settings
    assert model.evaluate(frame, engine=executors, shards=3) == pytest.approx(local.evaluate(log))


@pytest.mark.parametrize(("name", "roles"), [("kdd12_click", {"label": "click"}), ("a9a", {})])
def test_both_plans_agree_with_the_local_engine_on_real_data(executors, public_data, name, roles):
    train, test = public_data / name / "train.*", public_data / name / "test.*"
    for options in ({"epochs": 4}, {"epochs": 2, "method": "ipm", "l2": 5}):
        local = hivemix.train(train, shards=2, owners=2, **roles, **options)
        model = hivemix.train(train, shards=2, owners=2, engine=executors, **roles, **options)
        assert weights_of(model) == pytest.approx(weights_of(local), abs=1e-5)
    assert_same(model.predict(test, engine=executors), model.predict(test))


def test_no_rows_are_shuffled_after_the_first_epoch(spark, executors):
    columns = [f"CAST(pmod(hash(id, {i}), 9) AS STRING) AS c{i}" for i in range(8)]
    rows = spark.range(200_000).selectExpr("id % 2 AS y", *columns)
    spark.sparkContext.setJobDescription("before the long job")
    spark.range(1).collect()
    hivemix.train(rows, "y", epochs=10, shards=2, owners=2, engine=executors)
    assert spark.sparkContext.getLocalProperty("spark.job.description") == "before the long job"
    spark.sparkContext.setJobDescription(None)
    jobs = jobs_since(spark, "before the long job")
    pack = [step for step, _ in jobs].index("hivemix pack")
    assert {"hivemix hold_out", "hivemix gradient"} < {step for step, _ in jobs[pack:]}
    assert jobs[pack][1] > 1_000_000
    assert max(shuffled for _, shuffled in jobs[pack + 1 :]) < 30_000


def test_ipm_stops_by_itself_and_submits_what_a_dry_run_prints(spark, frame, log, monkeypatch):
    options = ROLES | {"method": "ipm", "shards": 2, "learning_rate": 1e-5}
    printed = hivemix.train(frame, dry_run=True, **options)
    submitted, submit = [], SparkEngine.submit

    def recording(self, step, script):
        submitted.extend(script if step.startswith(("epoch 1", "epoch 2", "start")) else ())
        return submit(self, step, script)

    monkeypatch.setattr(SparkEngine, "submit", recording)
    model, local = hivemix.train(frame, **options), hivemix.train(log, **options)
    assert (model.summary["epochs"], model.summary["converged"]) == (2, True)
    assert weights_of(model) == pytest.approx(weights_of(local), rel=1e-3, abs=1e-9)

    def plain(sql):
        return re.sub(r"hivemix_\w{28}_\d+_|--.*\n|\s", "", sql + "\n")

    assert plain(printed).startswith(plain(";\n".join(submitted)))
    assert printed.count("USING") == 10


def test_a_bad_value_on_an_executor_is_named(executors, spark):
    rows = spark.range(80_000).selectExpr("id % 5 AS x", "if(id = 70001, 'oops', '1') AS y")
    for method in ("lbfgs", "ipm"):
        with pytest.raises(HivemixError, match=r"DataFrame, row 70002.*'y': 'oops' is not a label"):
            hivemix.train(rows, "y", engine=executors, method=method)


def test_a_worker_that_crashes_gives_its_own_message(executors):
    records = executors.put([Record(0, "rows", 0, {"n": 1})])
    with pytest.raises(HivemixError, match=r"^the load step failed: KeyError: 'model'$"):
        executors.run("load", {"owners": 1}, [records])
    executors.drop(records)


def test_a_lost_piece_is_noticed():
    record = Record(1, "block", 0, {"ids": np.arange(300_000)})
    cells = list(tasks.cells_of(record, "block_7"))
    (back,) = tasks.records_of(cells[::-1])
    np.testing.assert_array_equal(back.payload["ids"], record.payload["ids"])
    with pytest.raises(HivemixError, match="a block record lost a piece"):
        list(tasks.records_of([cells[0], *cells[:-1]]))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("head -n -3 | {sgd}", "the epoch 1 step accounted for 897 of 900 rows"),
        ("tail -n +2 | {sgd}", "accounted for 0 of 1 old weights"),
        ("{sgd} | sed '2s/\\t.*/\\tnan/'", r"accounted for \d+ of \d+ new weights"),
        ("{sgd} | sed 2d", r"accounted for \d+ of \d+ new weights"),
        ("tac | {sgd}", "the epoch 1 step failed: the line .* out of order"),
        ("cat > /dev/null", "accounted for 0 of 1 shards"),
        ("cat > /dev/null; exit 3", "the epoch 1 step failed: .*status 3"),
    ],
)
def test_what_transform_loses_is_noticed(executors, frame, tmp_path, monkeypatch, command, message):
    """The worker's Python is a shell script that spoils what goes to or from the real one."""
    python = tmp_path / "a python"
    python.write_text("#!/bin/sh\n" + command.format(sgd=f'"{executors.python[0]}" "$@"'))
    python.chmod(0o700)
    monkeypatch.setattr(executors, "python", [str(python)])
    with pytest.raises(HivemixError, match=message):
        hivemix.train(frame, method="ipm", shards=1, engine=executors, **ROLES)
