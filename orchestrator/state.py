"""All that the scheduler knows between two epochs. It is plain data, and small."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from hivemix_core.features.targets import Target
from hivemix_core.jit import Array
from hivemix_core.metrics import constant_log_loss
from orchestrator.descent import Descent
from orchestrator.l2_search import Search
from orchestrator.labels import Labels
from orchestrator.options import Options

if TYPE_CHECKING:
    from orchestrator.weights import Weights

# The parameters of `spread` that send out the `best` weights as they are.
SAME_WEIGHTS: dict[str, Any] = {"accepted": [False], "blend": [[1.0]], "bias": [0.0], "dtype": "f4"}
Counts = dict[str, int]  # of a mixed model: its `features`, and whatever its plan checks


@dataclass
class Setup:
    """What the survey settles, before any row is packed."""

    options: Options
    reading: dict[str, Any]  # the recipe and the target
    sgd: dict[str, Any]  # the settings of the shards' learners
    mix: str
    bias: float
    shards: int
    owners: int
    database: list[str]  # for work tables; empty for the session's own
    start: "Weights | None"
    identifying: dict[str, Any] = field(default_factory=dict)  # the `id` and `group` columns
    profile: dict[str, Any] = field(default_factory=dict)  # of the columns, to notice drift by

    @property
    def scaling(self) -> tuple[float, float]:
        return _scaling(self.reading, self.options)

    @property
    def has_many_labels(self) -> bool:
        return Target(**self.reading["target"]).is_many


@dataclass
class Packed:
    """Facts about the packed data. With many labels, the outcomes are those of a mean label."""

    rows: int
    terms: int
    features: int
    shards: int
    owners: int
    positives: float  # weighted
    negatives: float
    positive_events: float  # rows, or clicks
    negative_events: float
    typical_value: float  # in the survey's sample
    squares: float | None = None  # of the scaled labels, for regression

    @property
    def mass(self) -> float:
        return self.positives + self.negatives

    @property
    def bias(self) -> float:
        """The best constant margin."""
        if self.squares is not None:
            return self.positives / self.mass
        return math.log(self.positives / self.negatives)


@dataclass
class Watch:
    """The validation rows, and the weights that have done best on them."""

    rows: int
    positives: float
    negatives: float
    squares: float | None
    events: float = 0.0
    loss: float | None = None
    waited: int = 0  # weights that have been judged since
    accepted: bool = False  # as `State.accepted` was then
    bias: float = 0.0  # and `State.bias_due`

    @property
    def mass(self) -> float:
        return self.positives + self.negatives


@dataclass
class State:
    options: Options
    reading: dict[str, Any]  # how rows become examples: layout, recipe, target, ignore
    sgd: dict[str, Any]  # the settings of the first epoch
    packed: Packed
    relations: dict[str, list[str]]
    counts: Counts
    rows_read: int  # more than are packed, if negatives are sampled
    history: list[dict[str, Any]] = field(default_factory=list)  # an entry for each epoch
    validation: dict[str, Any] = field(default_factory=dict)
    done: bool = False
    converged: bool = False
    l2: float | None = None
    l2_source: Literal["given", "searched", "default"] | None = None
    search: Search | None = None
    descent: Descent | None = None
    restart: dict[str, Any] | None = None  # the parameters of `spread`, when a descent is due
    watch: Watch | None = None
    calibration: dict[str, Any] | None = None  # a `scale` and an `offset`, or lists by label
    labels: Labels | None = None
    groups: list[list[int]] | None = None  # if they are few, their ids and sizes
    losses: list[float] = field(default_factory=list)  # summed, at the best weights
    doubts: list[str] = field(default_factory=list)  # about the data
    more: dict[str, Any] = field(default_factory=dict)  # for the summary
    scoring: dict[str, Any] = field(
        default_factory=dict
    )  # settings, for a model that is not linear
    own: dict[str, Any] = field(default_factory=dict)  # whatever the method of such a model keeps

    @property
    def scaling(self) -> tuple[float, float]:
        """What the learned margins are multiplied by, and what is then added, to be stored."""
        return _scaling(self.reading, self.options)

    @property
    def positive_rate(self) -> float:
        """Before any negatives were sampled."""
        negatives = self.packed.negatives / (self.options.sample_negatives or 1)
        return self.packed.positives / (self.packed.positives + negatives)

    @property
    def width(self) -> int:
        """A model's rows of weights. The descent takes each for a model of its own."""
        return len(self.labels.names) if self.labels else 1

    @property
    def constant_loss(self) -> float:
        return self.labels.constant_logloss() if self.labels else self.constant_on(self.packed)

    def constant_on(self, rows: Packed | Watch) -> float:
        """The mean loss of the constant that fits the training rows best."""
        if rows.squares is None:
            rate = None if rows is self.packed else self.positive_rate
            return constant_log_loss(rows.positives, rows.negatives, rate)
        bias = self.packed.bias
        return max((rows.squares - 2 * bias * rows.positives) / rows.mass + bias**2, 0) / 2

    def by_model(self, of_rows: Array) -> Array:
        """The mean over each model's rows of weights."""
        return np.reshape(of_rows, (-1, self.width)).mean(axis=1)

    @property
    def last_loss(self) -> float:
        return self.history[-1]["logloss" if "logloss" in self.history[-1] else "loss"]

    def record(self, phase: str, loss: float, **more: float) -> None:
        name = "loss" if self.options.needs_calibration and phase != "sgd" else "logloss"
        entry = {"epoch": len(self.history) + 1, "phase": phase, name: float(loss)}
        self.history.append(entry | {name: float(value) for name, value in more.items()})

    def accepted(self) -> list[bool]:
        """For each model, whether its best weights are those last tried."""
        return self.descent.accepted.tolist() if self.descent else [False]

    def bias_due(self) -> list[float]:
        """For each model, what its best bias still lacks because the descent is centred."""
        return (-self.descent.offset).tolist() if self.descent else [0.0]

    def chosen(self) -> tuple[list[str], list[bool], list[float]]:
        """The weights to end with: their relations, what is `accepted`, and the bias due."""
        if self.watch:
            return ["kept"], [self.watch.accepted], [self.watch.bias]
        return ["best", "tried"], self.accepted(), self.bias_due()

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=lambda array: array.tolist())

    @classmethod
    def from_json(cls, text: str) -> Self:
        plain = json.loads(text)
        plain["options"], plain["packed"] = Options(**plain["options"]), Packed(**plain["packed"])
        plain["search"] = plain["search"] and Search(**plain["search"])
        plain["watch"] = plain["watch"] and Watch(**plain["watch"])
        plain["labels"] = plain["labels"] and Labels(**plain["labels"])
        plain["descent"] = plain["descent"] and Descent.from_plain(plain["descent"])
        return cls(**plain)


def _scaling(reading: dict[str, Any], options: Options) -> tuple[float, float]:
    centre, spread = reading["target"].get("scaling") or (options.shift, 1.0)
    return spread, centre
