"""Keeping payloads in memory up to a budget, and in mapped files past it."""

import itertools
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import BinaryIO

from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import mapped_copy
from hivemix_core.records import Payload, bytes_in
from hivemix_core.wire import read_payload, write_payload

_WORTH_A_FILE = 1 << 16  # bytes


class _Counted(Payload):
    """A dict that can be weakly referenced, so that its bytes leave the budget when it goes."""


class Store:
    """What is written once costs little in a file, so it may have a lower limit, `for_lasting`.

    A job that passes that limit gains little from keeping a part, so it then keeps no more.
    """

    def __init__(self, budget: int, for_lasting: int | None = None) -> None:
        self.budget, self.used = budget, 0
        self._for_lasting, self._outgrown = for_lasting, False
        self._lock = threading.RLock()  # a finalizer can run inside `_claim`

    def keep(
        self, payloads: Sequence[Payload], lasting: bool = True, share: float = 1
    ) -> list[Payload]:
        """Payloads that will be dropped together. They share a file if they need one.

        Those that foretell larger ones may have only a `share` of the lower limit.
        """
        size = sum(map(bytes_in, payloads))
        if size < _WORTH_A_FILE:
            return list(payloads)
        limit = self.budget
        if lasting and self._for_lasting:
            self._outgrown &= self.used > 0  # or else this is a new job
            limit = 0 if self._outgrown else min(limit, int(share * self._for_lasting))
        if not self._claim(size, limit):
            self._outgrown = True
            try:
                return in_a_file(payloads)
            except HivemixError:  # a job that fits its budget needs no disk
                if not self._claim(size, self.budget):
                    raise
        first = _Counted(payloads[0])
        weakref.finalize(first, self._claim, -size, 0)
        return [first, *payloads[1:]]

    def _claim(self, size: int, limit: int) -> bool:
        with self._lock:
            fits = size < 0 or self.used + size <= limit
            self.used += size if fits else 0
            return fits


def in_a_file(payloads: Sequence[Payload]) -> list[Payload]:
    ends = [0]

    def write(out: BinaryIO) -> None:
        for payload in payloads:
            write_payload(payload, out)
            ends.append(out.tell())

    try:
        data = mapped_copy(write)
    except OSError as error:
        raise HivemixError(
            f"cannot write work files in {tempfile.gettempdir()}: {error}. Set TMPDIR to a folder "
            "with more room."
        ) from error
    return [read_payload(data[start:stop]) for start, stop in itertools.pairwise(ends)]
