"""The rate and the penalty of each pass over the factors, steered by rows that are held out.

Each machine is judged at several *strengths*: shares of its margin that are added to the linear
model's. One that does best when weakened has learned noise, so the penalty rises; and if it does
best when strengthened, the penalty falls.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from hivemix_core.jit import Array

STRENGTHS = np.linspace(0, 1.5, 16).tolist()
FIRST_RATE = 1.2
_FIRST_PENALTY, _STEERING = 0.4, 0.3
_PENALTIES = (0.1, 0.8)  # near 1, a penalty would outweigh all that noise alone can teach
_COOLING = 0.78  # of the rate, after a pass that gains little
_GREAT_GAIN = 0.03  # of the loss; noise is then not what holds the machine back
_LEAST_PASSES, _PATIENCE, _WORTH_A_PASS = 7, 3, 0.015  # of all the gain so far
_UNJUDGED_PENALTY = 0.7
_LAST_PASSES = 3


@dataclass
class Schedule:
    rate: float
    slowness: float  # how many passes do the work of one
    penalty: float = _FIRST_PENALTY
    steps: list[dict[str, float]] = field(default_factory=list)  # those taken
    losses: list[float] = field(default_factory=list)  # after each number of steps, from none
    strength: float = 0.0  # of the best machine

    @property
    def best(self) -> int:
        """How many steps the best machine had taken."""
        return int(np.argmin(self.losses))

    def next_step(self) -> dict[str, float]:
        # A penalty is only there for the noise, so it falls as more of the loss is explained.
        left = math.sqrt(min(self.losses) / self.losses[0]) if self.losses else 1
        return {"rate": self.rate, "penalty": self.penalty * left}

    def observe(self, by_strength: Array) -> None:
        """The losses of the machine that has taken all the `steps`."""
        if not self.steps:
            self.losses = [float(by_strength[0])]
            return
        strength, loss = STRENGTHS[int(np.nanargmin(by_strength))], float(np.nanmin(by_strength))
        if loss < min(self.losses):
            self.strength = strength
        if loss > min(self.losses) * (1 - _GREAT_GAIN):
            self.rate *= _COOLING ** (1 / self.slowness)
        self.penalty = float(np.clip(self.penalty / max(strength, 0.5) ** _STEERING, *_PENALTIES))
        self.losses.append(loss)

    def has_levelled(self) -> bool:
        if len(self.losses) <= _LEAST_PASSES * self.slowness:
            return False
        lately = min(self.losses[: -round(_PATIENCE * self.slowness)]) - min(self.losses)
        gain = min(self.losses[0] - min(self.losses), min(self.losses))
        return lately <= _PATIENCE * _WORTH_A_PASS * gain

    def last_steps(self) -> list[dict[str, float]]:
        """For all the rows, going on from the best machine."""
        return self.steps[: self.best][-round(_LAST_PASSES * self.slowness) :]


def unjudged(rate: float, passes: int) -> list[dict[str, float]]:
    """For rows that are too few to hold any out."""
    return [{"rate": rate * _COOLING**i, "penalty": _UNJUDGED_PENALTY} for i in range(passes)]
