"""The columns that `predict --explain` adds."""

from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.features.terms import TEXT
from hivemix_core.records import Payload

USUAL_TOP, MOST_TOP = 5, 1000


def explanation_names(top: int, many_labels: bool) -> list[str]:
    pairs = (f"{part}_{i}" for i in range(1, top + 1) for part in ("feature", "contribution"))
    return [f"explain_{name}" for name in (*["label"] * many_labels, "bias", *pairs, "rest")]


def explanation_columns(scored: Payload, rows: slice) -> dict[str, Any]:
    """From a record that the stage `explain` emitted. A row with too few features ends in nulls."""
    features, amounts, rest = (scored[name][rows] for name in ("features", "amounts", "rest"))
    if "label" in scored:
        labels = scored["label"][rows]
        columns = [pa.array(scored["names"], TEXT).take(labels), scored["bias"].take(labels)]
    else:
        columns = [np.repeat(scored["bias"], len(rest))]
    for ids, each in zip(*map(np.ascontiguousarray, (features.T, amounts.T)), strict=True):
        absent = each == 0
        names = scored["feature_names"].take(pa.array(ids, mask=absent))
        columns += [names, pa.array(each, mask=absent)]
    unused = scored["top"] - features.shape[1]
    columns += [pa.nulls(len(rest), TEXT), pa.nulls(len(rest), pa.float64())] * unused
    names = explanation_names(scored["top"], "label" in scored)
    return dict(zip(names, [*columns, rest], strict=True))
