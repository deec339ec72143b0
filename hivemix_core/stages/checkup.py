"""What `hivemix doctor` runs on a worker."""

import platform
import sys
from collections.abc import Iterator

from hivemix_core import jit
from hivemix_core.records import Inputs, Record, report
from hivemix_core.stages.survey import survey


def checkup(key: int, inputs: Inputs, *, label: str) -> Iterator[Record]:
    """Survey a few rows, which calls kernels, and say how many of those had to be compiled."""
    before = jit.compiled_kernels()
    list(survey(key, inputs, layout="table", roles={}, target={"label": label}, recipe=None))
    compiled = jit.compiled_kernels() - before
    yield report(
        key, compiled=compiled, python=platform.python_version(), executable=sys.executable
    )
