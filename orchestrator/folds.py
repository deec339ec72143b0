"""Splitting the packed outcomes into parts to fit and parts to judge by."""

from typing import NamedTuple

from hivemix_core.errors import HivemixError
from hivemix_core.learners.holdout import FOLDS
from hivemix_core.metrics import constant_log_loss
from orchestrator.checks import check_count, total
from orchestrator.state import State
from orchestrator.workspace import Workspace


class Held(NamedTuple):
    mass: float  # over the folds
    constant_loss: float  # the mean, for a constant that is fitted to the other rows


def hold_out(work: Workspace, state: State, folds: int, of: int | None = None) -> Held:
    """Give the shards `folds`: the first `of` so many. Without that, a row's events may part."""
    packed, options = state.packed, state.options
    of = of or (FOLDS if options.group or options.regression else None)
    reports = work.run(
        "hold_out",
        reads=["outcomes", "group_ids" if options.group else "row_ids"],
        seed=options.seed,
        folds=folds,
        by_row=of and {"count": of, "groups": state.groups},
    )
    check_count("hold-out", "rows", total(reports, "rows"), packed.rows)
    held = list(zip(total(reports, "positives"), total(reports, "negatives"), strict=True))
    mass = float(sum(map(sum, held)))
    if sum(map(any, held)) < 2 and mass >= packed.mass * (1 - 1e-9):
        raise HivemixError("there are too few rows or groups to hold some out and fit the rest.")
    if state.labels or options.regression:
        return Held(mass, state.constant_loss)
    constant = 0.0
    for positives, negatives in filter(any, held):
        rate = (packed.positives - positives) / (packed.mass - positives - negatives)
        constant += (positives + negatives) / mass * constant_log_loss(positives, negatives, rate)
    return Held(mass, float(constant))
