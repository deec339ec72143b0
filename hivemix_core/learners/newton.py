"""A logistic regression that is fitted within one task, by Newton's method as in LIBLINEAR.

Each step is solved by conjugate gradients, so the Hessian is never formed.
"""

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.jit import Array
from hivemix_core.learners import passes
from hivemix_core.learners.passes import Masses

_TOLERANCE = 1e-7  # the share of the objective that the last step may gain
_LEFT_UNSOLVED = 0.01  # of a step's squared residual
_MOST_PRODUCTS, _MOST_HALVINGS = 200, 30


class Newton:
    """`weights` begins with the bias, which has no penalty. `masses` must have both classes."""

    def __init__(self, block: Block, masses: Masses, weights: Array, l2: float) -> None:
        self.weights, self.converged = weights, False
        self._block, self._masses = block, masses
        self._table = passes.new_table(len(weights), 1)
        self._penalties = np.full(len(weights), l2)
        self._penalties[0] = 0
        self._margins = self._times(weights)
        # With no penalty the objective can near zero, and stop being the yardstick.
        self._floor = min(float(side.sum()) for side in masses) / 100

    def fit(self, most_steps: int) -> int:
        """Returns the number of steps taken."""
        steps = 0
        while steps < most_steps and not self.converged:
            self._step()
            steps += 1
        return steps

    def _step(self) -> None:
        slopes, curvatures = self._margins.copy(), self._margins.copy()
        objective = self._objective(self.weights, slopes)
        passes.derive(curvatures, self._masses, passes.FIRST_MOMENT)
        gradient = self._summed(slopes) + self._penalties * self.weights
        direction = self._solve(curvatures, -gradient)
        change, gain = self._times(direction), -_dot(gradient, direction)
        self.converged = gain <= _TOLERANCE * max(objective, self._floor)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            weights, margins = self.weights + length * direction, self._margins + length * change
            if self._objective(weights, margins.copy()) <= objective - length * gain / 100:
                self.weights, self._margins = weights, margins
                return
        self.converged = True  # only rounding is left

    def curvatures(self) -> Array:
        """The loss's, along each weight."""
        passes.derive(of_rows := self._margins.copy(), self._masses, passes.FIRST_MOMENT)
        return self._summed(of_rows, square=True)

    def _solve(self, curvatures: Array, residual: Array) -> Array:
        diagonal = self._summed(curvatures, square=True) + self._penalties
        scale = np.divide(1, diagonal, np.zeros_like(diagonal), where=diagonal > 1e-300)
        solution, direction = np.zeros_like(residual), scale * residual
        first = size = _dot(residual, direction)
        for _ in range(_MOST_PRODUCTS):
            bent = self._summed(curvatures * self._times(direction)) + self._penalties * direction
            if not (bend := _dot(direction, bent)) > 0:
                break
            solution += size / bend * direction
            residual -= size / bend * bent
            scaled = scale * residual
            before, size = size, _dot(residual, scaled)
            if size <= _LEFT_UNSOLVED * first:
                break
            direction = scaled + size / before * direction
        return solution

    def _objective(self, weights: Array, margins: Array) -> float:
        """The margins become the loss's slopes."""
        loss = passes.derive(margins, self._masses, passes.GRADIENT)
        return loss + _dot(self._penalties * weights, weights) / 2

    def _times(self, weights: Array) -> Array:
        self._table[:, 0] = weights
        return passes.margins(self._block, self._table)

    def _summed(self, amounts: Array, square: bool = False) -> Array:
        self._table[:, 1] = 0
        passes.scatter(self._block, self._table, amounts, square)
        return self._table[:, 1].copy()


def _dot(left: Array, right: Array) -> float:
    return float(np.einsum("i,i", left, right))  # `@` would start BLAS threads
