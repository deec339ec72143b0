"""The `hivemix` process: a quick start, plain errors and a quick end."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

from hivemix_core.errors import HivemixError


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
    # Taking numba and Arrow apart object by object would add a fifth to a small job.
    os._exit(status)


class _HideUnusedPackages:
    """No command uses pandas or SciPy. pyarrow and numba would spend half a second on them."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"the hivemix command does not load {name}", name=name)


def _prepare() -> None:
    sys.meta_path.insert(0, _HideUnusedPackages())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin
    gc.set_threshold(1_000_000)  # imports make many objects and no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _run() -> int:
    from hivemix.cli import app

    try:
        app(prog_name="hivemix")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _fail(message: str) -> int:
    print(f"hivemix: error: {message}", file=sys.stderr, flush=True)
    return 1


if __name__ == "__main__":
    main()
