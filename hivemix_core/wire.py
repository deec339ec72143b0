"""Records as bytes, and as lines that survive any engine's text pipe.

A line is `key <TAB> kind <TAB> part.piece <TAB> base64`. The third field is zero-padded, so sorting
lines as text puts a key's records, and their pieces, in order. Together the pieces hold the
payload's size, the payload in zstd, and a checksum.
"""

import base64
import itertools
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.layouts import single_array
from hivemix_core.records import Payload, Record

PIECE_BYTES = 768 * 1024  # 1 MiB in base64; Thrift cannot fetch a cell over 16 MB
_ALIGNMENT = 64
_ZSTD = pa.Codec("zstd", 1)  # far quicker than an engine moves the text that it saves


def write_payload(payload: Payload, out: BinaryIO, compression: str | None = None) -> None:
    """Write the values' buffers, then a JSON footer that lists them, then the footer's length.

    `compression` is for Arrow's values: rows and names shrink to a third, and weights would not.
    """
    begin = out.tell()
    fields: dict[str, Any] = {}
    for name, value in payload.items():
        start = out.tell() - begin
        if isinstance(value, np.ndarray):
            out.write(value.ravel().view(np.uint8).data)
            fields[name] = {"dtype": value.dtype.str, "shape": value.shape}
        elif isinstance(value, pa.Table | pa.Array):
            table = value if isinstance(value, pa.Table) else pa.table([value], [name])
            options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
            with pa.ipc.new_stream(out, table.schema, options=options) as stream:
                stream.write_table(table)
            fields[name] = {"arrow": "table" if table is value else "array"}
        else:
            fields[name] = {"value": value}
        fields[name]["bytes"] = start, out.tell() - begin
        out.write(bytes((begin - out.tell()) % _ALIGNMENT))
    footer = json.dumps(fields).encode()
    footer += b" " * (-(len(footer) + 8) % _ALIGNMENT)
    out.write(footer + len(footer).to_bytes(8, "little"))


def read_payload(data: pa.Buffer) -> Payload:
    """The inverse of `write_payload`. Uncompressed arrays are views of `data`."""
    length = int.from_bytes(data[-8:], "little")
    payload = {}
    for name, field in json.loads(data[-8 - length : -8].to_pybytes()).items():
        body = data[slice(*field["bytes"])]
        if "dtype" in field:
            payload[name] = np.frombuffer(body, field["dtype"]).reshape(field["shape"])
        elif "arrow" in field:
            table = pa.ipc.open_stream(body).read_all()
            payload[name] = table if field["arrow"] == "table" else single_array(table[0])
        else:
            payload[name] = field["value"]
    return payload


def payload_bytes(payload: Payload, compression: str | None = "lz4") -> pa.Buffer:
    out = pa.BufferOutputStream()
    write_payload(payload, out, compression)
    return out.getvalue()


def encode(record: Record, whole: bool = False) -> Iterator[bytes]:
    """A record that is `whole` takes one line, so that a map task gets all of it or none."""
    plain = payload_bytes(record.payload, None)
    body = b"".join([len(plain).to_bytes(8, "little"), _ZSTD.compress(plain)])
    sealed = body + zlib.crc32(body).to_bytes(4, "little")
    size = len(sealed) if whole else PIECE_BYTES
    for piece, start in enumerate(range(0, len(sealed), size)):
        head = f"{record.key}\t{record.kind}\t{record.part:015}.{piece:06}\t"
        yield head.encode() + base64.b64encode(sealed[start : start + size]) + b"\n"


def decode(lines: Iterable[bytes]) -> Iterator[Record]:
    """Records from their sorted lines. A lost, repeated or altered piece is an error."""
    rows = (line.split(b"\t") for line in lines)
    try:
        for (key, kind, part), pieces in itertools.groupby(rows, _record_name):
            sealed = pa.py_buffer(b"".join(base64.b64decode(cell) for *_, cell in pieces))
            if len(sealed) < 12 or zlib.crc32(sealed[:-4]) != int.from_bytes(sealed[-4:], "little"):
                raise ValueError(f"record {kind!r} of key {key} does not match its checksum")
            plain = _ZSTD.decompress(sealed[8:-4], int.from_bytes(sealed[:8], "little"))
            yield Record(key, kind, part, read_payload(plain))
    except ValueError as error:
        raise HivemixError(f"a record was damaged between two stages: {error}") from error


def place_of(line: bytes) -> tuple[int, bytes, bytes]:
    """What lines are sorted by: the key, the kind, and the part and piece."""
    try:
        key, kind, place, _ = line[:200].split(b"\t")
        return int(key), kind, place
    except ValueError:
        raise HivemixError(f"a record was damaged between two stages: {line[:60]!r}") from None


def _record_name(fields: list[bytes]) -> tuple[int, str, int]:
    key, kind, place, _ = fields
    return int(key), kind.decode(), int(place.partition(b".")[0])
