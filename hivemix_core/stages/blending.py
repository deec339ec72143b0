"""Blending the margins that a shard has from each of a blend's models."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hivemix_core.records import Inputs, Record
from hivemix_core.stacking.of_margins import blended_margins
from hivemix_core.stages.scoring import scored


def blend(
    shard: int, inputs: Inputs, *, stacker: dict[str, Any], **wanted: Any
) -> Iterator[Record]:
    margins = np.column_stack([record.payload["margins"] for record in inputs["margins"]])
    return scored(shard, inputs, blended_margins(stacker, margins), **wanted)
