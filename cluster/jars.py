"""Fetch the jars that a component's pom names."""

import fcntl
import shutil
import subprocess
from pathlib import Path

_CLUSTER = Path(__file__).resolve().parent
_DOWNLOADS = _CLUSTER.parent / "build" / "cluster"
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def fetch_jars(component: str) -> list[Path]:
    """Return the jars of `cluster/<component>/pom.xml`, running Maven only if the pom changed."""
    pom = _CLUSTER / component / "pom.xml"
    jar_folder = _DOWNLOADS / component
    fetched_pom = jar_folder / "fetched-pom.xml"
    _DOWNLOADS.mkdir(parents=True, exist_ok=True)
    with (_DOWNLOADS / f"{component}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Test runs in parallel share the folder.
        if not fetched_pom.exists() or fetched_pom.read_bytes() != pom.read_bytes():
            shutil.rmtree(jar_folder, ignore_errors=True)
            _copy_dependencies(pom, jar_folder)
            shutil.copyfile(pom, fetched_pom)  # Last, so an interrupted fetch starts again.
    return sorted(jar_folder.glob("*.jar"))


def _copy_dependencies(pom: Path, jar_folder: Path) -> None:
    if shutil.which("mvn") is None:
        raise RuntimeError(f"Maven (mvn) must be on PATH to fetch the jars of {pom}")
    maven = subprocess.run(
        [
            "mvn",
            "--batch-mode",
            "--quiet",
            f"--file={pom}",
            _COPY_DEPENDENCIES,
            "-DincludeScope=runtime",
            f"-DoutputDirectory={jar_folder}",
        ],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if maven.returncode != 0:
        raise RuntimeError(
            f"Maven could not fetch the jars of {pom}:\n{maven.stdout}{maven.stderr}"
        )
