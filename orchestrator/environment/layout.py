"""Laying an environment out in a folder."""

import os
import shutil
import sys
from pathlib import Path

from orchestrator.environment.contents import INTERPRETER, PACKAGES, Files
from orchestrator.environment.libraries import LIBRARIES, Libraries

LAUNCHER = Path("bin", "python")

# The loader expands $ORIGIN to the folder of whichever program starts, so the libraries are found
# wherever the archive lies, and other programs that a task runs do not get them.
_LAUNCHER_TEXT = f"""\
#!/bin/sh
self=$0
if [ -L "$self" ]; then self=$(PATH=/usr/bin:/bin:$PATH readlink -f "$self"); fi
case $self in */*) ;; *) self=./$self ;; esac
unset PYTHONHOME PYTHONPLATLIBDIR PYTHONPYCACHEPREFIX
export PYTHONNOUSERSITE=1
export LD_LIBRARY_PATH='$ORIGIN/../{LIBRARIES}'"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
exec "${{self%/*}}/{INTERPRETER.name}" "$@"
"""


def copy_files(files: Files, root: Path) -> None:
    for place, source in files.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, root / place)


def lay_out(files: Files, libraries: Libraries, root: Path) -> None:
    copy_files(files | libraries.files, root)
    if Path(sys.base_prefix, "conda-meta").is_dir():
        for place in files | libraries.files:
            if ".so" in place.name:
                forget_folder(root / place, sys.base_prefix)
    for place, name in libraries.links.items():
        (root / place).symlink_to(name)
    for_debian = root / PACKAGES.with_name("dist-packages")  # its Python looks only there
    for_debian.mkdir()
    (for_debian / "packages.pth").write_text(f"../{PACKAGES.name}\n")
    (root / LAUNCHER).write_text(_LAUNCHER_TEXT)
    for program in (LAUNCHER, INTERPRETER):
        (root / program).chmod(0o755)


def forget_folder(binary: Path, folder: str) -> None:
    """conda writes its folder into libraries, and the loader would look there before ours."""
    content, old = binary.read_bytes(), os.fsencode(folder)
    if old + b"/lib" in content:
        nowhere = b"/dev/null".ljust(len(old), b"/")[: len(old)]  # offsets must not move
        binary.write_bytes(content.replace(old + b"/lib", nowhere + b"/lib"))
