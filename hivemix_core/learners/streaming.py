"""The relational plan's learners: lines of examples in, lines of weights out."""

import itertools
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from io import BufferedIOBase
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import HivemixError
from hivemix_core.features.block import BlockBuilder
from hivemix_core.features.growing import Growing
from hivemix_core.features.keys import KeyIndex, keys_of
from hivemix_core.features.row_text import Lines, read_lines, weight_lines
from hivemix_core.features.targets import Outcomes
from hivemix_core.features.terms import TEXT, buffers
from hivemix_core.jit import Array
from hivemix_core.learners.sgd import default_rate, row_size, sgd_epoch
from hivemix_core.records import REPORT

_LINES_AT_ONCE = 1 << 16
_LIKELY_ROWS = 1 << 22  # room that is never written costs nothing, and growing costs a copy


class Shard:
    """One shard's lines, packed. `given` has a weight to start from for each of `listed`."""

    def __init__(self, number: int, batches: Iterable[Lines]) -> None:
        builder = BlockBuilder(_LIKELY_ROWS, keep_names=True)
        masses = Growing(np.float32, _LIKELY_ROWS), Growing(np.float32, _LIKELY_ROWS)
        listed, given = KeyIndex(), Growing(np.float32)
        for lines in batches:
            if len(lines.positives):
                builder.add([lines.features])
                masses[0].extend(lines.positives)
                masses[1].extend(lines.negatives)
            given.extend(lines.weights.values[listed.add(keys_of(lines.weights.names))[1]])
        assert builder.names
        self.block, self.outcomes = builder.block(), Outcomes(masses[0].array(), masses[1].array())
        self.number, self.rows = number, masses[0].size
        self.names, self.index = builder.names.array(), builder.index
        self.listed, self.given = listed.keys(), given.array()


class Stream(ABC):
    """With `report`, a trailer follows each learner's weights."""

    # What stands around a feature with a NULL weight. A trailer is one, so it survives the mixing.
    _NO_WEIGHT: tuple[str, str]

    def __init__(self, out: BinaryIO, report: bool) -> None:
        self._out, self._report = out, report

    def learn(self, source: BufferedIOBase, settings: dict[str, Any]) -> None:
        for number, lines in itertools.groupby(read_lines(source), lambda lines: lines.shard):
            shard = Shard(number, lines)
            rate = settings["rate"] or default_rate(row_size(shard.block))
            self._learn_shard(shard, **settings | {"rate": rate})
            del shard  # before the next is read

    def write_trailer(self, **facts: Any) -> None:
        if self._report:
            self._out.write((REPORT + json.dumps(facts)).join(self._NO_WEIGHT).encode())

    @abstractmethod
    def _learn_shard(self, shard: Shard, **settings: Any) -> None: ...

    def _write_weights(self, shard: Shard, weights: Array, seen: Array, prefix: str = "") -> None:
        if not np.isfinite(weights).all():  # an engine would read them as NULL, which avg() skips
            raise HivemixError("the weights overflowed. Lower the learning rate.")
        for first in range(0, len(seen), _LINES_AT_ONCE):
            names = shard.names.take(some := seen[first : first + _LINES_AT_ONCE])
            if prefix:
                names = pc.binary_replace_slice(names, 0, 0, prefix)
            self._out.write(weight_lines(names, weights[some]))


class SgdStream(Stream):
    """Writes `feature, weight`."""

    _NO_WEIGHT = "", "\t\\N\n"

    def _learn_shard(self, shard: Shard, **settings: Any) -> None:
        start, totals = np.zeros(shard.index.size + 1, np.float32), shard.outcomes.totals()
        if totals["positives"] and totals["negatives"]:
            start[0] = math.log(totals["positives"] / totals["negatives"])
        start[shard.index.find(shard.listed)] = shard.given
        update, loss = sgd_epoch(shard.number, shard.block, shard.outcomes, start[:-1], **settings)
        seen = np.flatnonzero(update.mass > 0)
        self._write_weights(shard, (start[:-1] + update.change).astype(np.float32), seen)
        counts = {"rows": shard.rows, "received": len(shard.given), "emitted": len(seen)}
        self.write_trailer(shard=shard.number, loss=loss, **counts)


class BaggingStream(Stream):
    """Writes `modelid, feature, weight`."""

    _NO_WEIGHT = "\\N\t", "\t\\N\n"

    def _learn_shard(self, shard: Shard, **settings: Any) -> None:
        from hivemix_core.learners.bagging import MOST_EPOCHS, Bagging  # SGD's tasks need none

        if settings["epochs"] is None:
            settings["epochs"] = MOST_EPOCHS
        bagging = Bagging(**settings)
        if min(bagging.bags, bagging.epochs) < 1 or not bagging.l2 >= 0:
            raise HivemixError("-bags and -epochs are numbers from 1 up, and -l2 from 0 up.")
        if len(shard.given):
            raise HivemixError("bagging takes no weights to start from. Leave that field empty.")
        drawn = np.zeros(shard.index.size, bool)
        for member in bagging.members(shard.number, shard.block, shard.outcomes, shard.index.size):
            weights, seen = member.change.astype(np.float32), np.flatnonzero(member.mass > 0)
            self._write_weights(shard, weights, seen, prefix=f"{member.modelid}\t")
            kept = 1 + int(np.count_nonzero(weights[seen[1:]]))  # the bias comes first
            counts = {"rows": shard.rows, "emitted": len(seen), "kept": kept}
            self.write_trailer(modelid=member.modelid, facts=member.facts, **counts)
            drawn[seen] = True
        if self._report and not drawn.all():
            self._write_without_weights(shard.names.filter(~drawn))

    def _write_without_weights(self, names: pa.Array) -> None:
        """So that a scheduler can count the features that are in no sample too."""
        before, after, nothing = (pa.scalar(text, TEXT) for text in (*self._NO_WEIGHT, ""))
        offsets, data = buffers(pc.binary_join_element_wise(before, names, after, nothing))
        self._out.write(data[offsets[0] : offsets[-1]].data)


STREAMS: dict[str, type[Stream]] = {"sgd": SgdStream, "bagging": BaggingStream}
