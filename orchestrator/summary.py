"""A finished job's state, as the settings that are stored with its model."""

import math
from typing import Any

from orchestrator.state import State
from orchestrator.support import PREDICTION_MIXES

# In the summary, if they are given.
_NOTED = ("l1", "min_count", "max_words", "sample_negatives", "start")


def settings_of(state: State, weights: int) -> dict[str, Any]:
    options = state.options
    training = {
        "method": options.method,
        "rows": state.rows_read,
        "features": state.packed.features - 1,  # without the bias
        **_outcome(state),
        "l2": state.l2,
        "l2_source": state.l2_source,
        "epochs": len(state.history),
        "converged": state.converged,
        "validation": as_reported(state, state.validation),
        "shards": state.packed.shards,
        "owners": state.packed.owners,
        "learning_rate": state.sgd["rate"],
        "seed": options.seed,
        "learner": options.learner,
        "mix": options.mix,
        "weights": weights,
    }
    given = {name: getattr(options, name) for name in _NOTED} | {"calibration": state.calibration}
    given["warnings"] = state.doubts
    training |= {name: value for name, value in given.items() if value} | state.more
    settings = {"learner": options.learner, **state.reading, **state.scoring}
    if state.labels:
        settings["labels"] = state.labels.to_plain()
        training |= {"task": state.labels.task, "labels": state.width}
        training["positive_rates"] = state.labels.rates().tolist()
    if (mix := str(options.mix)) in PREDICTION_MIXES:
        settings["ensemble"] = {"models": state.more["models"], "mix": mix.partition("-")[2]}
    history = [as_reported(state, entry) for entry in state.history]
    return settings | {"training": training, "history": history}


def as_reported(state: State, facts: dict[str, Any]) -> dict[str, Any]:
    """Regression lowers half the squared error of scaled labels, and reports RMSE or RMSLE."""
    if not state.options.regression:
        return facts
    error, (spread, _) = "rmsle" if state.reading["target"]["log"] else "rmse", state.scaling
    reported = {}
    for name, value in facts.items():
        if name.endswith("loss"):
            name = name.removesuffix("loss").removesuffix("log") + error
            value = spread * math.sqrt(2 * max(value, 0))
        reported[name] = value
    return reported


def _outcome(state: State) -> dict[str, Any]:
    if not state.options.regression:
        return {"positive_rate": state.positive_rate}
    spread, centre = state.scaling
    return {"task": "regression", "constant": centre + spread * state.packed.bias}
