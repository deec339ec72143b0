"""The `hivemix.*` settings in `--conf`. All others are the engine's own."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hivemix_core.errors import HivemixError
from orchestrator.engines.local.machine import parse_size

# Engines split commands and lists at other characters, and expand some.
PLAIN_PATH = r"[\w.+=@:/-]+"
_NAMES = ("python", "environment", "clientBytes", "slots", "taskMemory", "workDir")
_ARCHIVES = (".tar.gz", ".tgz", ".tar", ".zip")


@dataclass(frozen=True)
class Settings:
    python: str | None
    environment: str | None  # a URL
    client_bytes: int
    slots: int
    task_memory: int
    work_dir: str | None
    others: dict[str, str]

    @classmethod
    def of(cls, conf: dict[str, str], names: Sequence[str] = _NAMES) -> Self:
        others = {key: value for key, value in conf.items() if not key.startswith("hivemix.")}
        ours = {key.removeprefix("hivemix."): conf[key] for key in conf.keys() - others}
        if unknown := ours.keys() - names:
            known = ", ".join(f"hivemix.{name}" for name in names)
            raise HivemixError(f"this engine has no hivemix.{unknown.pop()}. It has {known}.")
        if "python" in ours and "environment" in ours:
            raise HivemixError("give hivemix.python or hivemix.environment, not both.")
        return cls(
            _plain("python", ours.get("python")),
            _plain("environment", _archive(ours.get("environment"))),
            whole_number("hivemix.clientBytes", ours.get("clientBytes", str(16 << 20)), 0),
            whole_number("hivemix.slots", ours.get("slots", "2"), 1),
            parse_size(ours.get("taskMemory", "512MB"), "hivemix.taskMemory"),
            _plain("workDir", ours.get("workDir")),
            others,
        )

    @property
    def python_command(self) -> list[str]:
        """By default, the client's Python where a worker has it too, and else `python3`."""
        if self.environment:
            return [f"./{self.environment.rpartition('/')[2]}/bin/python"]
        folder = str(Path(sys.executable).parent)
        if self.python or not re.fullmatch(PLAIN_PATH, folder):
            return [self.python or "python3"]
        return ["sh", "-c", f"PATH={folder}:$PATH exec python3 $@", "sh"]


def whole_number(name: str, text: str, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
        raise HivemixError(f"{name} is a whole number from {least} up, not {text!r}.")
    return int(text)


def _plain(name: str, path: str | None) -> str | None:
    if path is not None and not re.fullmatch(PLAIN_PATH, path, re.ASCII):
        raise HivemixError(
            f"hivemix.{name} cannot be {path!r}: use a path of letters, digits and . + = @ : / - _"
        )
    return path


def _archive(given: str | None) -> str | None:
    if given is None:
        return None
    if not given.endswith(_ARCHIVES):
        raise HivemixError("hivemix.environment is an archive, as `hivemix pack-env` makes.")
    if "://" in given:
        return given
    if not (path := Path(given).expanduser().absolute()).is_file():
        raise HivemixError(f"there is no environment at {given}. `hivemix pack-env` makes one.")
    return f"file://{path}"
