"""A model's weights in one table, by the keys of their names."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core import members
from hivemix_core.features.block import Block, BlockBuilder
from hivemix_core.features.keys import KeyIndex, bias_key, keys_of
from hivemix_core.features.terms import Terms
from hivemix_core.intrinsics import prefetch
from hivemix_core.jit import NO_DOUBLES, Array, Doubles, Floats, Ids, Offsets, OutDoubles, kernel
from hivemix_core.learners.factors import pair_margins
from hivemix_core.model_file import check_factors, models_in
from hivemix_core.records import Record
from hivemix_core.stages.look_up import load

_ROWS_AT_ONCE = 1 << 18
_LOOKAHEAD = 64  # terms


class IndexedWeights:
    """Id 0 is the bias, and the last id stands for every feature that the model lacks.

    Nothing in it changes once it is made, so any number of threads may use it.
    """

    def __init__(self, relation: pa.Table, settings: dict[str, Any]) -> None:
        self.labels = settings["labels"]["names"] if "labels" in settings else None
        self._ensemble, self._models = settings.get("ensemble"), models_in(settings)
        has_lists = bool(self.labels or self._ensemble)
        self.is_linear = not (has_lists or "factors" in settings)
        self.index = KeyIndex(expected=len(relation) // self._models + 1)
        self.index.add(bias_key())
        ids, modelids = self._numbered(relation)
        weights, features = relation["weight"].to_numpy(), self.index.size + 1
        self.weights: Array = NO_DOUBLES
        self._factors: Array | None = None
        if has_lists:
            self._lists = members.lists_of(ids, modelids, weights, features, self._models)
            return
        self.weights = np.zeros(features)
        self.weights[ids] = weights
        if "factors" in settings:
            self._index_factors(ids, relation["factors"], settings["factors"]["rank"])

    def margins_of_terms(self, pieces: Iterable[Terms], rows: int) -> Array:
        if not self.is_linear:
            return self.margins(self._block_of(pieces, rows))
        margins = np.full(rows, self.weights[0])
        for terms in pieces:  # a sum needs no rows to be put together
            if terms.repeats == "count once":
                block = self._block_of([terms], rows)
            else:
                ids = self.index.find(keys_of(terms.names))
                ids = ids if terms.picks is None else ids.take(terms.picks)
                block = Block(terms.starts, ids, terms.values)
            _add_weights(*block, self.weights, margins)
        return margins

    def margins(self, block: Block) -> Array:
        """For rows that hold this table's ids."""
        if self.labels:
            return members.margins(block, self._lists, self._models)
        if self._ensemble:
            return members.mixed_margins(block, self._lists, self._models, self._ensemble["mix"])
        margins = np.full(len(block.starts) - 1, self.weights[0])
        _add_weights(*block, self.weights, margins)
        if self._factors is not None:
            factored = Block(block.starts, self._factor_rows.take(block.ids), block.values)
            margins += pair_margins(factored, self._factors)
        return margins

    def label_weights(self, ids: Array) -> Array:
        """A row for each label, with the weights of these features."""
        answer, table = self._lists.answer(ids), np.zeros((self._models, len(ids)))
        table[answer["modelids"], np.arange(len(ids)).repeat(answer["counts"])] = answer["weights"]
        return table

    def _block_of(self, pieces: Iterable[Terms], rows: int) -> Block:
        builder = BlockBuilder(rows, keep_names=False)
        builder.add(pieces)
        block = builder.block()
        return block._replace(ids=self.index.find(builder.index.keys()).take(block.ids))

    def _numbered(self, relation: pa.Table) -> tuple[Array, Array]:
        """Each weight's feature, and any member or label that it belongs to."""
        ids, modelids = [np.empty(0, np.uint32)], [np.empty(0, np.int32)]
        for start in range(0, len(relation), _ROWS_AT_ONCE):
            part = Record(0, "model", 0, {"table": relation.slice(start, _ROWS_AT_ONCE)})
            (owned,) = load(0, {"model": [part]}, owners=1, labels=self.labels)
            ids.append(self.index.add(owned.payload["keys"])[0])
            modelids.append(owned.payload.get("modelids", modelids[0]))
        return np.concatenate(ids), np.concatenate(modelids)

    def _index_factors(self, ids: Array, lists: pa.ChunkedArray, rank: int) -> None:
        """Row 0 of the factors is for the features that have none."""
        check_factors(lists, rank)
        factored = ids[lists.is_valid().to_numpy()]
        self._factor_rows = np.zeros(len(self.weights), np.uint32)
        self._factor_rows[factored] = np.arange(1, len(factored) + 1)
        numbers = [np.zeros(rank), *(chunk.flatten().to_numpy() for chunk in lists.chunks)]
        self._factors = np.concatenate(numbers, dtype=np.float32).reshape(-1, rank)


@kernel
def _add_weights(
    starts: Offsets, ids: Ids, values: Floats, weights: Doubles, out: OutDoubles
) -> None:
    last = uint64(len(ids) - 1)
    for row in range(len(out)):
        margin = out[row]
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            prefetch(weights, ids[min(j + uint64(_LOOKAHEAD), last)])
            margin += weights[ids[j]] * (values[j] if len(values) else np.float32(1))
        out[row] = margin
