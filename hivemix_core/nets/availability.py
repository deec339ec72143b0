"""Whether torch, which is in an extra, can be used."""

import importlib
from collections.abc import Sequence

from hivemix_core.errors import HivemixError


def lack_of_torch() -> str | None:
    """Why the nets cannot be used, if they cannot."""
    try:
        importlib.import_module("torch")
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            return "torch is not installed. Install hivemix with its [nets] extra."
        return f"torch cannot be loaded ({error})."
    return None


def check_torch_for(nets: Sequence[str]) -> None:
    if nets and (lack := lack_of_torch()):
        raise HivemixError(f"cannot run {', '.join(nets)}: {lack}")
