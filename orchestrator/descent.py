"""Vector-free L-BFGS: choosing each step from dot products alone.

Several models descend side by side, so every array's last axis has an entry for each model. With
`s` a step, `y` the change that it made in the gradient `g`, and `D` the preconditioner, the method
needs only the products kept here.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from hivemix_core.jit import Array

_PATIENCE = 2  # steps in a row that must promise little
_ROUNDING = 1e-14


@dataclass
class Descent:
    objective: Array  # at the best weights
    offset: Array  # what centring takes off the bias there
    accepted: Array  # whether the last weights tried are the best
    length: Array  # of the next step, as a share of the quasi-Newton one
    promises: Array  # the gains that the last few steps were expected to bring
    gDg: Array
    sg: Array  # [pair]
    yDg: Array  # [pair]
    sy: Array  # [pair, later pair]; zero for a pair that showed no curvature
    yDy: Array  # [pair, pair]

    @classmethod
    def begin(cls, objective: Array, gradient_norm: Array) -> Self:
        models = len(objective)
        line, square = np.zeros((0, models)), np.zeros((0, 0, models))
        promises, ones = np.full((_PATIENCE, models), 1e300), np.ones(models)
        products = gradient_norm, line, line, square, square
        return cls(objective, np.zeros(models), ones > 0, ones, promises, *products)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        descent = cls(**{field.name: np.array(plain[field.name]) for field in fields(cls)})
        if not len(descent.sg):  # empty lists have lost their shape
            return cls.begin(descent.objective, descent.gDg)
        return descent

    def observe(self, objective: Array, products: dict[str, Array], memory: int) -> None:
        """Take in a step's result. A failed step is dropped, but its curvature informs the next."""
        sg, yDg = products["steps_by_gradient"], products["changes_by_gradient"]
        sy, yDy = products["steps_by_change"], products["changes_by_change"]
        by_old = products.get("by_old_gradient")
        if by_old is None:
            # The new y is the new gradient less the old, which gives its products for free.
            with np.errstate(invalid="ignore"):
                by_old = np.array([sg[-1] - sy[-1], yDg[-1] - yDy[-1]])
                sy, yDy = np.vstack([sg[:-1] - self.sg, sy]), np.vstack([yDg[:-1] - self.yDg, yDy])
        old_sg, old_yDg = np.vstack([self.sg, by_old[0]]), np.vstack([self.yDg, by_old[1]])
        self.sy, self.yDy = _bordered(self.sy, sy), _bordered(self.yDy, yDy)
        self.accepted = objective <= self.objective * (1 + _ROUNDING)
        self.objective = np.where(self.accepted, objective, self.objective)
        self.offset = np.where(self.accepted, products["offset"], self.offset)
        self.length = np.where(self.accepted, 1.0, self.length / 2)
        self.gDg = np.where(self.accepted, products["gradient_norm"], self.gDg)
        self.sg = np.where(self.accepted, sg, old_sg)
        self.yDg = np.where(self.accepted, yDg, old_yDg)
        self._tidy(memory)
        self.promises = np.vstack([self.promises[1:], self.length * self._solve()[-1] / 2])

    def next_step(self) -> dict[str, Any]:
        """The parameters of the `descend` stage."""
        gamma, alphas, of_steps, _ = self._solve()
        return {
            "accepted": self.accepted.tolist(),
            "of_gradient": (-self.length * gamma).tolist(),
            "of_changes": (self.length * gamma * alphas).tolist(),
            "of_steps": (-self.length * of_steps).tolist(),
        }

    def _tidy(self, memory: int) -> None:
        """Forget the oldest pairs, and blank those that overflowed or showed no curvature."""
        curvature, norm = np.diagonal(self.sy).T[-memory:], np.diagonal(self.yDy).T[-memory:]
        usable = (curvature > 0) & (norm > 0) & np.isfinite(curvature + norm)
        self.sg, self.yDg = (np.where(usable, line[-memory:], 0) for line in (self.sg, self.yDg))
        self.sy, self.yDy = (
            np.where(usable & usable[:, None], square[-memory:, -memory:], 0)
            for square in (self.sy, self.yDy)
        )

    def _solve(self) -> tuple[Array, Array, Array, Array]:
        """The two-loop recursion: `Hg = gamma D (g - sum(alpha y)) + sum(c s)`. Also `gHg`."""
        curvature, norm = np.diagonal(self.sy).T, np.diagonal(self.yDy).T
        rho = 1 / np.where(curvature > 0, curvature, np.inf)
        alphas, of_steps = np.zeros_like(self.sg), np.zeros_like(self.sg)
        gamma = np.ones_like(self.gDg)
        for i in reversed(range(len(rho))):
            alphas[i] = rho[i] * (self.sg[i] - (alphas * self.sy[i]).sum(axis=0))
        for i in range(len(rho)):
            np.divide(curvature[i], norm[i], out=gamma, where=norm[i] > 0)
        start = gamma * (self.yDg - (self.yDy * alphas).sum(axis=1))
        for i in range(len(rho)):
            of_steps[i] = alphas[i] - rho[i] * (start[i] + (of_steps * self.sy[:, i]).sum(axis=0))
        gain = gamma * (self.gDg - (alphas * self.yDg).sum(axis=0)) + (of_steps * self.sg).sum(
            axis=0
        )
        return gamma, alphas, of_steps, np.abs(gain)


def _bordered(square: Array, border: Array) -> Array:
    larger = np.empty((len(border), *border.shape))
    larger[:-1, :-1], larger[-1], larger[:, -1] = square, border, border
    return larger
