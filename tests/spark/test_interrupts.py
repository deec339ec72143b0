"""Ctrl-C at the moments when it could leave a table or its folder behind."""

import os
import signal
from pathlib import Path

import pytest

from orchestrator import tables
from orchestrator.sql.names import Name
from orchestrator.workspace import Workspace

pytestmark = pytest.mark.usefixtures("ctrl_c")


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def warehouse(spark):
    return Path(spark.conf.get("spark.sql.warehouse.dir").removeprefix("file:"))


def test_a_task_that_is_slow_to_die_leaves_no_folder(executors, warehouse, tmp_path):
    """The task itself sends the Ctrl-C, and writes to the table's folder well after it."""
    script, ended = tmp_path / "script", tmp_path / "ended"
    script.write_text(
        "printf %300000s\n"  # more than a pipe holds, so the task is now stuck in this line
        f"kill -INT {os.getpid()}; sleep 1.5\n"
        f"mkdir -p {warehouse}/hivemix_slow/_temporary/0; touch {ended}\n"
    )
    query = f"SELECT TRANSFORM(id) USING 'sh {script}' AS (x STRING) FROM range(0, 1, 1, 1)"
    with pytest.raises(KeyboardInterrupt):
        executors.submit("epoch", [f"CREATE TABLE hivemix_slow AS {query}"])
    assert ended.exists()
    tables.drop(executors, Name(("hivemix_slow",)))
    assert not (warehouse / "hivemix_slow").exists()


def test_ctrl_c_waits_for_a_sweep(executors, warehouse, monkeypatch):
    work, find_table = Workspace(executors, {}), executors.find_table
    for name in ("hivemix_swept_1", "hivemix_swept_2"):
        work.set_table("model", Name((name,)))
        tables.do(executors, "claim_folder", table=Name((name,)))
    assert len(list(warehouse.glob("hivemix_swept_*"))) == 2

    def interrupted(table):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return find_table(table)

    monkeypatch.setattr(executors, "find_table", interrupted)
    with pytest.raises(KeyboardInterrupt):
        work.sweep()
    work.clear()
    assert not list(warehouse.glob("hivemix_swept_*"))
