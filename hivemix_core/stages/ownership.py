"""Giving features to their owners: the shards' own, and those of a model to start from."""

from collections.abc import Generator, Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.features.block import Block
from hivemix_core.features.cells import Cells
from hivemix_core.features.growing import GrowingNames
from hivemix_core.features.keys import KeyIndex, bias_key, keys_of, split_by_owner
from hivemix_core.features.terms import starts_of
from hivemix_core.jit import Array
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.routes import Routes, paired, read_routes, routes_record


def bequeath(part: int, inputs: Inputs, *, owners: int, shift: float) -> Iterator[Record]:
    """Send a part of the model to start from to its owners, with `shift` added to the bias."""
    table = pa.concat_tables(record.payload["table"] for record in inputs["model"])
    names, weights = Cells(table, "feature").text(), table["weight"].to_numpy()
    keys = keys_of(names)
    weights = weights + shift * (keys == bias_key())
    for owner, places in enumerate(split_by_owner(keys, owners)):
        share = {"keys": keys[places], "names": names.take(places), "weights": weights[places]}
        yield Record(owner, "inherited", part, share)


def own(owner: int, inputs: Inputs, *, bias: float, min_count: int | None) -> Iterator[Record]:
    """Take ownership before any learning. The weights to begin with become the `best`."""
    routes, start, inherited = yield from take_ownership(owner, inputs, bias, min_count)
    yield Record(owner, "best", 0, {"weights": start})
    if inherited is not None:
        yield Record(owner, "start", 0, {"weights": start.astype(np.float32)})
    yield report(owner, features=start.shape[1], shards=len(routes), inherited=inherited or 0)


def take_ownership(
    owner: int, inputs: Inputs, bias: float, min_count: int | None = None
) -> Generator[Record, None, tuple[Routes, Array, int | None]]:
    """Returns the routes, the weights to begin with, and how many of those were inherited."""
    messages, bequests = list(inputs["keys"]), list(inputs.get("inherited", ()))
    index = KeyIndex(expected=max(len(message.payload["keys"]) for message in messages))
    numbered, gathered = [], GrowingNames()
    for message in (*messages, *bequests):
        places, fresh = index.add(message.payload["keys"])
        gathered.extend(message.payload["names"], fresh)
        numbered.append(places)
    routes = {message.part: places for message, places in zip(messages, numbered, strict=False)}
    # Every shard lists the bias first, so it is feature 0 of the owner that it falls to.
    biases = int(index.find(bias_key())[0] < index.size)
    names, start, wanted = gathered.array(), np.zeros((1, index.size)), np.zeros(index.size, bool)
    del index
    start[0, :biases], wanted[:biases] = bias, True
    for bequest, places in zip(bequests, numbered[len(messages) :], strict=True):
        start[0, places], wanted[places] = bequest.payload["weights"], True

    if min_count:
        counts = np.zeros(len(wanted))
        for places, some in paired(routes, messages, "counts"):
            counts[places] += some
        wanted |= counts >= min_count
        for shard, places in routes.items():
            yield Record(shard, "wanted", owner, {"wanted": wanted[places]})
        routes = _renumbered(routes, wanted)
        names, start = names.filter(wanted), start.compress(wanted, axis=1)
    yield Record(owner, "names", 0, {"names": names})
    yield Record(owner, "share", 0, {"biases": biases})
    yield routes_record(owner, "to_shards", routes)
    inherited = sum(len(bequest.payload["keys"]) for bequest in bequests)
    return routes, start, inherited if bequests else None


def prune(shard: int, inputs: Inputs) -> Iterator[Record]:
    """Take out of the block the features that their owners found too rare."""
    block, routes = Block(**only(inputs, "block")), read_routes(inputs, "to_owners")
    wanted = np.empty(sum(map(len, routes.values())), bool)
    for places, answers in paired(routes, inputs["wanted"], "wanted"):
        wanted[places] = answers
    kept = wanted[block.ids]
    starts = starts_of(kept)[block.starts]
    values = block.values[kept] if len(block.values) else block.values
    yield Record(
        shard, "block", 0, Block(starts, _ranks(wanted)[block.ids[kept]], values)._asdict()
    )
    yield routes_record(shard, "to_owners", _renumbered(routes, wanted))
    yield report(shard, rows=len(starts) - 1, terms=int(starts[-1]))


def _renumbered(routes: Routes, wanted: Array) -> Routes:
    ranks = _ranks(wanted)
    return {other: ranks[places[wanted[places]]] for other, places in routes.items()}


def _ranks(wanted: Array) -> Array:
    return np.cumsum(wanted, dtype=np.uint32) - wanted
