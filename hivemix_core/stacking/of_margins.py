"""The stacker inside a blend: from its models' margins to one margin, and as plain data."""

from typing import Any

import numpy as np

from hivemix_core import metrics
from hivemix_core.jit import Array
from hivemix_core.stacking.blend import PLAIN_STACKERS, Blend
from hivemix_core.stacking.cross_validation import ALL, Progress, fit_blend
from hivemix_core.stacking.tasks import TASKS, Rows

_FOLDS = 5


def fit_stacker(
    task: str, margins: Array, labels: Array, row_ids: Array, seed: int, progress: Progress
) -> tuple[dict[str, Any], list[float]]:
    """Also returns the loss of a constant, of each model, and of the blend on rows it did not see.

    `margins` has a column for each model. A row's events are never split between folds.
    """
    rows, scorer = Rows(_predictions(task, margins), labels[:, None]), TASKS[task]
    folds = max(min(_FOLDS, len(np.unique(row_ids))), 2)
    how: dict[str, Any] = {"groups": row_ids, "folds": folds, "seed": seed, "progress": progress}
    blend, unseen = fit_blend(scorer, rows, PLAIN_STACKERS, **how)
    rivals = [np.full_like(rows.targets, labels.mean()), *np.moveaxis(rows.predictions, 2, 0)]
    stacker: dict[str, Any] = {"task": task, "members": list(blend.members)}
    for part, arrays in (("scale", blend.scale), ("plain", blend.plain)):
        stacker[part] = {name: array.tolist() for name, array in arrays.items()}
    return stacker, [scorer.score(each, rows.targets) for each in (*rivals, unseen[ALL])]


def blended_margins(stacker: dict[str, Any], margins: Array) -> Array:
    task = stacker["task"]
    scale, plain = ({k: np.array(v) for k, v in stacker[p].items()} for p in ("scale", "plain"))
    blended = Blend(TASKS[task], stacker["members"], scale, plain).predict(
        _predictions(task, margins)
    )
    if task == "regression":
        return blended[:, 0]
    chances = blended[:, 0].clip(1e-30, 1 - 1e-15)
    return np.log(chances) - np.log1p(-chances)


def _predictions(task: str, margins: Array) -> Array:
    found = margins if task == "regression" else metrics.probabilities(margins)
    return found.astype(np.float64)[:, None, :]
