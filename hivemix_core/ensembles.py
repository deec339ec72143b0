"""The vote, which combines many models' weights or their predictions."""

import numpy as np

from hivemix_core.jit import Array


def voted_average(counts: Array, sums: Array) -> Array:
    """The mean of the side with more votes. A tie goes to the negative side; no vote gives 0.

    Each argument has a row for the negative side, and one for the positive.
    """
    positive = counts[1] > counts[0]
    return np.where(positive, sums[1], sums[0]) / np.where(positive, counts[1], counts[0]).clip(1)
