"""The options of a training run that concern learning."""

import numbers
from dataclasses import dataclass

from hivemix_core.errors import HivemixError

_WHOLE_RANGES = {"epochs": (1, 100_000), "shards": (1, 100_000), "owners": (1, 10_000)}
_WHOLE_RANGES |= {"seed": (0, 2**32 - 1), "bags": (1, 10_000)}
_REAL_RANGES = {"l2": (0, 1e30), "learning_rate": (1e-9, 100)}


@dataclass
class Options:
    """None leaves a choice to the scheduler."""

    method: str = "lbfgs"
    learner: str = "logistic"
    epochs: int | None = None
    l2: float | None = None
    learning_rate: float | None = None
    shards: int | None = None
    owners: int | None = None
    seed: int = 0
    mix: str | None = None
    bags: int | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _WHOLE_RANGES.items():
            value = getattr(self, name)
            if value is None and name != "seed":
                continue
            if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
                raise HivemixError(f"--{name} is a whole number from {low} to {high}, not {value}.")
            setattr(self, name, int(value))
        for name, (least, most) in _REAL_RANGES.items():
            value = getattr(self, name)
            if value is None:
                continue
            if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
                option = name.replace("_", "-")
                raise HivemixError(f"--{option} is from {least:g} to {most:g}, not {value}.")
            setattr(self, name, float(value))
