"""What OWL-QN adds to L-BFGS for an L1 penalty (Andrew and Gao, 2007).

The penalty is smooth as long as no weight changes sign, so a step stops each weight at zero. The
first `biases` columns have no penalty.
"""

import numpy as np

from hivemix_core.jit import Array


def steepest(weights: Array, gradient: Array, l1: float, biases: int) -> Array:
    """The gradient with the penalty's. At a weight of zero, the penalty cancels all that it can."""
    if not l1:
        return gradient
    total = gradient + np.where(weights, l1 * np.sign(weights), -gradient.clip(-l1, l1))
    total[:, :biases] = gradient[:, :biases]
    return total


def stop_at_zero(weights: Array, before: Array, slopes: Array, biases: int) -> None:
    """A weight keeps its sign; one that was zero may only go downhill."""
    strayed = np.sign(weights) != np.sign(np.where(before, before, -slopes))
    strayed[:, :biases] = False
    weights[strayed] = 0
