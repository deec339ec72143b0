"""Keeping compiled kernels on disk, under names that no path and no file time affects.

A kernel is looked for among the portable builds of a packed environment, then in the cache of
builds for this very CPU. One that must be compiled goes to the first cache folder that takes it.
"""

import functools
import hashlib
import os
import pickle
import platform
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.compiler import CompileResult

from hivemix_core.atomic import replacing
from hivemix_core.errors import HivemixError

PORTABLE_FOLDER = Path(__file__).with_name("portable_kernels")  # only in a packed environment

_X86_64_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3"
# LLVM's names, best first, each with the features that its code may use.
PORTABLE_CPUS: dict[str, list[str]] = (
    {"x86-64-v3": _X86_64_V3.split(), "x86-64": []}
    if platform.machine() == "x86_64"
    else {"generic": []}
)


def portable_cpu(features: str) -> str:
    """The best build for a CPU with these features, written as LLVM does: `+avx,-avx2`."""
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    return next(cpu for cpu, needs in PORTABLE_CPUS.items() if present.issuperset(needs))


class KernelCache:
    """Takes the place of a dispatcher's own cache.

    numba's needs a writable folder even to read, and first readies the whole compiler, which takes
    0.2 s of every command and which cached kernels that allocate nothing have no use for.
    """

    def __init__(self, name: str, sources_checksum: int) -> None:
        self.name, self.sources_checksum = name, sources_checksum

    def load_overload(self, signature: Any, context: Any) -> Any:
        triple, cpu, features = context.codegen().magic_tuple()
        portable = self._file_name(signature, triple, portable_cpu(features), "")
        tuned = self._file_name(signature, triple, cpu, features)
        for path in (PORTABLE_FOLDER / portable, *(folder / tuned for folder in _cache_folders())):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(context, *pickle.loads(path.read_bytes()))
        _explain_the_wait()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that only this process can use
            return
        name = self._file_name(signature, *result.codegen.magic_tuple())
        for folder in _cache_folders():
            with suppress(OSError, HivemixError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as out:
                    out.write(serialize.dumps(result._reduce()))
                return

    def _file_name(self, signature: Any, triple: str, cpu: str, features: str) -> str:
        versions = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__)
        settings = (bool(numba.config.BOUNDSCHECK), triple, features)
        key = repr((self.sources_checksum, [kind.name for kind in signature], versions, settings))
        return f"{self.name}.{cpu}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"


@functools.cache
def _explain_the_wait() -> None:
    if os.isatty(2):  # where someone is waiting; progress bars put a proxy in sys.stderr
        print("hivemix: compiling for this machine. Later runs skip this.", file=sys.stderr)


def _cache_folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR)]
    folders = [Path(__file__).with_name("__pycache__")]
    with suppress(RuntimeError):  # a container's user may have no home
        folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hivemix"))
    return folders
