"""What a machine needs in order to run the cluster."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from cluster.jvm import java_home

# A network with only a loopback interface, and processes that all end with the first one.
UNSHARE = (
    "unshare",
    *("--user", "--map-current-user", "--keep-caps"),
    *("--net", "--uts"),
    *("--pid", "--fork", "--kill-child", "--mount-proc"),
)
_INSTALL_JAVA = "Java 17, on PATH or in JAVA_HOME (Debian: openjdk-17-jdk-headless)"


def in_compose() -> bool:
    """Tell whether Docker Compose runs the services, in a network that it has isolated."""
    return bool(os.environ.get("HIVEMIX_IN_COMPOSE"))


def missing() -> str | None:
    """Return a line that says what to install, or None if the cluster can run here."""
    needs = []
    if not _is_java_17(java_home()):
        needs.append(_INSTALL_JAVA)
    if shutil.which("mvn") is None:
        needs.append("Maven (Debian: maven)")
    if not in_compose() and not _can_isolate():
        needs.append("Linux with user namespaces allowed, and util-linux 2.35 or later")
    return f"the test cluster needs {'; '.join(needs)}" if needs else None


def require_java() -> Path:
    home = java_home()
    if home is None:
        raise RuntimeError(f"the test cluster needs {_INSTALL_JAVA}")
    return home


def _is_java_17(home: Path | None) -> bool:
    if home is None:
        return False
    answer = subprocess.run([home / "bin" / "java", "-version"], capture_output=True, text=True)
    return re.search(r'version "17\b', answer.stderr) is not None


def _can_isolate() -> bool:
    if shutil.which("unshare") is None or shutil.which("nsenter") is None:
        return False
    return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0
