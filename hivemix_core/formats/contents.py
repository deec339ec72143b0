"""A file's bytes, mapped into memory whatever their size, and the lines in them."""

import bz2
import gzip
import lzma
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError

DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".lz4": lambda path: pa.input_stream(path, "lz4"),
}
_CHUNK_BYTES = 4 << 20
_LINE_END = re.compile(rb"\r?\n|\r")


def contents_of(path: Path) -> pa.Buffer:
    """Compressed files and pipes are first copied, plain, to a temporary file."""
    try:
        opener = DECOMPRESSORS.get(path.suffix.lower())
        if opener is None and path.is_file():
            data = _mapped(path)
        else:
            with opener(path) if opener else path.open("rb") as stream:
                data = mapped_copy(lambda out: shutil.copyfileobj(stream, out, 1 << 20))
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise HivemixError(f"cannot read {path}: {error}") from error
    return data[3:] if data[:3].to_pybytes() == b"\xef\xbb\xbf" else data


def mapped_copy(write: Callable[[Any], object]) -> pa.Buffer:
    """What `write` writes, in a private file that has no name and goes when the buffer does."""
    out: IO[bytes]
    with tempfile.NamedTemporaryFile(prefix="hivemix-") as out:
        write(out)
        out.flush()
        return _mapped(Path(out.name))


def line_chunks(data: pa.Buffer) -> Iterator[tuple[int, int]]:
    """Spans of a few megabytes that end with a line."""
    start = 0
    while start < len(data):
        found = _LINE_END.search(memoryview(data), start + _CHUNK_BYTES)
        stop = found.end() if found else len(data)
        yield start, stop
        start = stop


def check_utf8(name: str, data: pa.Buffer, span: tuple[int, int]) -> None:
    chunk = data[slice(*span)]
    if np.frombuffer(chunk, np.uint8).max() > 127:
        try:
            str(chunk, "utf-8")
        except UnicodeDecodeError as error:
            line = line_at(data, span[0] + error.start)
            raise HivemixError(
                f"{name}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
            ) from None


def line_at(data: pa.Buffer, offset: int) -> int:
    """The number of the line that holds a byte."""
    breaks = 0
    for start in range(0, offset, _CHUNK_BYTES):
        chunk = data[start : min(start + _CHUNK_BYTES, offset) + 1].to_pybytes()
        breaks += chunk[:-1].count(b"\n") + chunk[:-1].count(b"\r") - chunk.count(b"\r\n")
    return breaks + 1


def head_lines(data: pa.Buffer) -> list[bytes]:
    """Whole lines from the top, with their ends: enough to tell the format by."""
    size = 1 << 15
    while True:
        lines = data[:size].to_pybytes().splitlines(keepends=True)
        if size >= len(data):
            return lines
        if len(lines) > 20 or size >= _CHUNK_BYTES:
            return lines[:-1] or lines
        size *= 4


def _mapped(path: Path) -> pa.Buffer:
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()
