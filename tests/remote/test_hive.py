"""The hive engine with tables, on HiveServer2 over YARN and on Spark's Thrift Server."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pyhive.hive import connect

import hivemix
from hivemix import HivemixError
from orchestrator.engines import open_engine
from orchestrator.engines.hive import connection
from tests.conftest import ENGINES
from tests.databases import Hive, fresh_name
from tests.proxy import Proxy
from tests.samples import assert_same, weights_of
from tests.test_cli import heed_ctrl_c

ROLES = {"label": "y", "weight": "w", "ignore": "id,day", "l2": 1, "shards": 2, "owners": 2}


@pytest.fixture(scope="module", params=["hive", "thrift-server"])
def server(request):
    return request.getfixturevalue(ENGINES[request.param][1])


@pytest.fixture(scope="module")
def url(server):
    """Of a database of its own."""
    with connect(*server.removeprefix("hive://").split(":")) as link:
        link.cursor().execute(f"CREATE DATABASE {(name := fresh_name())}")
    return f"{server}/{name}"


@pytest.fixture(scope="module")
def remote(url):
    with open_engine(url) as opened:
        yield opened


@pytest.fixture(scope="module")
def database(remote, tmp_path_factory):
    """In the engine's own session, since each new one takes seconds to start on YARN."""
    database = Hive(tmp_path_factory.mktemp("tables"), None)
    database.rows = lambda query: remote.submit("test", [query])
    return database


@pytest.fixture(autouse=True)
def no_work_table_is_left(database):
    yield
    assert not [row for row in database.rows("SHOW TABLES") if "hivemix_" in "".join(row[:2])]


@pytest.fixture
def on_the_cluster(remote, monkeypatch):
    monkeypatch.setattr(remote, "client_bytes", 0)
    return remote


@pytest.fixture(scope="module")
def clicks(database, log):
    return database.load(pa.Table.from_pandas(log))


@pytest.fixture(scope="module")
def model(remote, clicks):
    hivemix.train(clicks, where="day <= 7 -- a week", out="model", engine=remote, **ROLES)
    return hivemix.load("model", engine=remote)


def test_a_table_trains_as_the_same_rows_do_locally(database, model, log):
    local = hivemix.train(log, where="day <= 7", **ROLES)
    assert model.settings == local.settings
    assert dict(database.rows("SELECT feature, weight FROM model")) == weights_of(local)
    assert model.strongest(3) == local.strongest(3)


def test_scoring_runs_table_to_table(on_the_cluster, database, model, clicks, log):
    assert model.write_predictions(clicks, "scores", shards=2) == 900
    written = pd.DataFrame(sorted(database.rows("SELECT * FROM scores")), columns=[*log, "p"])
    pd.testing.assert_frame_equal(written[list(log)], log, check_dtype=False)
    assert_same(written.p, hivemix.train(log, where="day <= 7", **ROLES).predict(log))


def test_ipm_submits_what_a_dry_run_prints(remote, clicks, log, monkeypatch):
    options = ROLES | {"method": "ipm", "epochs": 1}
    printed = hivemix.train(clicks, dry_run=True, engine=remote, **options)
    submitted, submit = [], remote.submit

    def recording(step, script):
        submitted.extend(script if step in ("start model", "epoch 1") else ())
        return submit(step, script)

    def plain(sql):
        return re.sub(r"hivemix_\w{28}_\d+_|--.*\n|\s", "", sql + "\n")

    monkeypatch.setattr(remote, "submit", recording)
    model, local = hivemix.train(clicks, engine=remote, **options), hivemix.train(log, **options)
    assert weights_of(model) == pytest.approx(weights_of(local), abs=1e-5)
    assert plain(printed) == plain(";\n".join(submitted) + ";")


def test_columns_of_every_type_are_read_and_kept(remote, database):
    moment = datetime(2024, 1, 31, 7, 8, 9, 123456)
    columns = {
        "names": [["a:2", None, 'q"\t\\é'], [], None],
        "ids": [[2**40, 7], None, []],
        "amounts": pa.array([{"k": 1.5, "n\n": None}, {}, None], pa.map_(pa.string(), "f8")),
        "price": [Decimal("12345678901234567.89"), None, Decimal("0.01")],
        "small": pa.array([1e-7, None, float("nan")], "f4"),
        "moment": [moment, None, moment],
        "day": [date(2024, 1, 31), None, date(1999, 1, 1)],
        "flag": [True, False, None],
        "it's a $word; `é` \\": ["\\N", "", None],
        "raw": [b"\0\xff", b"", None],
        "y": [0, 1, 1],
    }
    table = database.load(columns)
    local = hivemix.train(columns, "y", ignore="raw", epochs=1)
    local.write_predictions(table, "kept", engine=remote)
    rows = [database.rows(f"SELECT * FROM {name}") for name in (table, "kept")]
    assert repr([row[:-1] for row in rows[1]]) == repr(rows[0])
    assert_same([row[-1] for row in rows[1]], local.predict(columns))


