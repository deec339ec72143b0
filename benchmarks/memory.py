"""Watching a command's memory. Mapped files, which the system can take back, are left out."""

import threading
import time
from contextlib import suppress

import psutil


class MemoryWatch(threading.Thread):
    """The peaks of a process, and of the largest Python process below it, looked at every 20 ms."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.own = self.largest_task = 0
        self._process = psutil.Process(pid)
        self.start()

    def run(self) -> None:
        tasks: list[psutil.Process] = []
        listed = 0.0
        while self._process.is_running():
            with suppress(psutil.Error):
                if time.monotonic() > listed + 0.5:  # listing them is the slow part
                    below, listed = self._process.children(recursive=True), time.monotonic()
                    tasks = [each for each in below if "python" in each.name()]
                self.own = max(self.own, _private(self._process))
                self.largest_task = max([self.largest_task, *map(_private, tasks)])
            time.sleep(0.02)


def _private(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - memory.shared
