"""The packed environment, unpacked as YARN would leave it, and the kernel cache behind it."""

import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from examples.click_log import write_log
from hivemix import HivemixError
from hivemix_core.kernel_cache import PORTABLE_CPUS, portable_cpu
from orchestrator.environment import contents, pack_environment
from orchestrator.environment.contents import PACKAGES
from orchestrator.environment.layout import forget_folder
from orchestrator.progress import Progress

ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs have one build")

JOB = """
import json, sys
from pathlib import Path

opened = []
sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))

import hivemix
from hivemix_core import jit

predictions = []
for name, label, options in [
    ("csv", "click", {"where": "position < 3", "cross": [["age", "gender"]], "l2": 5.0}),
    ("vw", None, {"method": "ipm", "epochs": 2}),
]:
    model = hivemix.train(f"train.{name}", label, threads=1, **options)
    predictions += model.predict(f"test.{name}", threads=1).tolist()
mapped = [line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
print(json.dumps({
    "predictions": predictions,
    "compiled": jit.compiled_kernels(),
    "builds": sorted({name.split(".")[-3] for name in opened if name.endswith(".kernel")}),
    "modules": [m.__spec__.origin for m in list(sys.modules.values())
                if getattr(m, "__spec__", None) and m.__spec__.has_location],
    "libraries": sorted({path for path in mapped if ".so" in path}),
}))
"""

ONE_KERNEL = """
from hivemix_core.jit import compiled_kernels, kernel

@kernel
def times(number: int) -> int:
    return number * 2

print(times(21), compiled_kernels())
"""


