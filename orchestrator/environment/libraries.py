"""The shared libraries that the interpreter and its extension modules load."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from orchestrator.environment.contents import INTERPRETER, Files

LIBRARIES = Path("shared-libraries")

# These work only with the loader that they came with, so they are the worker's own.
_GLIBC = re.compile(r"(ld-linux.*|ld64|lib(anl|c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d+")
# In what `ldd -v` prints: a library that was found, and the symbol versions that a file asks for.
_FOUND = re.compile(r"^\t([^\s/]+) => (/.*) \(0x", re.MULTILINE)
_VERSIONS = re.compile(r"^\t/.*/(.*):\n((?:\t\t.*\n)+)", re.MULTILINE)


class Libraries(NamedTuple):
    files: Files
    links: dict[Path, str]  # a library's other names: one file can be both BLAS and LAPACK
    glibc: str  # the oldest that has every symbol


def find_libraries(files: Files) -> Libraries:
    """Those that `files` need and do not include."""
    binaries = [files[INTERPRETER], *(path for path in files.values() if path.suffix == ".so")]
    # Its status is ignored: it fails for a `.so` that is no binary, yet goes on to the others.
    listing = subprocess.run(["ldd", "-v", *binaries], capture_output=True, text=True).stdout
    included = {path.resolve() for path in files.values() if ".so" in path.name}
    names: dict[Path, str] = {}
    links: dict[Path, str] = {}
    for name, location in dict.fromkeys(_FOUND.findall(listing)):
        path = Path(location).resolve()
        if _GLIBC.fullmatch(name) or path in included or path in names or name in names.values():
            continue
        names[path] = name
        # ldd shows a file under just one of the names that it is asked for by.
        siblings = filter(Path.is_symlink, Path(location).parent.glob("*.so.*"))
        aliases = [path, *(link for link in siblings if link.readlink().name == path.name)]
        links |= {LIBRARIES / alias.name: name for alias in aliases}
    found = {LIBRARIES / name: path for path, name in names.items()}
    links = {place: name for place, name in links.items() if place not in found}
    return Libraries(found, links, _oldest_glibc(listing))


def _oldest_glibc(listing: str) -> str:
    asked = (lines for name, lines in _VERSIONS.findall(listing) if not _GLIBC.fullmatch(name))
    minors = re.findall(r"\(GLIBC_2\.(\d+)", "".join(asked))
    return f"2.{max(map(int, minors), default=0)}"
