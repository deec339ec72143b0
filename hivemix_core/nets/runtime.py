"""Where torch runs, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from hivemix_core.jit import Array


def tensor_of(array: Array) -> Tensor:
    """On a GPU if there is one. Otherwise it shares the array, unless that is read-only."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Holds for the calling thread, and for those that first use torch in the meantime."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
