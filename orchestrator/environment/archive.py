"""Writing a folder as a .tar.gz that tells nothing of who made it, or when."""

import gzip
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_TIME = 946_684_800  # any will do, but tar warns about 0
_LEVEL = 3


@contextmanager
def open_archive(out: BinaryIO) -> Iterator[tarfile.TarFile]:
    with (
        gzip.GzipFile("", "wb", _LEVEL, out, mtime=0) as zipped,
        tarfile.TarFile(None, "w", zipped, tarfile.GNU_FORMAT, copybufsize=1 << 20) as archive,
    ):
        yield archive


def add_entry(archive: tarfile.TarFile, root: Path, path: Path) -> int:
    """Add one file, link or folder, without the folder's contents. Returns its size."""
    entry = tarfile.TarInfo(str(path.relative_to(root)))
    entry.mtime = _TIME
    if path.is_symlink():
        entry.type, entry.linkname, entry.mode = tarfile.SYMTYPE, str(path.readlink()), 0o777
        archive.addfile(entry)
    elif path.is_dir():
        entry.type, entry.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(entry)
    else:
        status = path.stat()
        entry.size, entry.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
        with path.open("rb") as file:
            archive.addfile(entry, file)
    return entry.size