def run(*command, cwd=None, text="", **variables):
    """With no variables but these."""
    done = subprocess.run(
        command, cwd=cwd, env=variables, input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def unpacked(packed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node") / "file cache:10"
    folder.mkdir()
    subprocess.run(["tar", "-xzf", packed["path"]], cwd=folder, check=True)
    paths = set(folder.rglob("*"))
    for second, path in enumerate(paths):
        os.utime(path, (second, second))
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    yield folder
    written = set(folder.rglob("*")) - paths  # root can write anywhere
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    shutil.rmtree(folder)  # half a gigabyte, which pytest would keep
    assert not written


@pytest.fixture(scope="module")
def python(unpacked):
    link = unpacked.with_name("env")
    link.symlink_to(unpacked)
    return link / "bin" / "python"


@pytest.fixture(scope="module")
def task_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    for suffix in ("csv", "vw"):
        write_log(folder, 4000, 1, suffix)
    (folder / "job.py").write_text(JOB)
    return folder


@pytest.fixture(scope="module")
def ordinary_predictions(task_folder):
    return json.loads(run(sys.executable, "job.py", cwd=task_folder, **os.environ))["predictions"]


@pytest.mark.parametrize(
    ("cpu", "build"),
    [
        pytest.param({}, None, id="this CPU"),
        pytest.param(
            {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": "+sse4.2,+popcnt,-avx2"},
            "x86-64",
            id="an old CPU",
            marks=ON_X86,
        ),
    ],
)
def test_a_job_needs_nothing_else_and_compiles_nothing(
    python, unpacked, task_folder, ordinary_predictions, cpu, build
):
    report = json.loads(run(python, "job.py", cwd=task_folder, **cpu))
    assert report["compiled"] == 0
    assert report["builds"] in ([[build]] if build else [[name] for name in PORTABLE_CPUS])
    np.testing.assert_allclose(report["predictions"], ordinary_predictions, rtol=0, atol=1e-5)

    def outside(paths):
        return [path for path in paths if not Path(path).resolve().is_relative_to(unpacked)]

    assert not outside(report["modules"])
    glibc = ("ld-", "libc.", "libdl.", "libm.", "libpthread.", "librt.", "libutil.", "libnss_")
    assert all(Path(path).name.startswith(glibc) for path in outside(report["libraries"]))


def test_the_sgd_script_writes_what_it_does_at_home(python, tmp_path):
    rows = "".join(f"0\t{i}\t{i % 2}\t1\tsite#{i % 4}\x02price:0.{i}\t\n" for i in range(50))
    ours = run(python, "-m", "hive_udfs.sgd", cwd=tmp_path, text=rows)
    usual = run(sys.executable, "-m", "hive_udfs.sgd", text=rows, **os.environ)
    ours, usual = (
        {name: float(weight) for name, weight in map(str.split, text.splitlines())}
        for text in (ours, usual)
    )
    assert len(ours) == 6
    assert ours == pytest.approx(usual, abs=1e-6)


def test_the_stage_script_answers_no_records_with_none(python, tmp_path):
    assert run(python, "-m", "hive_udfs.stage", "stage", cwd=tmp_path) == ""


@ON_X86
def test_a_cpu_that_lacks_any_one_feature_gets_the_baseline():
    features = ",".join(f"+{name}" for name in PORTABLE_CPUS["x86-64-v3"])
    assert portable_cpu(f"{features},+avx512f") == "x86-64-v3"
    for name in ("avx2", "fma", "bmi2", "movbe"):
        assert portable_cpu(features.replace(f"+{name}", f"-{name}")) == "x86-64"
    assert portable_cpu("") == "x86-64"


def test_pythonpath_is_honoured_and_the_workers_own_python_is_not(python, tmp_path):
    (tmp_path / "brought.py").write_text("print('brought')")
    users = tmp_path / ".local" / PACKAGES
    users.mkdir(parents=True)
    (users / "usercustomize.py").write_text("print('leaked')")
    link = tmp_path / "python"
    link.symlink_to(python)
    variables = {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path), "PYTHONHOME": sys.base_prefix}
    output = run(link, "-c", "import brought, pandas, pyarrow.fs", cwd="/", **variables)
    assert output == "brought\n"


def test_what_the_archive_holds(unpacked, packed):
    site = unpacked / PACKAGES
    assert packed["bytes"] == packed["path"].stat().st_size < 250e6
    assert packed["python"] == platform.python_version()
    for cpu in packed["cpus"]:
        builds = site.glob(f"hivemix_core/portable_kernels/*.{cpu}.*")
        assert len({path.name.split(f".{cpu}.")[0] for path in builds}) == packed["kernels"]
    assert (site / "hive_udfs" / "ipm_epoch.hql").is_file()
    assert not {"pip", "pyspark", "pytest", "scipy", "tests"} & {p.name for p in site.iterdir()}
    assert not [*unpacked.rglob("*.h"), *site.rglob("tests"), *site.rglob("direct_url.json")]
    bytecode = list(unpacked.rglob("*.pyc"))
    assert len(bytecode) == len(list(unpacked.rglob("*.py")))
    assert {path.read_bytes()[4] for path in bytecode} == {1}  # has a hash, and is not checked


def test_a_distribution_with_no_list_of_files_is_found_by_name(tmp_path):
    kept = ["tiny/__init__.py", "tiny/data/table.bin", "tiny-1.egg-info/PKG-INFO"]
    for name in [*kept, "tiny/tests/test_it.py", "tiny-1.egg-info/direct_url.json", "tinyish.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("Name: tiny\n")
    distribution = importlib.metadata.Distribution.at(tmp_path / "tiny-1.egg-info")
    assert set(contents.distribution_files([distribution])) == {PACKAGES / name for name in kept}


def test_a_library_forgets_condas_folder_and_keeps_its_size(tmp_path):
    library = tmp_path / "libtiny.so"
    library.write_bytes(b"\0/opt/conda/env/lib:$ORIGIN\0")
    forget_folder(library, "/opt/conda/env")
    assert library.read_bytes() == b"\0/dev/null//////lib:$ORIGIN\0"


@pytest.mark.parametrize(
    ("name", "problem"), [("env.zip", "must end in .tar.gz"), ("no/env.tgz", "cannot write")]
)
def test_a_bad_destination_is_refused(tmp_path, name, problem):
    with pytest.raises(HivemixError, match=problem):
        pack_environment(tmp_path / name, Progress())
    assert not list(tmp_path.iterdir())


def test_the_cache_follows_a_kernels_text_and_not_its_time_or_place(tmp_path):
    def output(name, source):
        (tmp_path / name).write_text(source)
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return run(sys.executable, tmp_path / name, **variables).split()

    assert output("one.py", ONE_KERNEL) == ["42", "1"]
    assert output("other.py", ONE_KERNEL) == ["42", "0"]
    assert output("one.py", ONE_KERNEL.replace("* 2", "* 3")) == ["63", "1"]
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert output("one.py", ONE_KERNEL) == ["42", "1"]


def test_a_missing_kernel_with_nowhere_to_go_is_compiled_in_memory(python, tmp_path):
    script = tmp_path / "one.py"
    script.write_text(ONE_KERNEL)
    assert run(python, script, NUMBA_CACHE_DIR=str(script / "not a folder")) == "42 1\n"
