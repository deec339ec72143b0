"""Refusing a stored file that cannot be read whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from hivemix_core.errors import HivemixError


@contextmanager
def refusing_damage(path: Path, kind: str, *also: type[Exception]) -> Iterator[None]:
    """Whatever goes wrong in reading a `kind` of file, such as "model", is put down to the file."""
    if not path.is_file():
        raise HivemixError(f"there is no {kind} file at {path}.")
    try:
        yield
    except HivemixError:
        raise
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException, *also) as error:
        raise HivemixError(
            f"{path} is incomplete or damaged, or is not a {kind} file ({error})"
        ) from error
