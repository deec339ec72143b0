"""Progress bars on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from orchestrator.progress import Progress


@contextmanager
def progress_display(shown: bool) -> Iterator[Progress]:
    if not shown:
        yield Progress()
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield _Log()
        return
    columns = (
        progress.TextColumn("{task.description:<20}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}"),
    )
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False
    ) as bars:
        yield _Bars(bars)


class _Log(Progress):
    """For standard error that goes to a file."""

    def advance(self, units: int, note: str = "") -> None:
        if note:
            print(note, file=sys.stderr, flush=True)


class _Bars(Progress):
    """A bar for each activity; those that are over stay on show, full."""

    def __init__(self, bars: Any) -> None:
        self._bars, self._task = bars, None

    def begin(self, activity: str, total: int | None = None) -> None:
        if self._task is not None:
            self._bars.update(self._task, total=1, completed=1)
        self._task = self._bars.add_task(activity, total=total, note="")

    def advance(self, units: int, note: str = "") -> None:
        self._bars.update(self._task, advance=units, note=note)
