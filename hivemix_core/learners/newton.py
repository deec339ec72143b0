"""A logistic regression that is fitted within one task, by Newton's method as in LIBLINEAR.

Each step is solved by conjugate gradients, so the Hessian is never formed. As in L-BFGS,
they are preconditioned as if every feature had its mean taken off.
"""

from collections.abc import Callable

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.jit import Array
from hivemix_core.learners import passes
from hivemix_core.learners.passes import Masses
from hivemix_core.learners.vectors import centred

# By the block's terms: the share of the objective that the last step may gain, and the share of a
# step's squared residual that is left unsolved. Passes over few terms are cheap enough to be exact.
_TERMS, _TOLERANCES, _LEFT_UNSOLVED = np.log([(1e5, 2e6), (1e-7, 3e-3), (0.01, 0.1)])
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
        self._tolerance, self._unsolved = (
            float(np.exp(np.interp(np.log1p(len(block.ids)), _TERMS, shares)))
            for shares in (_TOLERANCES, _LEFT_UNSOLVED)
        )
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
        self.converged = gain <= self._tolerance * max(objective, self._floor)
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
        precondition = self._preconditioner(curvatures)
        solution, direction = np.zeros_like(residual), precondition(residual)
        first = size = _dot(residual, direction)
        for _ in range(_MOST_PRODUCTS):
            bent = self._summed(curvatures * self._times(direction)) + self._penalties * direction
            if not (bend := _dot(direction, bent)) > 0:
                break
            solution += size / bend * direction
            residual -= size / bend * bent
            scaled = precondition(residual)
            before, size = size, _dot(residual, scaled)
            if size <= self._unsolved * first:
                break
            direction = scaled + size / before * direction
        return solution

    def _preconditioner(self, curvatures: Array) -> Callable[[Array], Array]:
        first = self._summed(curvatures)
        second = self._summed(curvatures, square=True) if len(self._block.values) else first
        means, scale = centred(first, second, max(first[0], 1e-300), self._penalties, 1, crowding=1)

        def precondition(residual: Array) -> Array:
            scaled = scale * (residual - residual[0] * means)
            scaled[0] -= _dot(means, scaled)
            return scaled

        return precondition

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
