"""Compiling kernels with numba, from their type annotations.

A kernel takes arrays and numbers, releases the GIL and allocates nothing. numba checks no bounds,
so whoever calls one sizes its outputs. The annotations fix its signature: a read-only, mapped
array then runs the same machine code as any other, and a wrong dtype is an error.
"""

import functools
import inspect
import sys
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args

import numba
import numpy as np
from numpy.typing import NDArray

from hivemix_core.kernel_cache import KernelCache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def _array(*dtypes: str, ndim: int = 1, out: bool = False) -> list[Any]:
    return [numba.types.Array(getattr(numba, d), ndim, "C", readonly=not out) for d in dtypes]


Bytes = Annotated[Array, _array("uint8")]
Ids = Annotated[Array, _array("uint32")]
Offsets = Annotated[Array, _array("int64")]
Keys = Annotated[Array, _array("uint64")]
Floats = Annotated[Array, _array("float32")]
Doubles = Annotated[Array, _array("float64")]
OutBytes = Annotated[Array, _array("uint8", out=True)]
OutIds = Annotated[Array, _array("uint32", out=True)]
OutOffsets = Annotated[Array, _array("int64", out=True)]
OutKeys = Annotated[Array, _array("uint64", out=True)]
OutFloats = Annotated[Array, _array("float32", out=True)]
OutDoubles = Annotated[Array, _array("float64", out=True)]
# Either precision, the same one throughout a call. A matrix has a row for each model.
Reals = Annotated[Array, _array("float32", "float64", ndim=2)]
OutReals = Annotated[Array, _array("float32", "float64", ndim=2, out=True)]

# Stand for "every value is 1" and the like, so that a kernel needs no second signature.
NO_FLOATS = np.empty(0, np.float32)
NO_DOUBLES = np.empty(0, np.float64)

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_FAST_MATH = {"reassoc", "contract"}  # sums may use vector registers; NaN keeps its meaning
# Without the runtime (`_nrt`), passing an array to a helper costs no atomic reference count.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "fastmath": _FAST_MATH}
_FIRST_CALL = threading.Lock()  # or every thread would compile the same kernel
_LOADERS: list[Callable[[], Any]] = []
_COMPILED: list[str] = []


def helper(function: Function) -> Function:
    """A piece of a kernel, inlined into those that call it."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))


def kernel(function: Function) -> Function:
    """A function that is compiled, or read from the disk cache, when it is first called."""

    @functools.cache
    def compiled() -> Any:
        name = f"{function.__module__}.{function.__name__}"
        source = inspect.getsource(sys.modules[function.__module__])
        dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
        dispatcher._cache = KernelCache(name, zlib.crc32(source.encode(), _helpers_checksum()))
        for signature in _signatures(function):
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        if dispatcher._cache_misses:
            _COMPILED.append(name)
        return dispatcher

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with _FIRST_CALL:
            dispatcher = compiled()
        return dispatcher(*arguments)

    _LOADERS.append(compiled)
    return cast(Function, call)


def compiled_kernels() -> int:
    """How many kernels this process has had to compile, rather than load."""
    return len(_COMPILED)


def load_kernels() -> int:
    """Load or compile every kernel of the modules imported so far. Returns their number."""
    with _FIRST_CALL:
        return len([load() for load in _LOADERS])


def _signatures(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
    hints = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    choices = [get_args(hint)[1] if get_args(hint) else [_SCALARS[hint]] for hint in hints]
    count = max(map(len, choices))
    return [tuple(types[i % len(types)] for types in choices) for i in range(count)]


@functools.cache
def _helpers_checksum() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"@helper" in source))
