"""Find Java, and choose its flags for a Hadoop-family program."""

import os
import shutil
from pathlib import Path

_QUICK_START_FLAGS = (
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Xlog:disable",  # The JVM would mix its warnings into standard output.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
)

# Hive, Hadoop and Kryo reach into these by reflection, which Java 17 forbids by default.
_OPENED_PACKAGES = (
    "java.io",
    "java.lang",
    "java.lang.reflect",
    "java.net",
    "java.nio",
    "java.text",
    "java.time",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
    "java.util.regex",
    "sun.nio.ch",
)


def java_home() -> Path | None:
    """Return the Java of JAVA_HOME, or else of PATH."""
    named = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(named, "bin", "java") if named else "java")
    return Path(java).resolve().parents[1] if java else None


def java_flags(*, optimising: bool = False) -> list[str]:
    """Return the flags of every JVM. The optimising compiler pays off only in long tasks."""
    return [
        *([] if optimising else ["-XX:TieredStopAtLevel=1"]),
        *_QUICK_START_FLAGS,
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES),
        "-Dfile.encoding=UTF-8",
        "-Djava.net.preferIPv4Stack=true",
    ]
