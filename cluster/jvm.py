"""Build the command line of a Hadoop-family Java program."""

import os
from collections.abc import Sequence
from pathlib import Path

_QUICK_START_FLAGS = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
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


def java_command(main_class: str, class_path: Sequence[Path], flags: Sequence[str]) -> list[str]:
    """Return a command that runs `main_class` on the Java of JAVA_HOME, or else of PATH."""
    java_home = os.environ.get("JAVA_HOME")
    return [
        str(Path(java_home, "bin", "java")) if java_home else "java",
        *_QUICK_START_FLAGS,
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES),
        "-Dfile.encoding=UTF-8",
        "-Djava.net.preferIPv4Stack=true",
        *flags,
        "-classpath",
        os.pathsep.join(map(str, class_path)),
        main_class,
    ]
