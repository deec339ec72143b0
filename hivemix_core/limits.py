"""How large input may be. docs/reliability.md states these, and the few that are kept elsewhere."""

import numpy as np
from numpy.typing import NDArray

from hivemix_core.errors import BadValueError

LONGEST_LINE = 64 << 20  # bytes
MOST_COLUMNS = 100_000
MOST_FEATURES_IN_A_ROW = 5_000_000
LONGEST_NAME = 1_000  # of a column or a namespace, which each of its features repeats


def check_row_sizes(features: NDArray[np.int64], column: str | int) -> None:
    """`features` has a count for each row."""
    if features.max(initial=0) > MOST_FEATURES_IN_A_ROW:
        row = int(features.argmax())
        problem = (
            f"{features[row]:,} features are past a row's limit of {MOST_FEATURES_IN_A_ROW:,}."
        )
        raise BadValueError(row, column, problem)
