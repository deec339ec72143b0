"""The options of a training run that concern learning."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

from hivemix_core.errors import HivemixError
from orchestrator.support import (
    AUTO,
    LEARNERS_WITH,
    LINEAR,
    METHODS,
    METHODS_WITH,
    OWN_METHODS,
    RULED_OUT,
    TASK_LEARNERS,
    either,
)

_WHOLE_RANGES = {"epochs": (1, 100_000), "shards": (1, 100_000), "owners": (1, 10_000)}
_WHOLE_RANGES |= {"seed": (0, 2**32 - 1), "bags": (1, 10_000), "min_count": (1, 10**9)}
_WHOLE_RANGES |= {"folds": (2, 50), "max_words": (1, 10**9), "seeds": (1, 100), "rank": (1, 1024)}
_WHOLE_RANGES |= {"embedding": (1, 4096), "filters": (1, 8192), "filter_width": (1, 32)}
_WHOLE_RANGES |= {"batch_size": (1, 1 << 20), "layers": (1, 8192), "units": (1, 4096)}
_LISTS = ("layers", "units")
_REAL_RANGES = {"l2": (0, 1e30), "l1": (0, 1e30), "learning_rate": (1e-9, 100)}
_REAL_RANGES |= {"sample_negatives": (1e-6, 1), "dropout": (0, 0.95)}
_FIRST_STEP = 3  # the epoch in which L-BFGS first moves the weights


@dataclass
class Options:
    """None leaves a choice to the scheduler."""

    method: str = "lbfgs"
    learner: str = AUTO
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
    text: bool = False  # whether it has text columns
    max_words: int | None = None  # for each of those
    regression: bool = False  # whether its task is known to be that
    blended: bool = False  # whether the model is for a blend
    seeds: int | None = None
    rank: int | None = None
    layers: list[int] | None = None
    embedding: int | None = None
    filters: int | None = None
    filter_width: int | None = None
    units: list[int] | None = None
    batch_size: int | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        self._check_ranges()
        if self.method in METHODS:  # otherwise the engine names its methods
            self._check_combinations()

    @property
    def shift(self) -> float:
        """What log odds that were learned from sampled negatives lack."""
        return math.log(self.sample_negatives or 1)

    @property
    def all_seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + (self.seeds or 1)))

    @property
    def needs_calibration(self) -> bool:
        """Whether a linear learner's margins have yet to be made into log odds."""
        return self.learner in LINEAR and self.learner != self.plain_learner

    @property
    def plain_learner(self) -> str:
        """The linear one whose loss SGD lowers, and which other learners are measured by."""
        return "ridge" if self.regression else "logistic"

    def tasks(self) -> list[str]:
        """Those, but for the binary one, that the learner is for."""
        return [task for task, some in TASK_LEARNERS.items() if self.learner in (AUTO, *some)]

    def for_task(self, task: str | None) -> Self:
        """With the learner chosen, once the survey has settled the task."""
        self.check_task(task)
        default = TASK_LEARNERS.get(str(task), ("logistic",))[0]
        learner = default if self.learner == AUTO else self.learner
        options = replace(self, learner=learner, regression=task == "regression")
        options._check_objective()
        return options

    def check_task(self, task: str | None) -> None:
        if task not in TASK_LEARNERS:
            return
        if self.method != "lbfgs":
            raise HivemixError(f"a {task} model is trained by --method lbfgs, not {self.method}.")
        if self.blended and task != "regression":
            raise HivemixError(
                f"a blend is for a binary label or a number, and this task is {task}."
            )
        if task not in self.tasks():
            choices = ", ".join(TASK_LEARNERS[task])
            raise HivemixError(f"{task} has no learner {self.learner!r}. Choose from: {choices}.")
        self._check_beside(task, f"a {task} model")

    def _check_beside(self, name: str, said: str) -> None:
        for other in RULED_OUT[name]:
            if getattr(self, other):
                raise HivemixError(f"{_flag(other)} does not go with {said}.")
        by_lbfgs = name != "regression" and self.learner not in OWN_METHODS
        if by_lbfgs and (self.epochs or _FIRST_STEP) < _FIRST_STEP:
            raise HivemixError(f"{said} needs --epochs {_FIRST_STEP} or more.")

    def _check_ranges(self) -> None:
        for name in _WHOLE_RANGES:
            value = getattr(self, name)
            if value is not None and name in _LISTS:
                setattr(self, name, [_whole(name, each) for each in value or [None]])
            elif value is not None or name == "seed":
                setattr(self, name, _whole(name, value))
        for name, (least, most) in _REAL_RANGES.items():
            value = getattr(self, name)
            if value is None:
                continue
            if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
                raise HivemixError(f"{_flag(name)} is from {least:g} to {most:g}, not {value}.")
            setattr(self, name, float(value))

    def _check_combinations(self) -> None:
        mixes = METHODS[self.method].mixes
        self.mix = self.mix or mixes[0]
        if self.mix not in mixes:
            raise HivemixError(
                f"{self.method} has no --mix {self.mix!r}. Choose from: {', '.join(mixes)}."
            )
        for name, methods in METHODS_WITH.items():
            if getattr(self, name) and self.method not in methods:
                raise HivemixError(f"{_flag(name)} goes with --method {either(methods)}.")
        for name, learners in LEARNERS_WITH.items():
            learner = "logistic" if self.learner == AUTO else self.learner
            if getattr(self, name) not in (None, False) and learner not in learners:
                raise HivemixError(f"{_flag(name)} goes with --learner {either(learners)}.")
        for name in ("oof", "group", "blended"):
            if getattr(self, name):
                self._check_beside(name, _flag(name))
        if self.folds and not (self.oof or self.blended):
            raise HivemixError("--folds goes with --oof, or with several learners.")
        if self.max_words and not self.text:
            raise HivemixError("--max-words goes with --text.")
        if self.mix == "evidence" and (self.bags or 1) > 1:
            raise HivemixError("with --bags, --mix evidence would count each row several times.")
        if self.learner != "ridge":  # for which it depends on the task
            self._check_objective()

    def _check_objective(self) -> None:
        if self.start and self.needs_calibration and self.learner != "ranking":
            raise HivemixError(
                f"--start gives log odds, which --learner {self.learner} cannot start from."
            )
        own_objective = self.l1 or self.needs_calibration
        if own_objective and self.method == "lbfgs" and (self.epochs or _FIRST_STEP) < _FIRST_STEP:
            raise HivemixError(
                f"{'--l1' if self.l1 else f'--learner {self.learner}'} needs --epochs "
                f"{_FIRST_STEP} or more: the first two fit and measure a plain model."
            )


def _whole(name: str, value: Any) -> int:
    low, high = _WHOLE_RANGES[name]
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        what = "lists whole numbers" if name in _LISTS else "is a whole number"
        raise HivemixError(f"{_flag(name)} {what} from {low} to {high}, not {value}.")
    return int(value)


def _flag(name: str) -> str:
    return "a blend" if name == "blended" else "--" + name.replace("_", "-")
