"""The SGD epoch of the relational plan: lines of examples in, `(feature, weight)` lines out."""

import itertools
import json
import math
from collections.abc import Iterable
from io import BufferedIOBase
from typing import Any, BinaryIO

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.features.block import BlockBuilder
from hivemix_core.features.growing import Growing
from hivemix_core.features.keys import KeyIndex, keys_of
from hivemix_core.features.row_text import Lines, read_lines, weight_lines
from hivemix_core.features.targets import Outcomes
from hivemix_core.learners.sgd import default_rate, row_size, sgd_epoch
from hivemix_core.records import REPORT

_LINES_AT_ONCE = 1 << 16
_LIKELY_ROWS = 1 << 22  # room that is never written costs nothing, and growing costs a copy


def learn_stream(source: BufferedIOBase, out: BinaryIO, report: bool, **settings: Any) -> None:
    """Learn from each shard in turn. With `report`, a trailer follows each shard's weights."""
    for shard, lines in itertools.groupby(read_lines(source), lambda lines: lines.shard):
        facts = _learn_shard(shard, lines, out, **settings)
        if report:
            write_trailer(out, shard=shard, **facts)


def write_trailer(out: BinaryIO, **facts: Any) -> None:
    """It has the shape of a feature with a NULL weight, so it passes through the mixing query."""
    out.write(f"{REPORT}{json.dumps(facts)}\t\\N\n".encode())


def _learn_shard(
    shard: int, batches: Iterable[Lines], out: BinaryIO, rate: float | None, **settings: Any
) -> dict[str, Any]:
    builder = BlockBuilder(_LIKELY_ROWS, keep_names=True)
    masses = Growing(np.float32, _LIKELY_ROWS), Growing(np.float32, _LIKELY_ROWS)
    listed, given = KeyIndex(), Growing(np.float32)
    for lines in batches:
        if len(lines.positives):
            builder.add([lines.features])
            masses[0].extend(lines.positives)
            masses[1].extend(lines.negatives)
        given.extend(lines.weights.values[listed.add(keys_of(lines.weights.names))[1]])
    block, outcomes = builder.block(), Outcomes(masses[0].array(), masses[1].array())
    assert builder.names
    names, index = builder.names.array(), builder.index

    start, totals = np.zeros(index.size + 1, np.float32), outcomes.totals()
    if totals["positives"] and totals["negatives"]:
        start[0] = math.log(totals["positives"] / totals["negatives"])
    start[index.find(listed.keys())] = given.array()
    rate = rate or default_rate(row_size(block))
    update, loss = sgd_epoch(shard, block, outcomes, start[:-1], rate=rate, **settings)
    weights = (start[:-1] + update.change).astype(np.float32)
    if not np.isfinite(weights).all():  # an engine would read them as NULL, which avg() skips
        raise HivemixError("the weights overflowed. Lower the learning rate.")

    seen = np.flatnonzero(update.mass > 0)
    for first in range(0, len(seen), _LINES_AT_ONCE):
        some = seen[first : first + _LINES_AT_ONCE]
        out.write(weight_lines(names.take(some), weights[some]))
    rows = len(outcomes.positives)
    return {"rows": rows, "loss": loss, "received": given.size, "emitted": len(seen)}
