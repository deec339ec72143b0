"""Packing: kernels and bytecode compile in other processes while this one compresses."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hivemix_core.atomic import check_writable, replacing
from hivemix_core.errors import HivemixError
from hivemix_core.runs import scratch_folder
from orchestrator.environment import contents
from orchestrator.environment.archive import add_entry, open_archive
from orchestrator.environment.contents import PACKAGES
from orchestrator.environment.layout import LAUNCHER, copy_files, lay_out
from orchestrator.environment.libraries import find_libraries
from orchestrator.progress import Progress

_LOAD_KERNELS = ["-B", "-m", "orchestrator.environment.kernels"]

Wait = Callable[[], str]
"""Waits for a process and returns what it printed."""


def pack_environment(out: Path, progress: Progress) -> dict[str, Any]:
    """Write the archive, which is tried out before it replaces `out`. Returns facts about it."""
    if not out.name.endswith((".tar.gz", ".tgz")):
        raise HivemixError(f"{out} must end in .tar.gz or .tgz, or Hadoop will not unpack it.")
    if platform.libc_ver()[0] != "glibc" or not shutil.which("ldd"):
        raise HivemixError("packing needs Linux, glibc and ldd: use a machine like the workers.")
    check_writable(out)
    try:
        with ExitStack() as cleanup:
            work = cleanup.enter_context(scratch_folder())
            return _pack(out, Path(work), cleanup, progress)
    except OSError as error:
        raise HivemixError(
            f"cannot pack the environment: {error}. "
            "It is put together in TMPDIR, which needs 1 GB and must let programs run."
        ) from error


def _pack(out: Path, work: Path, cleanup: ExitStack, progress: Progress) -> dict[str, Any]:
    from hivemix_core.kernel_cache import PORTABLE_CPUS, PORTABLE_FOLDER  # numba is slow to import

    progress.begin("collecting files")
    root, snapshot, kernels = work / "root", work / "snapshot", work / "kernels"
    distributions = contents.needed_distributions()
    # Kernels are built from a copy, so that an edit to a checkout cannot part them from the code.
    own = contents.own_files()
    copy_files(own, snapshot)
    builds = [cleanup.enter_context(_building(cpu, snapshot, kernels)) for cpu in PORTABLE_CPUS]

    files = contents.interpreter_files() | contents.distribution_files(distributions.values())
    files |= {place: snapshot / place for place in own}
    libraries = find_libraries(files)
    lay_out(files, libraries, root)
    copied = sorted(root.rglob("*"))
    builds.append(cleanup.enter_context(_compiling_bytecode(root)))

    progress.begin("compressing", sum(path.lstat().st_size for path in copied if path.is_file()))
    with replacing(out) as file, open_archive(file) as archive:
        for path in copied:
            progress.advance(add_entry(archive, root, path))
        progress.begin("compiling kernels")
        for wait in builds:
            wait()
        kernels.rename(root / PACKAGES / "hivemix_core" / PORTABLE_FOLDER.name)
        with _trying_out(root, work / "unused") as wait:
            for path in sorted(set(root.rglob("*")).difference(copied)):
                add_entry(archive, root, path)
            loaded, compiled = map(int, wait().split()[-2:])
        if compiled:
            raise HivemixError(f"the packed environment lacks {compiled} of its kernels.")
        unpacked_bytes = sum(entry.size for entry in archive.getmembers())
    return {
        "bytes": out.stat().st_size,
        "unpacked_bytes": unpacked_bytes,
        "python": platform.python_version(),
        "machine": platform.machine(),
        "glibc": libraries.glibc,
        "kernels": loaded,
        "cpus": list(PORTABLE_CPUS),
        "packages": {name: found.version for name, found in distributions.items()},
    }


def _building(cpu: str, snapshot: Path, kernels: Path) -> AbstractContextManager[Wait]:
    search_path = filter(None, [str(snapshot / PACKAGES), os.environ.get("PYTHONPATH")])
    variables = {name: value for name, value in os.environ.items() if "NUMBA_" not in name} | {
        "PYTHONPATH": os.pathsep.join(search_path),
        "PYTHONSAFEPATH": "1",
        "NUMBA_CACHE_DIR": str(kernels),
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_DISABLE_INTEL_SVML": "1",  # a library that workers would not have
    }
    command = [sys.executable, *_LOAD_KERNELS]
    return _running(f"compiling kernels for {cpu}", command, variables, snapshot)


def _compiling_bytecode(root: Path) -> AbstractContextManager[Wait]:
    command = [sys.executable, "-I", "-m", "compileall", "-q", "-s", str(root), str(root)]
    command += ["--invalidation-mode", "unchecked-hash"]
    return _running("compiling bytecode", command, dict(os.environ), root)


def _trying_out(root: Path, empty_cache: Path) -> AbstractContextManager[Wait]:
    command = [str(root / LAUNCHER), *_LOAD_KERNELS]
    variables = {"NUMBA_CACHE_DIR": str(empty_cache)}
    return _running("trying the packed environment", command, variables, root)


@contextmanager
def _running(
    activity: str, command: list[str], variables: dict[str, str], folder: Path
) -> Iterator[Wait]:
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command, stdout=output, stderr=errors, env=variables, cwd=folder
        ) as process,
    ):

        def wait() -> str:
            status = process.wait()
            output.seek(0)
            errors.seek(0)
            if status:
                lines = (errors.read() or output.read()).strip().splitlines()
                raise HivemixError(f"{activity} failed: {lines[-1] if lines else status}")
            return output.read()

        try:
            yield wait
        finally:
            process.kill()
