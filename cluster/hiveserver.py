"""A real HiveServer2 that needs no cluster: an embedded metastore, and Tez in local mode."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cluster.hive_setup import HIVE_SERVER_CLASS, HIVE_SERVER_FLAGS, hive_class_path, hive_site
from cluster.jvm import java_flags
from cluster.process import free_port, running_server
from cluster.requirements import in_compose, require_java


@contextmanager
def hive_server(folder: Path, settings: Mapping[str, str] | None = None) -> Iterator[int]:
    """Run Hive with all its state under `folder`, and yield its port on 127.0.0.1.

    `settings` override hive-site.xml; without them, the server asks for no password. The port is
    that of the binary or the HTTP transport, whichever is on. The log is `folder/hiveserver.log`.
    """
    folder = folder.resolve()
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    port = free_port()
    ports = {"hive.server2.thrift.port": str(port), "hive.server2.thrift.http.port": str(port)}
    settings = {**(settings or {}), **ports}
    (folder / "conf").mkdir(exist_ok=True)
    (folder / "conf" / "hive-site.xml").write_bytes(hive_site("standalone", settings))
    command = [
        str(require_java() / "bin" / "java"),
        *java_flags(),
        *HIVE_SERVER_FLAGS,
        f"-Djava.io.tmpdir={folder / 'tmp'}",
        f"-Dcluster.folder={folder}",
        "-classpath",
        os.pathsep.join(map(str, [*hive_class_path(folder), folder / "conf"])),
        HIVE_SERVER_CLASS,
    ]
    # The HTTP transport listens on every interface, whatever the bind host.
    isolate = settings.get("hive.server2.transport.mode", "binary").lower() != "binary"
    log = folder / "hiveserver.log"
    with running_server(command, port, log, isolate=isolate and not in_compose()):
        yield port
