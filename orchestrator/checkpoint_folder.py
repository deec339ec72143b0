"""The files of a checkpoint: a private folder for each `--out`, which one run holds at a time."""

import fcntl
import hashlib
import itertools
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from hivemix_core import __version__, wire
from hivemix_core.atomic import replacing
from hivemix_core.damage import refusing_damage
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import mapped
from hivemix_core.records import Record

FORMAT_VERSION = 1
Stored = dict[str, Any]  # a file of records: its name, and each one's place and checksum


class LaterFormatError(HivemixError):
    pass


def root() -> Path:
    if given := os.environ.get("HIVEMIX_CHECKPOINTS"):
        return Path(given)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "hivemix")


class Folder:
    """It is locked until `close`, or until the process dies."""

    def __init__(self, path: Path, handle: int) -> None:
        self.path, self._handle = path, handle

    @classmethod
    def claim(cls, path: Path) -> Self | None:
        """None if another run has it."""
        while True:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.mkdir(0o700, exist_ok=True)
            with suppress(FileNotFoundError):  # its holder has just removed it
                handle = os.open(path, os.O_RDONLY)
                try:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(os.fstat(handle), path.stat()):
                        return cls(path, os.dup(handle))
                except BlockingIOError:
                    return None
                finally:
                    os.close(handle)

    @staticmethod
    def path_for(engine: str, out: str) -> Path:
        digest = hashlib.sha256(json.dumps([engine, out]).encode()).hexdigest()
        return root() / f"checkpoint_{digest[:20]}"

    def close(self, remove: bool) -> None:
        if remove:
            shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._handle)

    def write_note(self, name: str, body: Any) -> None:
        text = json.dumps(body)
        header = {"format_version": FORMAT_VERSION, "written_by": __version__}
        note = header | {"checksum": zlib.crc32(text.encode()), "body": text}
        with replacing(self.path / f"{name}.json") as out:
            out.write(json.dumps(note).encode())

    def write_records(self, records: Iterable[Record]) -> Stored:
        """Not flushed to disk: after a power cut, the checksums tell what was lost."""
        name, listed, start = f"{secrets.token_hex(8)}.records", [], 0
        with (self.path / name).open("xb") as out:
            for record in records:
                size = out.write(data := wire.payload_bytes(record.payload, None))
                listed.append([*record[:3], start, size, zlib.crc32(data)])
                start += size
        return {"file": name, "records": listed}

    def read_records(self, stored: Stored) -> list[Record]:
        with refusing_damage(path := self.path / Path(stored["file"]).name, "checkpoint"):
            whole, records = mapped(path), []
            for key, kind, part, start, size, checksum in stored["records"]:
                if zlib.crc32(data := whole[start : start + size]) != checksum:
                    raise ValueError("a record does not match its checksum")
                records.append(Record(key, kind, part, wire.read_payload(data)))
        return records

    def remove_records(self, but: Iterable[Stored]) -> None:
        kept = {stored["file"] for stored in but}
        for path in itertools.chain(self.path.glob("*.records"), self.path.glob(".*_partial")):
            if path.name not in kept:
                path.unlink()


def read_note(folder: Path, name: str) -> Any:
    """None if there is none."""
    if not (path := folder / f"{name}.json").exists():
        return None
    with refusing_damage(path, "checkpoint"):
        note = json.loads(path.read_bytes())
        if note["format_version"] > FORMAT_VERSION:
            raise LaterFormatError(
                f"the checkpoint in {folder} has format version {note['format_version']}, and this "
                f"hivemix reads up to {FORMAT_VERSION}. Upgrade hivemix, or remove that folder."
            )
        if note["checksum"] != zlib.crc32(str(note["body"]).encode()):
            raise ValueError("it does not match its checksum")
        return json.loads(note["body"])


def folders() -> Iterator[Path]:
    return iter(sorted(root().glob("checkpoint_*")))
