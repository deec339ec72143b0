"""How a task on a thread learns that its job has failed or been interrupted."""

import threading
from concurrent.futures import CancelledError
from contextvars import ContextVar

ABANDONED: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def still_wanted() -> None:
    """A long task calls this now and then."""
    if (abandoned := ABANDONED.get()) and abandoned.is_set():
        raise CancelledError
