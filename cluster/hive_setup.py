"""The class path and the hive-site.xml of a HiveServer2."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from cluster.jars import fetch_jars
from cluster.layout import SOURCE

HIVE_SERVER_CLASS = "org.apache.hive.service.server.HiveServer2"
HIVE_SERVER_FLAGS = (
    "-Xms512m",
    "-Xmx2g",
    f"-Dlog4j.configurationFile={SOURCE / 'hive' / 'hive-log4j2.properties'}",
)
_DAG_UTILS_CLASS = "org/apache/hadoop/hive/ql/exec/tez/DagUtils"


def hive_site(kind: str, overrides: Mapping[str, str]) -> bytes:
    """Merge `hive/common.xml`, `hive/<kind>.xml` and `overrides` into a hive-site.xml."""
    settings = {
        entry.findtext("name", ""): entry.findtext("value", "")
        for name in ("common", kind)
        for entry in ElementTree.parse(SOURCE / "hive" / f"{name}.xml").getroot()
    }
    site = ElementTree.Element("configuration")
    for name, value in {**settings, **overrides}.items():
        entry = ElementTree.SubElement(site, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.indent(site)
    return ElementTree.tostring(site, encoding="utf-8")


def hive_class_path(folder: Path) -> list[Path]:
    """Return Hive's jars, the first of which is written into `folder`."""
    # Order matters: hive-exec bundles its own versions of libraries that Hadoop brings too, and
    # the sorted rest has Log4j 2's bridge before reload4j, which only fills in a class for Tez.
    jars = fetch_jars("hive")
    hive_exec = next(jar for jar in jars if jar.name.startswith("hive-exec-"))
    jars.remove(hive_exec)
    return [_small_jar_to_ship(hive_exec, folder), hive_exec, *jars]


def _small_jar_to_ship(hive_exec: Path, folder: Path) -> Path:
    """Copy DagUtils, unchanged, into a jar of its own.

    Hive ships the jar that holds this class to every task, and copying all of hive-exec takes
    longer than a small task does. Our tasks have hive-exec on their class path already.
    """
    small_jar = folder / "hive-dag-utils.jar"
    with ZipFile(hive_exec) as source, ZipFile(small_jar, "w") as target:
        for name in source.namelist():
            if name.startswith(_DAG_UTILS_CLASS):
                target.writestr(name, source.read(name))
    return small_jar
