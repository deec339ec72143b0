"""Applying a net to rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from hivemix_core.features.block import Block
from hivemix_core.jit import Array
from hivemix_core.nets.batches import Batcher
from hivemix_core.nets.first_layer import bag_sums
from hivemix_core.nets.networks import TABLE, Net, new_net
from hivemix_core.nets.runtime import tensor_of, torch_threads
from hivemix_core.nets.sizes import Sizes

_BATCH_ROWS, _BATCH_WORDS = 2048, 1 << 17


def net_margins(
    kind: str,
    sizes: Sizes,
    tensors: Mapping[str, Array],
    block: Block,
    text_column: Array,
    *,
    threads: int,
) -> Array:
    """Log odds, or the scaled target. `by_feature.` tensors have a row for each id of `block`."""
    with torch_threads(threads):
        loaded = {name: tensor_of(np.asarray(a, np.float32)) for name, a in tensors.items()}
        net = new_net(kind, sizes, loaded.pop(TABLE))
        net.load_state_dict(loaded)
        learned = np.asarray(tensors[TABLE].any(axis=1))  # other words are not even read
        batcher = Batcher(block, learned, text_column, net.most_words)
        parts = batch_margins(net, batcher, np.arange(len(block.starts) - 1))
        return torch.cat([net.table.new_empty(0), *parts]).cpu().numpy()


@torch.no_grad()
def batch_margins(net: Net, batcher: Batcher, rows: Array) -> Iterator[Tensor]:
    size = min(_BATCH_ROWS, _BATCH_WORDS // (sum(net.most_words) + 1) + 1)
    for first in range(0, len(rows), size):
        bags, lengths = batcher.batch(rows[first : first + size])
        yield net(bag_sums(bags, net.table), lengths)
