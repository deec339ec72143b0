"""Running a stage in a process of its own, where an engine may lose output and error messages."""

import fcntl
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from hivemix_core import __version__
from hivemix_core.errors import BadValueError, HivemixError
from hivemix_core.records import Payload, Record, by_kind
from hivemix_core.stages import find_stage


def work(stage: str, parameters: dict[str, Any], records: Iterable[Record]) -> Iterator[Record]:
    """Run `stage` on each key's records.

    An error that users should read travels as a record, because engines lose a task's stderr.
    """
    function = find_stage(stage)
    for key, group in itertools.groupby(records, lambda record: record.key):
        inputs = by_kind(group)
        try:
            # An error among the inputs is from the map side of this job.
            yield from inputs.get("error") or function(key, inputs, **parameters)
        except HivemixError as error:
            yield Record(key, "error", 0, {"arguments": error.args})


def check_version(of_client: str) -> None:
    if of_client != __version__:
        raise HivemixError(f"a worker has hivemix {__version__}, the client {of_client}.")


def error_from(stage: str, payload: Payload) -> HivemixError:
    """The exception behind a record of kind `error`."""
    arguments = payload["arguments"]
    return BadValueError(*arguments) if len(arguments) > 1 else step_failed(stage, *arguments)


def step_failed(step: str, message: str) -> HivemixError:
    return HivemixError(f"the {step} step failed: {message}")


def run_script(job: Callable[[], None], report_error: Callable[[str], None] | None) -> NoReturn:
    """With no scheduler to `report_error` to, an error fails the task."""
    threading.Thread(target=_show_signs_of_life, daemon=True).start()
    for pipe in (0, 1):
        with suppress(OSError, AttributeError):  # the engine then works while we do
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
    try:
        job()
    except Exception as error:
        message = str(error) if isinstance(error, HivemixError) else repr(error)
        if report_error is None or isinstance(error, BrokenPipeError):
            sys.exit(f"hivemix: error: {message}")
        report_error(message)
        while sys.stdin.buffer.read(1 << 20):  # or the engine would report only a broken pipe
            pass
    sys.stdout.flush()
    os._exit(0)  # taking numba and Arrow apart is slow, and every task would pay for it


def _show_signs_of_life() -> None:
    """MapReduce kills a task that says nothing for ten minutes."""
    while True:
        time.sleep(60)
        os.write(2, b"reporter:status:hivemix is working\n")
