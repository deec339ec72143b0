"""The guide's examples, each one file and one row, are added to a copy of the project and run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from orchestrator import support
from orchestrator.environment.contents import OWN_PACKAGES

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n# (\S+\.py)(?:, in (\w+))?\n(.*?)^```", re.M | re.S)


def add_examples(project):
    for name, table, code in EXAMPLE.findall((ROOT / "docs/contributing.md").read_text()):
        file = project / name
        if table:
            text = file.read_text()
            end = text.index("\n}\n", text.index(f"\n{table} = {{")) + 1
            file.write_text(f"{text[:end]}    {code}{text[end:]}")
        else:
            assert not file.exists()
            file.write_text(code)


def test_the_guides_examples_work_and_get_the_shared_tests(tmp_path):
    for folder in (*OWN_PACKAGES, "cluster", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.kernel"))
    add_examples(tmp_path)
    kernels = os.environ.get("NUMBA_CACHE_DIR", ROOT / "hivemix_core/__pycache__")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(kernels)}
    command = [sys.executable, "-m", "pytest", "-v", f"--basetemp={tmp_path / 'temporary'}"]
    command += ["tests/behaviour/test_shared_checks.py", "tests/guide_oracles.py"]
    command += ["-k", "guide_oracles or (huber or centroid) and (processes or not every_engine)"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for learner in ("huber", "centroid"):
        assert f"test_it_is_saved_and_loaded[{learner}] PASSED" in done.stdout
        assert re.search(rf"every_engine\w*\[(?=.*processes).*{learner}.*\] PASSED", done.stdout)


def test_the_reference_names_every_row_of_the_support_table():
    text = (ROOT / "docs/commands.md").read_text()
    names = [*support.ENGINE_FORMS, *support.METHODS, *support.LEARNERS]
    assert [name for name in names if f"`{name}`" not in text] == []
