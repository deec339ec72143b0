"""A real HiveServer2, with an embedded Derby metastore and Tez in local mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

from cluster.jars import fetch_jars
from cluster.jvm import java_command
from cluster.process import free_port, running_server

_CONFIGURATION = Path(__file__).resolve().parent / "hive"
_DAG_UTILS_CLASS = "org/apache/hadoop/hive/ql/exec/tez/DagUtils"


@contextmanager
def hive_server(folder: Path) -> Iterator[int]:
    """Run Hive with all its state under `folder`, and yield its port on 127.0.0.1.

    The server asks for no password. Its log is `folder/hiveserver.log`.
    """
    folder = folder.resolve()
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    class_path = _class_path(folder)
    port = free_port()
    command = java_command(
        "org.apache.hive.service.server.HiveServer2",
        class_path,
        flags=[
            "-Xms512m",
            "-Xmx2g",
            f"-Djava.io.tmpdir={folder / 'tmp'}",
            f"-Dcluster.folder={folder}",
            f"-Dhive.server2.thrift.port={port}",
            f"-Dlog4j.configurationFile={_CONFIGURATION / 'hive-log4j2.properties'}",
        ],
    )
    with running_server(command, port, log=folder / "hiveserver.log"):
        yield port


def _class_path(folder: Path) -> list[Path]:
    # Order matters: hive-exec bundles its own versions of libraries that Hadoop brings too, and
    # the sorted rest has Log4j 2's bridge before reload4j, which only fills in a class for Tez.
    jars = fetch_jars("hive")
    hive_exec = next(jar for jar in jars if jar.name.startswith("hive-exec-"))
    jars.remove(hive_exec)
    return [_CONFIGURATION, _small_jar_to_ship(hive_exec, folder), hive_exec, *jars]


def _small_jar_to_ship(hive_exec: Path, folder: Path) -> Path:
    """Copy DagUtils, unchanged, into a jar of its own.

    Hive ships the jar that holds this class to every task, and copying all of hive-exec takes
    longer than a small task does. Only local mode can do without: its tasks share our class path.
    """
    small_jar = folder / "hive-dag-utils.jar"
    with ZipFile(hive_exec) as source, ZipFile(small_jar, "w") as target:
        for name in source.namelist():
            if name.startswith(_DAG_UTILS_CLASS):
                target.writestr(name, source.read(name))
    return small_jar
