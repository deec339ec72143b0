"""Timing hivemix and its peers by turns, and picking the peer to show."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchmarks import commands

_AS_ACCURATE = 1.002  # times our test loss
_ENOUGH_SECONDS, _MOST_RUNS = 1.0, 9  # a quick entry is run again until it has had either


@dataclass
class Entry:
    """`loss` gets what `work` returned. An entry that several lines share is timed once."""

    name: str
    work: Callable[[], Any]
    loss: Callable[[Any], float] | None = None
    calls: int = 1  # that `work` makes, if each is too quick to time
    runs: list[float] = field(default_factory=list)
    test_loss: float | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs) / self.calls

    def wants_a_run(self, repeats: int) -> bool:
        quick = sum(self.runs) < _ENOUGH_SECONDS and len(self.runs) < _MOST_RUNS
        return quick or len(self.runs) < repeats

    def run(self) -> None:
        start = time.perf_counter()
        result = self.work()
        self.runs.append(time.perf_counter() - start)
        if self.loss and self.test_loss is None:
            self.test_loss = self.loss(result)


class Line(NamedTuple):
    work: str
    rows: int
    ours: Entry
    peers: Sequence[Entry]


def command(name: str, *words: object, loss: Callable[[Any], float] | None = None) -> Entry:
    return Entry(name, lambda: commands.run(*words).output, loss)


def settle(line: Line, repeats: int) -> list[Entry]:
    """The fastest peer that is as accurate as we are, or if none is, the most accurate.

    After it comes the fastest of all, if that is another.
    """
    while waiting := [each for each in (line.ours, *line.peers) if each.wants_a_run(repeats)]:
        for entry in waiting:
            entry.run()
    bar = (line.ours.test_loss or 0) * _AS_ACCURATE
    match = min(line.peers, key=lambda peer: (max(peer.test_loss or 0, bar), peer.seconds))
    fastest = min(line.peers, key=lambda peer: peer.seconds)
    return [match] if fastest is match else [match, fastest]


def cells(line: Line, peer: Entry) -> tuple[str, ...]:
    ours = line.ours
    losses = [f"{each.test_loss:.4f}" for each in (ours, peer) if each.test_loss is not None]
    ratio = f"{float(f'{peer.seconds / ours.seconds:.2g}'):g}"
    behind = (peer.test_loss or 0) > (ours.test_loss or 0) * _AS_ACCURATE
    name = f"{peer.name} †" if behind else peer.name
    return (
        *(f"{line.rows:,}", name, f"{_said(ours.seconds)} / {_said(peer.seconds)}"),
        *(ratio if float(ratio) >= 1 else f"**{ratio}**", " / ".join(losses)),
    )


def _said(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:#.3g}".rstrip(".") + f" {unit}"
