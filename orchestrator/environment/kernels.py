"""A script that loads every kernel, compiling those that no cache has, and prints both counts."""

import importlib
import re
from pathlib import Path

from hivemix_core.startup import start_quickly
from orchestrator.environment.contents import OWN_PACKAGES

_HAS_KERNELS = re.compile(rb"\n@kernel\n|import Pointwise\n")


def main() -> None:
    start_quickly()
    from hivemix_core import jit

    site = Path(jit.__file__).parents[1]
    for path in sorted(path for name in OWN_PACKAGES for path in (site / name).rglob("*.py")):
        if _HAS_KERNELS.search(path.read_bytes()):
            importlib.import_module(".".join(path.relative_to(site).with_suffix("").parts))
    print(jit.load_kernels(), jit.compiled_kernels())


if __name__ == "__main__":
    main()
