"""`hivemix doctor`. Hive's tutorial runs it with a shipped environment."""

import subprocess
import sys
import venv

import pytest

from cluster.process import free_port
from hivemix import HivemixError
from orchestrator.doctor import examine
from orchestrator.engines import open_engine
from orchestrator.engines.remote import lines
from tests.conftest import open_named


def doctor(*arguments, **environment):
    command = [sys.executable, "-m", "hivemix", "doctor", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment or None)


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("bare"))
    return str(folder / "bin" / "python")


@pytest.mark.parametrize("name", ["hive", "pig-local", "hadoop-local"])
def test_what_is_wrong_with_the_workers_is_named(request, name, bare_python, monkeypatch):
    with open_named(request, name) as engine:
        for python, message in [
            (bare_python, "a worker has no hivemix: No module named 'hivemix_core'.*pack-env"),
            ("no-python", "the workers cannot start no-python.*pack-env"),
            (sys.executable, r"a worker has hivemix [\d.]+, the client 0.0.1.*pack-env"),
        ]:
            monkeypatch.setattr(lines, "__version__", "0.0.1")
            engine.python = [python]
            with pytest.raises(HivemixError, match=message):
                list(examine(engine))


def test_a_worker_with_a_release_that_has_no_doctor_is_named(bare_python, tmp_path):
    (tmp_path / "hivemix_core.py").write_text("__version__ = '0.2.0'")
    with open_engine("hadoop:local") as engine:
        engine.python = ["env", f"PYTHONPATH={tmp_path}", bare_python]
        with pytest.raises(HivemixError, match=r"a worker has hivemix 0\.2\.0.*Install hivemix"):
            list(examine(engine))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--engine=hive://127.0.0.1:{port}", "cannot connect to 127.0.0.1"),
        ("--engine=pig:local", "there is no pig command"),
        ("--engine=hadoop", "there is no hadoop command"),
        ("--engine=spark --conf=hivemix.python=a;b", "use a path of letters"),
        ("--engine=pig:tez", "--engine is local, spark"),
        ("--engine=jdbc:hive2://host/;password=secret", "there is no engine 'jdbc'. Choose"),
        ("--engine=hadoop:local --conf=hivemix.pyton=x", "has no hivemix.pyton"),
        ("--engine=hadoop:local --conf=hivemix.python=a;b", "use a path of letters"),
        ("--engine=hadoop:local --conf=hivemix.environment=x.tar.gz", "pack-env` makes one"),
    ],
)
def test_an_error_is_one_line(arguments, message):
    done = doctor(*arguments.format(port=free_port()).split(), PATH="/nowhere")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr


def test_the_local_engine_is_found_well():
    with open_engine("local") as engine:
        assert sys.executable in dict(examine(engine))["worker"]
