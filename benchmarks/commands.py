"""Timing whole commands.

A child's peak memory starts from its parent's, so this process imports nothing heavy.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.memory import MemoryWatch

Command = Sequence[object]
HIVEMIX = (Path(sys.executable).with_name("hivemix"),)
VW = (sys.executable, "-m", "vowpalwabbit", "--quiet")


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_bytes: float
    own_bytes: float  # these two are from a `MemoryWatch`, if one was asked for
    task_bytes: float
    output: str


def run(*command: object, watch: bool = False) -> Cost:
    # Without cached bytecode every start would compile the imports again.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=out, stderr=errors, env=environment
        )
        memory = MemoryWatch(process.pid) if watch else None
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        own, task = (memory.own, memory.largest_task) if memory else (0, 0)
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak, own, task, out.read())


def side_by_side(ours: Command, theirs: Command, repeats: int) -> tuple[list[Cost], list[Cost]]:
    """Taking turns, so that a slow spell of the machine falls on both."""
    rounds = [(run(*ours), run(*theirs)) for _ in range(repeats)]
    return [first for first, _ in rounds], [second for _, second in rounds]


def median(costs: Sequence[Cost]) -> Cost:
    figures = Cost._fields[:-1]
    medians = {name: statistics.median(getattr(cost, name) for cost in costs) for name in figures}
    return costs[-1]._replace(**medians)


def evaluate(model: Path, data: Path) -> dict[str, Any]:
    return json.loads(run(*HIVEMIX, "evaluate", model, data, "--json").output)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time, since rows can take minutes."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print(f"| {' | '.join(row)} |")
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
