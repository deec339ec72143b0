"""The layer with a row for each feature. A batch reads and updates only the rows that it holds."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hivemix_core.features.block import Block
from hivemix_core.nets.batches import transposed

_MEMORY = 0.999  # Adam's second beta


def bag_sums(bags: Block, table: Tensor) -> Tensor:
    """The product of a sparse matrix and a dense one."""
    arrays = bags.starts[:-1].astype(np.int32), bags.ids.view(np.int32), bags.values
    starts, ids, values = (torch.from_numpy(array).to(table.device) for array in arrays)
    return functional.embedding_bag(ids, table, starts, mode="sum", per_sample_weights=values)


class RowAdam:
    """Adam with no momentum and one second moment for each row, so untouched rows stay as they are.

    Each second moment also counts a prior: that of a feature found in one row of every
    batch. Without it a rare feature takes the longest steps, and learns its few rows by heart.
    """

    def __init__(self, table: Tensor, learning_rate: float) -> None:
        self._table, self._rate = table, learning_rate
        # Two decaying sums of squares, and the number of terms in each.
        self.moments = table.new_zeros(len(table)), table.new_zeros(()), table.new_zeros(())
        self._scratch = np.zeros(len(table), np.uint32)

    def step(self, bags: Block, gradient: Tensor, rows: int) -> None:
        """`gradient` is that of `bag_sums(bags, table)`, for a batch of so many rows."""
        features, by_feature = transposed(bags, self._scratch)
        touched = torch.from_numpy(features.astype(np.int64)).to(gradient.device)
        change = bag_sums(by_feature, gradient)
        squares, prior, terms = (moment.mul_(_MEMORY) for moment in self.moments)
        terms += gradient.shape[1]
        prior.add_(gradient.square().sum(), alpha=1 / rows)
        squares.index_add_(0, touched, change.norm(dim=1).square_())
        spread = ((squares[touched] + prior) / terms).sqrt_()
        change *= (-self._rate / (spread + 1e-12))[:, None]
        self._table.index_add_(0, touched, change)
