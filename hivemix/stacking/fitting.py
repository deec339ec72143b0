"""What `stack` and the estimators share: the choice of stackers, and the scores of a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hivemix.arguments import Names, names_in
from hivemix.progress_bars import progress_display
from hivemix_core.errors import HivemixError
from hivemix_core.jit import Array
from hivemix_core.nets.availability import lack_of_torch
from hivemix_core.stacking.blend import (
    NET_STACKERS,
    PLAIN_STACKERS,
    STACKERS,
    Blend,
    check_torch,
)
from hivemix_core.stacking.cross_validation import ALL, fit_blend
from hivemix_core.stacking.tasks import Rows, Task
from orchestrator.engines.local.machine import cores


class Fitting:
    def __init__(
        self, stacker: Names, folds: int, seeds: int, seed: int, threads: int | None
    ) -> None:
        names = [name.lower() for name in names_in(stacker)]
        if not names or {*names} - {*STACKERS, ALL}:
            raise HivemixError(
                f"--stacker is {ALL}, or one or more of {', '.join(STACKERS)}; not {stacker!r}."
            )
        check_torch(names)
        self.left_out: dict[str, str] = {}
        if ALL in names and (lack := lack_of_torch()):
            names, self.left_out = [*PLAIN_STACKERS], dict.fromkeys(NET_STACKERS, lack)
        self.stackers = [name for name in STACKERS if name in names or ALL in names]
        self.counts = {"folds": folds, "seeds": seeds, "seed": seed}
        self.threads = cores() if threads is None else threads

    def fit(
        self, task: Task, rows: Rows, groups: Array | None, models: Sequence[str], shown: bool
    ) -> tuple[Blend, dict[str, Any]]:
        """The blend and its summary."""
        with progress_display(shown) as progress:
            blend, out_of_fold = fit_blend(
                task,
                rows,
                self.stackers,
                groups=groups,
                threads=self.threads,
                progress=progress,
                **self.counts,
            )
        predictions, targets = rows
        summary = {
            "rows": len(targets),
            "labels": targets.shape[1],
            "task": task.name,
            "metric": task.metric,
            **{name: int(count) for name, count in self.counts.items()},
            "groups": None if groups is None else len(np.unique(groups)),
            "constant": task.score(np.broadcast_to(targets.mean(0), targets.shape), targets),
            "models": {m: task.score(predictions[..., i], targets) for i, m in enumerate(models)},
            "stackers": {name: task.score(values, targets) for name, values in out_of_fold.items()},
            "members": list(blend.members),
            "left_out": self.left_out,
        }
        if "weights" in blend.members:
            summary["weights"] = dict(zip(models, blend.plain["weights"].tolist(), strict=True))
        return blend, summary
