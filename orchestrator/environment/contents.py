"""Which files of this installation workers need."""

import fnmatch
import importlib.metadata
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from hivemix_core.errors import HivemixError

Files = dict[Path, Path]
"""For each place in the archive, the file that goes there."""

_VERSION = sysconfig.get_python_version() + ("t" if "t" in sys.abiflags else "")
INTERPRETER = Path("bin", f"python{_VERSION}")
STANDARD_LIBRARY = Path(sys.platlibdir, f"python{_VERSION}")
PACKAGES = STANDARD_LIBRARY / "site-packages"

OWN_PACKAGES = ("hivemix", "orchestrator", "hive_udfs", "pig_scripts", "hivemix_core")
_NEEDED = ("numpy", "numba", "pyarrow", "duckdb", "sqlglot", "isal")


def _any_of(*groups: str) -> re.Pattern[str]:
    patterns = (pattern for group in groups for pattern in group.split())
    return re.compile("|".join(map(fnmatch.translate, patterns)))


_UNUSED_STANDARD = _any_of(
    "site-packages dist-packages sitecustomize.py config-* __pycache__",
    "test tests _test* _ctypes_test* xx* _xx*",
    "distutils ensurepip lib2to3 pydoc_data venv",
    "idlelib tkinter _tkinter.* turtle* curses _curses* readline.*",
    "_dbm.* _gdbm.* nis.* ossaudiodev.*",
)
_UNUSED_IN_PACKAGES = _any_of(
    "../* /* *.pth *.pyc */tests/* */include/* pyarrow/src/* *-stubs/*",
    "*.a *.c *.cc *.cpp *.h *.hpp *.pxd *.pxi *.pyi *.pyx",
    "numba/np/ufunc/omppool.* numba/np/ufunc/tbbpool.*",
    "pyarrow/_azurefs.* pyarrow/_flight.* pyarrow/_gcsfs.* pyarrow/_s3fs.* pyarrow/*_tests.*",
    "pyarrow/libarrow* pyarrow/libparquet*",  # those in use come back as shared libraries
)
# The rest of a package's metadata tells where it was installed from, perhaps with a password.
_PUBLIC_METADATA = _any_of("*/METADATA */PKG-INFO */licenses/* */LICENSE* */NOTICE*")


def interpreter_files() -> Files:
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    files = {INTERPRETER: Path(sys.executable).resolve()}
    for kind in ("stdlib", "platstdlib"):
        folder = Path(sysconfig.get_path(kind, vars=base))
        for path in _walk(folder, _UNUSED_STANDARD):
            if path.suffix in (".py", ".so") or path.name == "LICENSE.txt":
                files[STANDARD_LIBRARY / path.relative_to(folder)] = path
    return files


def own_files() -> Files:
    """Found by importing, because an editable install lists none of them."""
    files = {}
    for package in OWN_PACKAGES:
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin is None or not Path(spec.origin).is_file():
            raise HivemixError(f"cannot pack {package}: it is not a folder. Reinstall hivemix.")
        folder = Path(spec.origin).parent
        for path in _walk(folder, _any_of(".*")):
            if path.suffix in (".py", ".hql", ".pig") and path.with_name("__init__.py").exists():
                files[PACKAGES / package / path.relative_to(folder)] = path
    return files


def needed_distributions() -> dict[str, importlib.metadata.Distribution]:
    for_spark = ["pandas"] if importlib.util.find_spec("pyspark") else []
    wanted, found = [*_NEEDED, *for_spark], {}
    while wanted:
        name = wanted.pop()
        try:
            distribution = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            if name in _NEEDED:
                raise HivemixError(f"workers need {name}: pip install {name}.") from None
            continue  # a requirement for another platform or another Python
        if distribution.name not in found:
            found[distribution.name] = distribution
            required = (line for line in distribution.requires or () if "extra ==" not in line)
            wanted += [re.split(r"[^\w.-]", line)[0] for line in required]
    return dict(sorted(found.items()))


def distribution_files(distributions: Iterable[importlib.metadata.Distribution]) -> Files:
    files = {}
    for distribution in distributions:
        for name in _installed_names(distribution):
            path = Path(str(distribution.locate_file(name)))
            is_metadata = name.partition("/")[0].endswith((".dist-info", ".egg-info"))
            is_private = is_metadata and not _PUBLIC_METADATA.match(name)
            if not is_private and not _UNUSED_IN_PACKAGES.match(name) and path.is_file():
                files[PACKAGES / name] = path
    return files


def _installed_names(distribution: importlib.metadata.Distribution) -> list[str]:
    if distribution.read_text("RECORD"):
        return [str(name) for name in distribution.files or ()]
    # Package managers other than pip may keep no list.
    site = Path(str(distribution.locate_file("")))
    modules = (distribution.read_text("top_level.txt") or distribution.name).split()
    patterns = [f"{module}{ending}" for module in modules for ending in ("/**/*", ".*", "-*/*")]
    return [str(path.relative_to(site)) for pattern in patterns for path in site.glob(pattern)]


def _walk(top: Path, unwanted: re.Pattern[str]) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if not unwanted.match(name)]
        paths = (Path(folder, name) for name in names if not unwanted.match(name))
        yield from filter(Path.is_file, paths)
