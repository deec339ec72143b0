"""What stages exchange."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Payload = dict[str, Any]
"""NumPy arrays, Arrow arrays and tables, and JSON values, by name. Never changed once emitted."""

REPORT = "(report)"  # begins a report where it has to pass for a feature's name


class Record(NamedTuple):
    key: int  # the shard or owner that it is for
    kind: str
    part: int  # orders the records of one key and kind; for a message, the sender
    payload: Payload


Inputs = Mapping[str, Iterable[Record]]
"""The records of one key, by kind, in order of part. A stage reads each kind at most once."""


def by_kind(records: Iterable[Record]) -> dict[str, list[Record]]:
    kinds: dict[str, list[Record]] = {}
    for record in records:
        kinds.setdefault(record.kind, []).append(record)
    return kinds


def bytes_in(payload: Payload) -> int:
    return sum(getattr(value, "nbytes", 8) for value in payload.values())


def only(inputs: Inputs, kind: str) -> Payload:
    (record,) = inputs[kind]
    return record.payload


def report(key: int, **facts: Any) -> Record:
    """A few numbers for the scheduler."""
    return Record(key, "report", 0, facts)