@pytest.mark.parametrize("server", ["hive"], indirect=True)
def test_real_data_with_every_stage_on_the_cluster(on_the_cluster, database, public_data):
    rows = pd.read_csv(public_data / "kdd12_click" / "train.csv.gz", dtype=str)
    options = {"label": "click", "epochs": 2, "shards": 2, "owners": 2}
    model = hivemix.train(database.load(rows), engine=on_the_cluster, **options)
    assert model.weights.equals(hivemix.train(rows, **options).weights)


@pytest.mark.parametrize("server", ["hive"], indirect=True)
def test_a_model_file_goes_to_a_table_by_way_of_a_shared_folder(remote, log, tmp_path, monkeypatch):
    local = hivemix.train(log, **ROLES)
    monkeypatch.setitem(remote.settings.__dict__, "work_dir", tmp_path.as_uri())
    for _ in range(2):
        local.save("copied", engine=remote, overwrite=True)
    assert weights_of(hivemix.load("copied", engine=remote)) == weights_of(local)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "MODEL"}, "MODEL exists. Add --overwrite"),
        ({"out": "{}", "overwrite": True}, "would destroy it"),
        ({"data": "model", "out": "{}", "overwrite": True}, "it is a view"),
        ({"out": "nowhere.model"}, "no database nowhere"),
        ({"data": "absent"}, "no table or data file named absent"),
        ({"data": "hdfs:///logs"}, "Make an external table"),
        ({"categorical": "dya"}, "has no column 'dya'"),
        ({"where": "dya > 1"}, r"^the read step failed: .{0,200}dya"),
        ({"where": "day > 99"}, "no rows in the table"),
        (
            {"label": "price", "task": "binary"},
            r"row \d+ as it was read, column 'price': .* not a label",
        ),
    ],
)
def test_mistakes_are_named(remote, clicks, model, options, message):
    options = {k: v.format(clicks) if isinstance(v, str) else v for k, v in options.items()}
    with pytest.raises(HivemixError, match=message):
        hivemix.train(**{"data": clicks, "engine": remote} | ROLES | options)


def test_a_connection_that_falls_silent_is_an_error_in_time(server, monkeypatch):
    monkeypatch.setattr(connection, "_SILENT_SECONDS", 1)
    with (
        Proxy(int(server.rpartition(":")[2])) as proxy,
        open_engine(f"hive://127.0.0.1:{proxy.port}?timeout=5") as engine,
    ):
        engine.reach()
        proxy.silent = True
        with pytest.raises(HivemixError, match="the probe step failed: lost the connection"):
            engine.submit("probe", ["SHOW TABLES"])


def test_ctrl_c_cancels_the_query(url, database, clicks, tmp_path):
    """The worker notes its settings and then hangs, until the server ends it."""
    noted, python = tmp_path / "noted.json", tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\nimport json, os, time\n"
        f"open('{noted}', 'w').write(json.dumps(dict(os.environ, pid=os.getpid())))\ntime.sleep(99)"
    )
    python.chmod(0o755)
    command = [sys.executable, "-m", "hivemix", "train", clicks, "--label=y", "--out=never"]
    command += [f"--engine={url}?queue=training", f"--conf=hivemix.python={python}"]
    with subprocess.Popen(
        [*command, "--conf=my.note=here"], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as process:
        while not (noted.exists() and noted.read_text()):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert not [row for row in database.rows("SHOW TABLES") if "never" in row]
    seen, deadline = json.loads(noted.read_text()), time.monotonic() + 20
    if "HIVE_SCRIPT_OPERATOR_ID" in seen:  # Spark gives a script no settings, and lets it run on
        assert (seen["mapreduce_job_queuename"], seen["my_note"]) == ("training", "here")
        while subprocess.run(["pgrep", "-f", str(python)], capture_output=True).stdout:
            assert time.monotonic() < deadline
    else:
        with suppress(ProcessLookupError):
            os.kill(seen["pid"], signal.SIGKILL)
