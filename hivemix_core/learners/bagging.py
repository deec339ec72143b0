"""Bagging's learners: each is fitted to a bootstrap sample of one shard."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.features.targets import Outcomes
from hivemix_core.jit import NO_DOUBLES, Array
from hivemix_core.learners import passes
from hivemix_core.learners.newton import Newton
from hivemix_core.learners.passes import Masses
from hivemix_core.learners.sgd import PRIOR, sgd_epoch

MOST_EPOCHS = 100
_TIMES = np.arange(8)  # that an event can be drawn; one in 100,000 would be drawn more often
_CHANCES = [math.exp(-1) / math.factorial(times) for times in _TIMES]


class Member(NamedTuple):
    """One of the models. `change`, `mass` and `scale` are those of an SGD `Update`."""

    modelid: int
    change: Array  # from zero, so the weights themselves
    mass: Array
    scale: Array
    facts: dict[str, Any]  # `loss` on the `judged` mass that was left out; `epochs`; `converged`


@dataclass(frozen=True)
class Bagging:
    """One epoch is an SGD pass. The rest are Newton steps, towards the sample's exact optimum."""

    seed: int
    bags: int
    l2: float
    epochs: int
    rate: float
    typical_weight: float

    def members(self, shard: int, block: Block, outcomes: Outcomes, size: int) -> Iterator[Member]:
        """The shard has `size` features. Each that is not in a sample has no mass there."""
        for modelid in range(shard * self.bags, (shard + 1) * self.bags):
            drawn, left_out = self.sample(modelid, outcomes)
            present = drawn.positives + drawn.negatives > 0
            masses = Masses(*(side[present] for side in drawn))
            weights, mass, scale, facts = self._fit(modelid, block.rows(present), masses, size)
            table = passes.new_table(size, 1)
            table[:, 0] = weights
            facts["loss"] = passes.derive(passes.margins(block, table), left_out, passes.GRADIENT)
            facts["judged"] = float(np.sum(left_out, dtype=float))
            yield Member(modelid, weights, mass, scale, facts)

    def sample(self, modelid: int, outcomes: Outcomes) -> tuple[Masses, Masses]:
        """The masses that are drawn, and those that are not.

        Each event is drawn a Poisson(1) number of times, which is what drawing with replacement
        comes to. A row is as many events as it weighs typical ones, and at least one.
        """
        random = np.random.default_rng([self.seed, modelid])
        drawn, left_out = np.zeros((2, 2, len(outcomes.positives)), np.float32)
        for side, masses in enumerate(outcomes[:2]):
            rows = np.flatnonzero(masses)
            events = np.rint(masses[rows] / self.typical_weight).clip(1, 1e15).astype(np.int64)
            times = np.searchsorted(np.cumsum(_CHANCES)[:-1], random.random(len(rows)))
            missed, unit = (times == 0).astype(np.int64), masses[rows] / events
            counts = random.multinomial(events[several := events > 1], _CHANCES)
            times[several], missed[several] = counts @ _TIMES, counts[:, 0]
            drawn[side, rows], left_out[side, rows] = times * unit, missed * unit
        return Masses(*drawn), Masses(*left_out)

    def _fit(
        self, modelid: int, block: Block, masses: Masses, size: int
    ) -> tuple[Array, Array, Array, dict[str, Any]]:
        totals = [float(side.sum(dtype=float)) for side in masses]
        positives, negatives = (total or self.typical_weight / 2 for total in totals)
        weights, mass, scale = np.zeros(size), np.zeros(size), NO_DOUBLES
        weights[0] = math.log(positives / negatives)
        epochs, converged = 1, self.epochs > 1
        if all(totals):  # from one class, only a bias can be learned
            sgd = {"rate": self.rate, "l2": self.l2, "typical_weight": self.typical_weight}
            update, _ = sgd_epoch(modelid, block, Outcomes(*masses), weights, self.seed, 1, **sgd)
            weights, mass, scale = weights + update.change, update.mass, update.scale
        if all(totals) and self.epochs > 1:
            newton, scale = Newton(block, masses, weights, self.l2), NO_DOUBLES
            epochs += newton.fit(self.epochs - 1)
            # The penalty is to these curvatures what SGD's prior is to its masses.
            mass = newton.curvatures() * PRIOR / max(self.l2, 1e-9 * self.typical_weight)
            weights, converged = newton.weights, newton.converged
        mass[0] = max(mass[0], 1e-30)
        return weights, mass, scale, {"epochs": epochs, "converged": converged}
