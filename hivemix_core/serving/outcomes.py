"""From margins to the predictions that Python's callers get."""

import math
from array import array
from typing import Any

import numpy as np

from hivemix_core import regression
from hivemix_core.features.targets import Target
from hivemix_core.jit import Array, Doubles, OutDoubles, kernel
from hivemix_core.label_scores import log_odds
from hivemix_core.metrics import probabilities

_MODERATE = 15.0  # a margin whose probability, as a float32, is neither 0 nor 1
_LEAST, _MOST = probabilities(np.array([-np.inf, np.inf]))


class Outcome:
    def __init__(self, settings: dict[str, Any]) -> None:
        target = Target(**settings["target"])
        self._is_number, self._log = target.is_number, target.log
        self._task = settings["labels"]["task"] if "labels" in settings else None

    def predictions(self, margins: Array) -> Array:
        if self._is_number:
            return regression.predictions(margins, self._log)
        odds = log_odds(margins, self._task) if self._task else margins
        return probabilities(odds).astype(np.float64)

    def prediction(self, margin: Any) -> Any:
        """For one row. NumPy would take longer over a usual margin than finding it did."""
        if self._task:
            chances = np.empty(len(margin))
            _chances(margin, self._task == "multiclass", chances)
            return chances
        if self._is_number and not self._log:
            return float(margin)
        if self._is_number and 0 < margin < _MODERATE:
            return math.expm1(margin)
        if not self._is_number and -_MODERATE < margin < _MODERATE:
            return array("f", (1 / (1 + math.exp(-margin)),))[0]
        return self.predictions(np.array([margin])).item()


@kernel
def _chances(margins: Doubles, are_classes: bool, out: OutDoubles) -> None:
    top, total = margins[0], 0.0
    for margin in margins:
        top = max(top, margin)
    for k in range(len(out)):
        out[k] = math.exp(margins[k] - top) if are_classes else 1 / (1 + math.exp(-margins[k]))
        total += out[k]
    for k in range(len(out)):
        out[k] = min(max(np.float32(out[k] / total if are_classes else out[k]), _LEAST), _MOST)
