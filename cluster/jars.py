"""Fetch the jars that a component's pom names."""

import shutil
import subprocess
from pathlib import Path

from cluster.layout import BUILD, SOURCE, locked

_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def fetch_jars(component: str) -> list[Path]:
    """Return the jars of `cluster/<component>/pom.xml`, running Maven only if the pom changed."""
    pom = SOURCE / component / "pom.xml"
    jar_folder = BUILD / component
    fetched_pom = jar_folder / "fetched-pom.xml"
    with locked(component):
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
            "package",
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
