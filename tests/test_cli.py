"""The commands, as real processes."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.samples import base_rows, write_csv, write_lines

HIVEMIX = [sys.executable, "-m", "hivemix"]
TRAIN = "train d.csv --label y --out m.parquet"


@pytest.fixture
def run(tmp_path):
    write_csv(tmp_path / "d.csv", "site,y", base_rows("é", "b"))

    def run(arguments, status=0, **environment):
        command, environment = [*HIVEMIX, *arguments.split()], os.environ | environment
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        assert bool(done.stderr) == bool(status)
        return done.stderr or done.stdout

    return run


def test_train_evaluate_predict_and_inspect(run, tmp_path):
    said = run(TRAIN)
    assert "400 rows (50% positive) with 2 features" in said
    assert "on held-out rows); a constant prediction gets 0.69" in said.splitlines()[-1]
    assert "AUC       0.80000" in run("evaluate m.parquet d.csv")
    result = json.loads(run("evaluate m.parquet d.csv --json"))
    assert (result["rows"], result["logloss"]) == (400, pytest.approx(0.5004, abs=0.005))
    assert run("predict m.parquet d.csv --keep site,y --out p.csv") == ""
    written = (tmp_path / "p.csv").read_text(encoding="utf-8")
    assert (written.splitlines()[0], written.count("\n")) == ("site,y,prediction", 401)
    assert run("predict m.parquet d.csv --keep site --keep y") == written
    inspected = run("inspect m.parquet", PYTHONIOENCODING="ascii")
    assert all(part in inspected for part in ("text         site", "by epoch", "site#\\xe9"))
    assert len(json.loads(run("inspect m.parquet --json --top 1"))["strongest"]) == 1


def test_options_reach_the_training(run, tmp_path):
    rows = [(site, i % 3, i, y, 2) for i, (site, y) in enumerate(base_rows())]
    write_csv(tmp_path / "d.csv", "site,slot,id,y,w", rows, delimiter="\x01")
    options = r"--weight w --ignore id --cross site,slot --where id<100 --separator \x01 --json"
    summary = json.loads(run(f"{TRAIN} {options} --method ipm --epochs 2 --shards 3"))
    expected = {"rows": 100, "features": 2 + 3 + 6, "method": "ipm", "epochs": 2, "shards": 3}
    assert summary.items() >= expected.items()


def test_vw_tags_can_be_kept(run, tmp_path):
    write_lines(tmp_path / "d.vw", ["1 'first|s a", "-1 2 second|s b"])
    run("train d.vw --out m.parquet")
    lines = run("predict m.parquet d.vw --keep tag").splitlines()
    assert [line.split(",")[0] for line in lines] == ["tag", "first", "second"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv --label y --out no/m.parquet", "cannot write no/m.parquet"),
        ("train d.csv --label y --out d.csv", "would destroy it"),
        ("train d.csv --out m.parquet", "--label, or --clicks and --impressions. The columns are"),
        ("train d.csv --label site --out m.parquet", "d.csv, line 2, column 'site'"),
        ("predict d.csv d.csv --out p.csv", "d.csv is incomplete or damaged, or is not a model"),
        ("evaluate m.parquet d.csv", "no model file at m.parquet"),
    ],
)
def test_an_error_is_one_line_and_leaves_no_file(run, tmp_path, arguments, message):
    before = (tmp_path / "d.csv").read_bytes()
    (line,) = run(arguments, status=1).splitlines()
    assert message in line
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def heed_ctrl_c():
    """A test run that was started in the background would pass on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def on_a_terminal(arguments, folder):
    reader, writer = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "CI": ""}
    process = subprocess.Popen(
        [*HIVEMIX, *arguments.split()],
        cwd=folder,
        stderr=writer,
        env=environment,
        preexec_fn=heed_ctrl_c,
    )
    os.close(writer)

    def screen():
        with os.fdopen(reader, "rb", buffering=0) as terminal:
            try:
                yield from iter(lambda: terminal.read(65536), b"")
            except OSError:  # how Linux ends a terminal
                return

    return process, screen()


def test_a_terminal_shows_progress(run, tmp_path):
    process, screen = on_a_terminal(TRAIN, tmp_path)
    shown = b"".join(screen)
    assert process.wait() == 0
    assert all(activity in shown for activity in (b"Packing rows", b"Training", b"100%"))


def test_ctrl_c_leaves_the_earlier_model(run, tmp_path):
    run(TRAIN)
    before = (tmp_path / "m.parquet").read_bytes()
    process, screen = on_a_terminal(f"{TRAIN} --method ipm --epochs 100000 --shards 4", tmp_path)
    next(chunk for chunk in screen if b"log loss" in chunk)
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in b"".join(screen)
    assert process.wait() == 130
    assert (tmp_path / "m.parquet").read_bytes() == before


def test_a_ctrl_c_that_lands_in_a_finalizer_is_not_lost():
    program = """if True:
        import time, hivemix.cli, hivemix.__main__

        class Finalized:
            def __del__(self):
                raise KeyboardInterrupt

        @hivemix.cli.app.command()
        def work():
            Finalized()
            time.sleep(20)

        hivemix.__main__.main()
    """
    done = subprocess.run([sys.executable, "-c", program, "work"], capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (130, b"")
