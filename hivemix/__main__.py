"""The `hivemix` process: a quick start, plain errors and a quick end."""

import io
import logging
import os
import signal
import sys
import threading
import warnings
from typing import NoReturn

from hivemix_core.errors import HivemixError
from hivemix_core.startup import start_quickly


def main() -> NoReturn:
    _prepare()
    try:
        status = _run()
        sys.stdout.flush()
    except BrokenPipeError:  # as in `hivemix predict ... | head`
        status = 128 + signal.SIGPIPE
    except (HivemixError, OSError) as error:
        status = _fail(str(error))
    except MemoryError:
        status = _fail("out of memory. Try a smaller --memory, or fewer --threads.")
    if "pyspark" in sys.modules:
        sys.exit(status)  # which stops the JVM in good order
    # Taking numba and Arrow apart object by object would add a fifth to a small job.
    os._exit(status)


def _prepare() -> None:
    start_quickly()
    logging.disable()  # PySpark logs a traceback for each error that it goes on to raise
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    warnings.formatwarning = lambda message, *_, **__: f"hivemix: warning: {message}\n"
    sys.unraisablehook = _repeat_a_lost_interrupt
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _repeat_a_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer, and loading a kernel runs many."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


def _run() -> int:
    from hivemix.cli import app

    try:
        app(prog_name="hivemix")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # which typer turns into status 1
            raise stop.__context__ from None
        return int(stop.code or 0)
    return 0


def _fail(message: str) -> int:
    print(f"hivemix: error: {message}", file=sys.stderr, flush=True)
    return 1


if __name__ == "__main__":
    main()
