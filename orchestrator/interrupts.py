"""Making Ctrl-C wait for a step that must not be cut in half."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def held() -> Iterator[list[int]]:
    """A SIGINT or SIGTERM takes effect when the block ends, or at once if it is the second.

    Gives the signals that are waiting, so that a long block can end early.
    """
    waiting: list[int] = []
    ours = threading.current_thread() is threading.main_thread()  # no other is ever interrupted
    handlers = {
        int(number): handler
        for number in (signal.SIGINT, signal.SIGTERM)
        if ours and callable(handler := signal.getsignal(number))
    }

    def note(number: int, frame: FrameType | None) -> None:
        waiting.append(number)
        if len(waiting) > 1:
            handlers[number](number, frame)

    try:
        for number in handlers:
            signal.signal(number, note)
        yield waiting
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if waiting:
            handlers[waiting[0]](waiting[0], None)
