"""Giving features to their owners: the shards' own, and those of a model to start from."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.checksums import checksummed
from hivemix_core.features.block import Block
from hivemix_core.features.cells import Cells
from hivemix_core.features.growing import GrowingNames
from hivemix_core.features.keys import KeyIndex, bias_key, keys_of, split_by_owner
from hivemix_core.features.vocabulary import Vocabulary, has_prefix, rank_tally, ranks_of
from hivemix_core.jit import NO_FLOATS, Array
from hivemix_core.records import Inputs, Payload, Record, only, report
from hivemix_core.stages.routes import Routes, paired, read_routes, routes_record


@checksummed
def bequeath(
    part: int, inputs: Inputs, *, owners: int, scale: float, offset: float
) -> Iterator[Record]:
    """Send a part of the model to start from to its owners, undoing what `export` will do."""
    table = pa.concat_tables(record.payload["table"] for record in inputs["model"])
    names, weights = Cells(table, "feature").text(), table["weight"].to_numpy()
    keys = keys_of(names)
    weights = (weights - offset * (keys == bias_key())) / scale
    for owner, places in enumerate(split_by_owner(keys, owners)):
        share = {"keys": keys[places], "names": names.take(places), "weights": weights[places]}
        yield Record(owner, "inherited", part, share)
    yield report(part)


def count_words(owner: int, inputs: Inputs, *, prefixes: list[str]) -> Iterator[Record]:
    """For each text column, report how many of this owner's terms there are of each rank."""
    messages = list(inputs["keys"])
    index, names, numbered = _gathered(messages)
    ranks = ranks_of(_counts(messages, numbered, index.size), index.keys())
    tallies = (rank_tally(ranks[has_prefix(names, prefix)]) for prefix in prefixes)
    yield report(owner, **{f"column {i}": tally for i, tally in enumerate(tallies)})


def own(
    owner: int, inputs: Inputs, *, bias: float, min_count: int | None, words: list[list[Any]]
) -> Iterator[Record]:
    """Take ownership before any learning. The weights to begin with become the `best`."""
    kept = [Vocabulary(*each) for each in words]
    routes, start, inherited = yield from take_ownership(owner, inputs, bias, min_count, kept)
    yield Record(owner, "best", 0, {"weights": start})
    if inherited is not None:
        yield Record(owner, "start", 0, {"weights": start.astype(np.float32)})
    yield report(owner, features=start.shape[1], shards=len(routes), inherited=inherited or 0)


def take_ownership(
    owner: int,
    inputs: Inputs,
    bias: float,
    min_count: int | None = None,
    words: Sequence[Vocabulary] = (),
) -> Generator[Record, None, tuple[Routes, Array, int | None]]:
    """Returns the routes, the weights to begin with, and how many of those were inherited."""
    messages, bequests = list(inputs["keys"]), list(inputs.get("inherited", ()))
    index, names, numbered = _gathered([*messages, *bequests])
    routes = {message.part: places for message, places in zip(messages, numbered, strict=False)}
    # Every shard lists the bias first, so it is feature 0 of the owner that it falls to.
    biases = int(index.find(bias_key())[0] < index.size)
    share: Payload = {"biases": biases}
    start, wanted = np.zeros((1, index.size)), np.zeros(index.size, bool)
    keys = index.keys() if words else None
    del index
    start[0, :biases], wanted[:biases] = bias, True
    for bequest, places in zip(bequests, numbered[len(messages) :], strict=True):
        start[0, places], wanted[places] = bequest.payload["weights"], True

    if min_count or words:
        counts = _counts(messages, numbered, len(wanted))
        scales = (counts >= (min_count or 0)).astype(np.float32)  # 0 drops a feature
        for column in words:
            assert keys is not None
            terms = has_prefix(names, column.prefix)
            frequent = ranks_of(counts[terms], keys[terms]) >= column.least_rank
            scales[terms] *= frequent * column.scales(counts[terms])
        scales[wanted & (scales == 0)] = 1
        for shard, places in routes.items():
            yield Record(shard, "wanted", owner, {"scales": scales[places]})
        wanted = scales > 0
        routes, names = _renumbered(routes, wanted), names.filter(wanted)
        start = start.compress(wanted, axis=1) / scales[wanted]
        if (scales[wanted] != 1).any():
            share["scales"] = scales[wanted]
    yield Record(owner, "names", 0, {"names": names})
    yield Record(owner, "share", 0, share)
    yield routes_record(owner, "to_shards", routes)
    inherited = sum(len(bequest.payload["keys"]) for bequest in bequests)
    return routes, start, inherited if bequests else None


def prune(shard: int, inputs: Inputs) -> Iterator[Record]:
    """Take out of the block the features that their owners found too rare, and apply the idf."""
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    scales = np.empty(sum(map(len, routes.values())), np.float32)
    for places, answers in paired(routes, inputs["wanted"], "scales"):
        scales[places] = answers
    wanted = scales > 0
    block = block.renumbered(
        _ranks(wanted) * wanted, scales if (scales != wanted).any() else NO_FLOATS
    )
    yield Record(shard, "block", 0, block._asdict())
    yield routes_record(shard, "to_owners", _renumbered(routes, wanted))
    yield report(shard, rows=len(block.starts) - 1, terms=len(block.ids))


def _gathered(messages: list[Record]) -> tuple[KeyIndex, pa.Array, list[Array]]:
    """The distinct features with their names, and the places of each message's among them."""
    index = KeyIndex(expected=max(len(message.payload["keys"]) for message in messages))
    numbered, names = [], GrowingNames()
    for message in messages:
        places, fresh = index.add(message.payload["keys"])
        names.extend(message.payload["names"], fresh)
        numbered.append(places)
    return index, names.array(), numbered


def _counts(messages: list[Record], numbered: list[Array], size: int) -> Array:
    counts = np.zeros(size)
    for message, places in zip(messages, numbered, strict=False):
        counts[places] += message.payload["counts"]
    return counts


def _renumbered(routes: Routes, wanted: Array) -> Routes:
    ranks = _ranks(wanted)
    return {other: ranks[places[wanted[places]]] for other, places in routes.items()}


def _ranks(wanted: Array) -> Array:
    return np.cumsum(wanted, dtype=np.uint32) - wanted
