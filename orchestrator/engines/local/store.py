"""Keeping payloads in memory up to a budget, and in mapped files past it."""

import tempfile
import threading
import weakref

from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import mapped_copy
from hivemix_core.records import Payload
from hivemix_core.wire import read_payload, write_payload

_WORTH_A_FILE = 1 << 16  # bytes


class _Counted(Payload):
    """A dict that can be weakly referenced, so that its bytes are freed from the budget with it."""


class Store:
    def __init__(self, budget: int) -> None:
        self.budget, self.used = budget, 0
        self._lock = threading.RLock()  # a finalizer can run inside `keep`

    def keep(self, payload: Payload) -> Payload:
        size = sum(getattr(value, "nbytes", 0) for value in payload.values())
        if size < _WORTH_A_FILE:
            return payload
        if self._claim(size):
            counted = _Counted(payload)
            weakref.finalize(counted, self._claim, -size)
            return counted
        try:
            return read_payload(mapped_copy(lambda out: write_payload(payload, out)))
        except OSError as error:
            raise HivemixError(
                f"cannot write work files in {tempfile.gettempdir()}: {error}. Set TMPDIR to a "
                "folder with more room."
            ) from error

    def _claim(self, size: int) -> bool:
        with self._lock:
            fits = size < 0 or self.used + size <= self.budget
            self.used += size if fits else 0
            return fits
