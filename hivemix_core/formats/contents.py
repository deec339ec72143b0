"""A file's bytes, mapped into memory whatever their size, and the lines in them."""

import lzma
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from hivemix_core import limits
from hivemix_core.errors import HivemixError

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4")
_CHUNK_BYTES, _PIECE_BYTES = 4 << 20, 1 << 20
_LINE_END = re.compile(rb"\r\n?|\n")


def contents_of(path: Path) -> pa.Buffer:
    """Compressed files and pipes are first copied, plain, to a temporary file."""
    try:
        if path.suffix.lower() in COMPRESSED or not path.is_file():
            data = mapped_copy(lambda out: _write_behind(_plain_pieces(path), out))
        else:
            data = mapped(path)
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise HivemixError(f"cannot read {path}: {error}") from error
    return data[3:] if data[:3].to_pybytes() == b"\xef\xbb\xbf" else data


def mapped_copy(write: Callable[[Any], object]) -> pa.Buffer:
    """What `write` writes, in a private file that has no name and goes when the buffer does."""
    out: IO[bytes]
    with tempfile.TemporaryFile(prefix="hivemix-") as out:
        write(out)
        return mapped(path_to(out))


def path_to(file: IO[Any]) -> Path:
    """For libraries that take only paths. A file with no name is gone even after kill -9."""
    file.flush()
    file.seek(0)
    return Path(f"/dev/fd/{file.fileno()}")


def line_chunks(name: str, data: pa.Buffer) -> Iterator[tuple[int, int]]:
    """Spans of a few megabytes that end with a line."""
    start = 0
    while start < len(data):
        yield start, (start := chunk_end(name, data, start))


def chunk_end(name: str, data: pa.Buffer, start: int) -> int:
    return line_end(name, data, start + _CHUNK_BYTES)


def line_end(name: str, data: pa.Buffer, at: int) -> int:
    """Where the line after the one that holds a byte starts."""
    found = _LINE_END.search(memoryview(data), at, at + limits.LONGEST_LINE + 2)
    end = found.start() if found else len(data)
    if end - at > limits.LONGEST_LINE - _CHUNK_BYTES:  # or else it would have ended a chunk
        before = data[max(at - _CHUNK_BYTES, 0) : at].to_pybytes()
        written = len(before) - 1 - max(map(before.rfind, b"\r\n"))
        if written + end - at > limits.LONGEST_LINE:
            raise too_long(name, data, at)
    return found.end() if found else len(data)


def too_long(name: str, data: pa.Buffer, at: int) -> HivemixError:
    return HivemixError(
        f"{name}, line {line_at(data, at)}: the row is longer than the limit of "
        f"{limits.LONGEST_LINE >> 20} MiB."
    )


def check_utf8(name: str, data: pa.Buffer, span: tuple[int, int]) -> None:
    chunk = data[slice(*span)]
    if np.frombuffer(chunk, np.uint8).max(initial=0) < 128:
        return
    ends = pa.py_buffer(np.array([0, len(chunk)]))
    try:  # Arrow is quicker than Python and frees the GIL, but does not say where
        pa.Array.from_buffers(pa.large_string(), 1, [None, ends, chunk]).validate(full=True)
    except pa.ArrowInvalid:
        try:
            str(chunk, "utf-8")
        except UnicodeDecodeError as error:
            line = line_at(data, span[0] + error.start)
            raise HivemixError(
                f"{name}, line {line}: this is not UTF-8 text. Save the file as UTF-8, and a "
                f"workbook as CSV. A compressed file's name must end in {', '.join(COMPRESSED)}."
            ) from None


def line_at(data: pa.Buffer, offset: int) -> int:
    """The number of the line that holds a byte."""
    breaks = 0
    for start in range(0, offset, _CHUNK_BYTES):
        chunk = data[start : min(start + _CHUNK_BYTES, offset) + 1].to_pybytes()
        breaks += chunk[:-1].count(b"\n") + chunk[:-1].count(b"\r") - chunk.count(b"\r\n")
    return breaks + 1


def head_lines(name: str, data: pa.Buffer) -> list[bytes]:
    """Whole lines from the top, with their ends: enough to tell the format by."""
    size = 1 << 15
    while True:
        stop = line_end(name, data, size)
        lines = data[:stop].to_pybytes().splitlines(keepends=True)
        if len(lines) > 20 or stop >= min(len(data), _CHUNK_BYTES):
            return lines
        size = min(4 * stop, _CHUNK_BYTES)


def _write_behind(pieces: Iterator[bytes], out: IO[bytes]) -> None:
    """Writing takes as long as inflating, so a thread does it meanwhile."""
    with ThreadPoolExecutor(1) as thread:
        written = thread.submit(out.write, b"")
        for piece in pieces:
            written.result()
            written = thread.submit(out.write, piece)
        written.result()


def _plain_pieces(path: Path) -> Iterator[bytes]:
    """Python's own bz2 and xz files would drop a damaged later stream without a word."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix in COMPRESSED and not file.peek(1):
            raise EOFError("it is empty, which a whole compressed file never is.")
        if suffix in (".gz", ".xz"):
            yield from _gzip_pieces(file) if suffix == ".gz" else _xz_pieces(file)
            return
        codec = {".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}.get(suffix)
        stream = pa.CompressedInputStream(file, codec) if codec else file
        yield from iter(lambda: stream.read(_PIECE_BYTES), b"")


def _gzip_pieces(file: IO[bytes]) -> Iterator[bytes]:
    """ISA-L inflates three times as fast as zlib."""
    from isal import igzip, isal_zlib

    try:
        with igzip.open(file) as stream:
            yield from iter(lambda: stream.read(_PIECE_BYTES), b"")
    except isal_zlib.error as error:  # type: ignore[misc]
        raise OSError(str(error)) from error


def _xz_pieces(file: IO[bytes]) -> Iterator[bytes]:
    packed = padding = b""
    while packed := packed or file.read(_PIECE_BYTES):
        if not (packed := packed.lstrip(padding)):
            continue
        stream, padding = lzma.LZMADecompressor(lzma.FORMAT_XZ), b"\0"  # may follow a stream
        while not stream.eof:
            if stream.needs_input and not (packed := packed or file.read(_PIECE_BYTES)):
                raise EOFError("it is cut off.")
            yield stream.decompress(packed, _PIECE_BYTES)
            packed = stream.unused_data


def mapped(path: Path) -> pa.Buffer:
    """Arrow's readers would take a name such as `log:1` for a URL, and fail on one not in UTF-8."""
    with pa.memory_map(os.fsencode(path)) as file:
        return file.read_buffer()
