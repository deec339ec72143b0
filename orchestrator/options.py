"""The options of a training run that concern learning."""

import math
import numbers
from dataclasses import dataclass

from hivemix_core.errors import HivemixError
from orchestrator.support import METHODS_WITH, MIXES, RULED_OUT, TASK_LEARNERS

_WHOLE_RANGES = {"epochs": (1, 100_000), "shards": (1, 100_000), "owners": (1, 10_000)}
_WHOLE_RANGES |= {"seed": (0, 2**32 - 1), "bags": (1, 10_000), "min_count": (1, 10**9)}
_WHOLE_RANGES["folds"] = (2, 50)
_REAL_RANGES = {"l2": (0, 1e30), "l1": (0, 1e30), "learning_rate": (1e-9, 100)}
_REAL_RANGES["sample_negatives"] = (1e-6, 1)
_FIRST_STEP = 3  # the epoch in which L-BFGS first moves the weights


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
    l1: float | None = None
    min_count: int | None = None
    sample_negatives: float | None = None
    start: bool = False  # whether the job has a model to start from
    validation: bool = False  # and rows to validate on
    oof: bool = False  # whether it writes out-of-fold predictions
    folds: int | None = None  # for those
    group: bool = False  # whether its rows are held out by group

    def __post_init__(self) -> None:
        self._check_ranges()
        if self.method in MIXES:  # otherwise the engine names its methods
            self._check_combinations()

    @property
    def shift(self) -> float:
        """What log odds that were learned from sampled negatives lack."""
        return math.log(self.sample_negatives or 1)

    def check_task(self, task: str | None) -> None:
        if task not in TASK_LEARNERS:
            return
        if self.method != "lbfgs":
            raise HivemixError(f"a {task} model is trained by --method lbfgs, not {self.method}.")
        if self.learner not in TASK_LEARNERS[task]:
            choices = ", ".join(TASK_LEARNERS[task])
            raise HivemixError(f"{task} has no learner {self.learner!r}. Choose from: {choices}.")
        self._check_beside(task, f"a {task} model")

    def _check_beside(self, name: str, said: str) -> None:
        for other in RULED_OUT[name]:
            if getattr(self, other):
                raise HivemixError(f"{_flag(other)} does not go with {said}.")
        if (self.epochs or _FIRST_STEP) < _FIRST_STEP:
            raise HivemixError(f"{said} needs --epochs {_FIRST_STEP} or more.")

    def _check_ranges(self) -> None:
        for name, (low, high) in _WHOLE_RANGES.items():
            value = getattr(self, name)
            if value is None and name != "seed":
                continue
            if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
                raise HivemixError(
                    f"{_flag(name)} is a whole number from {low} to {high}, not {value}."
                )
            setattr(self, name, int(value))
        for name, (least, most) in _REAL_RANGES.items():
            value = getattr(self, name)
            if value is None:
                continue
            if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
                raise HivemixError(f"{_flag(name)} is from {least:g} to {most:g}, not {value}.")
            setattr(self, name, float(value))

    def _check_combinations(self) -> None:
        mixes = MIXES[self.method]
        self.mix = self.mix or mixes[0]
        if self.mix not in mixes:
            raise HivemixError(
                f"{self.method} has no --mix {self.mix!r}. Choose from: {', '.join(mixes)}."
            )
        for name, methods in METHODS_WITH.items():
            if getattr(self, name) and self.method not in methods:
                raise HivemixError(f"{_flag(name)} goes with --method {' or '.join(methods)}.")
        for name in ("oof", "group"):
            if getattr(self, name):
                self._check_beside(name, _flag(name))
        if self.folds and not self.oof:
            raise HivemixError("--folds goes with --oof.")
        if self.mix == "evidence" and (self.bags or 1) > 1:
            raise HivemixError("with --bags, --mix evidence would count each row several times.")
        if self.start and self.learner == "hinge":
            raise HivemixError("--start gives log odds, which --learner hinge cannot start from.")
        own_objective = self.l1 or self.learner in ("hinge", "ranking")
        if own_objective and self.method == "lbfgs" and (self.epochs or _FIRST_STEP) < _FIRST_STEP:
            raise HivemixError(
                f"{'--l1' if self.l1 else f'--learner {self.learner}'} needs --epochs "
                f"{_FIRST_STEP} or more: the first two fit and measure a plain logistic model."
            )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
