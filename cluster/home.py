"""Install Hadoop, Hive and Pig into a folder that serves as HADOOP_HOME."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import quote
from zipfile import ZipFile

from cluster.hive_setup import hive_class_path, hive_site
from cluster.jars import fetch_jars
from cluster.jvm import java_flags
from cluster.layout import HOME, SOURCE, STATE, locked
from cluster.requirements import require_java

_ARCHIVE = HOME / "lib" / "hadoop.jsa"
_MANIFEST_LINE_BYTES = 70


def install() -> dict[str, str]:
    """Bring the home up to date, and return the environment variables that its clients need."""
    with locked("home"):
        jars = {component: fetch_jars(component) for component in ("hadoop", "hive", "pig")}
        stamp = HOME / "installed-jars"
        fingerprint = _fingerprint([require_java(), *chain(*jars.values())])
        if not stamp.exists() or stamp.read_text() != fingerprint:
            shutil.rmtree(HOME, ignore_errors=True)
            _install_class_paths(jars["hadoop"], jars["pig"])
            (HOME / "jdk").symlink_to(require_java())
            write_java_options(for_benchmarks=False)
            stamp.write_text(fingerprint)
        _install_commands_and_settings()
    return client_environment()


def client_environment() -> dict[str, str]:
    return {
        "HADOOP_HOME": str(HOME),
        "PIG_HOME": str(HOME),
        "PATH": os.pathsep.join([str(HOME / "bin"), os.environ.get("PATH", os.defpath)]),
    }


def write_java_options(*, for_benchmarks: bool) -> None:
    """Write the flags of each kind of JVM. They hold from the next one that starts."""
    common = [f"-Dcluster.home={HOME}", f"-Dcluster.folder={STATE}", f"-Dhadoop.home.dir={HOME}"]
    shared = [f"-XX:SharedArchiveFile={_ARCHIVE}"] if _ARCHIVE.exists() else []
    quick, for_rows = java_flags(), java_flags(optimising=for_benchmarks)
    for name, flags in {
        "hadoop": [*quick, *shared],
        "pig": [*for_rows, *shared],
        # mapred-site.xml names their collector, so that a job can choose another.
        "mapreduce-task": [flag for flag in for_rows if not flag.endswith("GC")] + shared,
        "hive": quick,
        "tez-task": for_rows,
    }.items():
        lines = "".join(f'"{flag}"\n' for flag in [*flags, *common])
        _replace(HOME / "etc" / f"{name}.options", lines.encode())


def archive_classes() -> None:
    """Record the classes that a client of the running HDFS loads, so that later JVMs map them."""
    if _ARCHIVE.exists():
        return
    unfinished = _ARCHIVE.with_suffix(".part")
    subprocess.run(
        [HOME / "bin" / "hadoop", "fs", "-put", __file__, "/tmp/class-archive-sample"],
        env={**os.environ, "HADOOP_OPTS": f"-XX:ArchiveClassesAtExit={unfinished}"},
        capture_output=True,
    )
    if unfinished.exists():  # Some builds of Java cannot do this, which only costs time.
        unfinished.rename(_ARCHIVE)


def _fingerprint(paths: Sequence[Path]) -> str:
    listing = [(str(path), path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _install_class_paths(hadoop_jars: Sequence[Path], pig_jars: Sequence[Path]) -> None:
    libraries, tools = HOME / "lib", HOME / "share" / "hadoop" / "tools" / "lib"
    libraries.mkdir(parents=True)
    tools.mkdir(parents=True)
    streaming = next(jar for jar in hadoop_jars if jar.name.startswith("hadoop-streaming-"))
    shutil.copy(streaming, tools)
    # reload4j replaces these two, and SLF4J takes one binding.
    left_out = (streaming.name, "log4j-1.", "slf4j-log4j12-")
    hadoop_jars = [jar for jar in hadoop_jars if not jar.name.startswith(left_out)]
    _write_class_path_jar(libraries / "hadoop.jar", hadoop_jars)
    _write_class_path_jar(libraries / "pig.jar", pig_jars)
    _write_class_path_jar(libraries / "hive.jar", hive_class_path(libraries))


def _write_class_path_jar(target: Path, jars: Sequence[Path]) -> None:
    """Write a jar that only lists others. Unlike a wildcard, it fixes their order."""
    names = [quote(os.path.relpath(jar, target.parent)) for jar in jars]
    entry = f"Class-Path: {' '.join(names)}"
    starts = range(0, len(entry), _MANIFEST_LINE_BYTES)
    folded = "\n ".join(entry[start : start + _MANIFEST_LINE_BYTES] for start in starts)
    with ZipFile(target, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\n{folded}\n")


def _install_commands_and_settings() -> None:
    for source, target in (("bin", "bin"), ("libexec", "libexec"), ("hadoop/etc", "etc/hadoop")):
        for file in (SOURCE / source).iterdir():
            _replace(HOME / target / file.name, file.read_bytes(), file.stat().st_mode)
    _replace(HOME / "etc" / "hive" / "hive-site.xml", hive_site("on-yarn", {}))


def _replace(target: Path, content: bytes, mode: int = 0o644) -> None:
    """Write a file in one step, since a running cluster may be reading it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f".{target.name}.{os.getpid()}")
    unfinished.write_bytes(content)
    unfinished.chmod(mode)
    unfinished.replace(target)
