"""What L-BFGS asks of a loss."""

from typing import NamedTuple

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.features.labels import LabelSets
from hivemix_core.jit import Array
from hivemix_core.learners.passes import Masses


class Tangent(NamedTuple):
    """How a loss compares with the logistic one, near the best constant prediction."""

    margin: Array  # of that constant
    slope: Array  # by which its margins grow with the log odds
    curvature: Array  # as a multiple of the logistic loss's


class LabelRows(NamedTuple):
    """Each row's labels, and its weight where it is fitted and where it is judged."""

    sets: LabelSets
    fitted: Array
    judged: Array


class Loss:
    """A loss has `add_sums` if it is for one label, and `derive_labels` if it is for many."""

    pairs_rows = False  # from all over a shard, which must then be given whole

    def add_sums(
        self, block: Block, table: Array, what: int, fitted: Masses, judged: Masses, seed: list[int]
    ) -> Array:
        """Add to the table's sums. Returns two rows: each model's loss, `fitted` and `judged`."""
        raise NotImplementedError

    def derive_labels(
        self, margins: Array, rows: LabelRows, what: int, labels: int, seed: list[int], out: Array
    ) -> None:
        """Turn margins, which run through each model's labels, into slopes or curvatures.

        Adds each column's fitted and judged loss to the two rows of `out`.
        """
        raise NotImplementedError

    def tangent(self, log_odds: Array) -> Tangent:
        """At each of some base rates. By default, margins are on the scale of log odds."""
        return Tangent(log_odds, np.ones_like(log_odds), np.ones_like(log_odds))
