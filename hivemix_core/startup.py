"""Starting a short-lived process quickly."""

import gc
import os
import sys


class _HidePandas:
    """From pyarrow, which looks for it at every turn. PySpark and torch cannot bear that."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas" and not ("pyspark" in sys.modules or "torch" in sys.modules):
            raise ModuleNotFoundError(f"this hivemix process does not load {name}", name=name)


def start_quickly() -> None:
    """Call it before anything heavy is imported, and only in a process that is ours."""
    # pyarrow and numba would spend half a second on importing these two.
    sys.meta_path.insert(0, _HidePandas())
    sys.modules["scipy"] = None  # type: ignore[assignment]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin
    gc.set_threshold(1_000_000)  # imports make many objects and no garbage
