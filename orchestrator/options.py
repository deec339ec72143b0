"""The options of a training run that concern learning."""

import numbers
from dataclasses import dataclass

from hivemix_core.errors import HivemixError

_WHOLE_RANGES = {"epochs": (1, 100_000), "shards": (1, 100_000), "owners": (1, 10_000)}
_WHOLE_RANGES["seed"] = (0, 2**32 - 1)


@dataclass
class Options:
    """None leaves a choice to the scheduler."""

    method: str = "lbfgs"
    learner: str = "logistic"
    epochs: int | None = None
    l2: float | None = None
    learning_rate: float = 0.1
    shards: int | None = None
    owners: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in _WHOLE_RANGES.items():
            value = getattr(self, name)
            if value is None and name != "seed":
                continue
            if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
                raise HivemixError(f"--{name} is a whole number from {low} to {high}, not {value}.")
            setattr(self, name, int(value))
        if self.l2 is not None:
            if not isinstance(self.l2, numbers.Real) or not 0 <= self.l2 <= 1e30:
                raise HivemixError(f"--l2 is a number from 0 up, not {self.l2}.")
            self.l2 = float(self.l2)
        if not isinstance(self.learning_rate, numbers.Real) or not 0 < self.learning_rate <= 100:
            raise HivemixError(
                f"--learning-rate is a number above 0 and up to 100, not {self.learning_rate}."
            )
        self.learning_rate = float(self.learning_rate)
