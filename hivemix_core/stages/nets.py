"""The nets' stages. A task trains whole nets, so it is sent all of the packed rows."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.cancelling import still_wanted
from hivemix_core.features.block import Block
from hivemix_core.features.terms import starts_of
from hivemix_core.features.vocabulary import has_prefix
from hivemix_core.jit import NO_FLOATS, Array
from hivemix_core.nets.sizes import Sizes
from hivemix_core.records import Inputs, Record, only, report
from hivemix_core.stages.routes import paired, read_routes, routes_in, weight_table
from hivemix_core.stages.scoring import scored
from hivemix_core.tensor_file import BY_FEATURE


def text_columns(names: pa.Array, prefixes: list[str]) -> Array:
    """For each feature, the number of its text column, or -1."""
    columns = np.full(len(names), -1, np.int16)
    for number, prefix in enumerate(prefixes):
        columns[has_prefix(names, prefix)] = number
    return columns


def send_to_nets(
    key: int, inputs: Inputs, *, tasks: list[int], prefixes: list[str]
) -> Iterator[Record]:
    """Each shard sends its rows. Key 0 is also the only owner, which sends the features."""
    rows = only(inputs, "block") | only(inputs, "outcomes")
    if "folds" in inputs:
        rows["fold"] = only(inputs, "folds")["of_row"]
    yield from (Record(task, "net_rows", key, rows) for task in tasks)
    if "names" in inputs:
        features = only(inputs, "to_shards") | only(inputs, "share")
        features["text_column"] = text_columns(only(inputs, "names")["names"], prefixes)
        yield from (Record(task, "net_features", 0, features) for task in tasks)
    yield report(key, rows=len(rows["positives"]))


def train_nets(
    task: int,
    inputs: Inputs,
    *,
    kind: str,
    given: dict[str, Any],
    texts: int,
    regression: bool,
    nets: list[list[list[Any]]],
    share: float,
    threads: int,
    seconds: float,
) -> Iterator[Record]:
    """For each task, `nets` lists those to do: a number, a seed, and a fold to leave out or None.

    After `seconds` a task stops as soon as it can, and leaves a `paused_net` for its next run.
    A net that leaves out a fold is not kept. The shards get its `share` of those rows' margins.
    """
    from hivemix_core.nets.predicting import net_margins
    from hivemix_core.nets.sizes import sizes_for
    from hivemix_core.nets.training import Trained, train_net

    features, shards = only(inputs, "net_features"), list(inputs["net_rows"])
    block, text_column = _whole_block(shards, features), features["text_column"]
    masses = np.array([_joined(shards, side) for side in ("positives", "negatives")])
    rows, occurrences = masses.shape[1], np.bincount(block.ids, minlength=len(text_column))
    lengths = [float(occurrences[text_column == i].sum() / rows) for i in range(texts)]
    sizes, deadline = sizes_for(kind, rows, lengths, given), time.monotonic() + seconds
    snapshot = dict(only(inputs, "paused_net")) if "paused_net" in inputs else None
    paused = Trained(snapshot, snapshot.pop("facts")) if snapshot else None

    def is_late() -> bool:
        return time.monotonic() >= deadline

    how: dict[str, Any] = {"regression": regression, "threads": threads}
    how |= {"each_step": still_wanted, "should_pause": is_late}
    facts = []
    for number, seed, fold in nets[task]:
        held = np.zeros(rows, bool) if fold is None else _joined(shards, "fold") == fold
        tensors, found = train_net(
            kind, sizes, block, text_column, *(masses * ~held), seed=seed, paused=paused, **how
        )
        facts.append(found | {"number": number})
        paused = None
        if "paused" in found:
            yield Record(task, "paused_net", 0, tensors | {"facts": found})
        elif fold is None:
            yield Record(task, "net", number, _with_idf(tensors, features))
        else:
            margins, some = np.zeros(rows, np.float32), block.rows(held)
            margins[held] = net_margins(kind, sizes, tensors, some, text_column, threads=threads)
            ends = np.cumsum([len(shard.payload["positives"]) for shard in shards])
            for shard, part in zip(shards, np.split(share * margins, ends[:-1]), strict=True):
                yield Record(shard.part, "held_margins", number, {"margins": part})
        if is_late():
            break
    yield report(task, rows=rows, sizes=vars(sizes), nets=facts)


def score_nets(
    shard: int,
    inputs: Inputs,
    *,
    kind: str,
    sizes: dict[str, Any],
    scaling: list[float],
    threads: int,
    **wanted: Any,
) -> Iterator[Record]:
    """The mean of the nets' margins. What the shard has looked up is each feature's row in them."""
    from hivemix_core.nets.predicting import net_margins

    rows = weight_table(paired(read_routes(inputs, "to_owners"), inputs["weights"], "weights"))
    block = Block(**only(inputs, "block")).renumbered(rows[:, 0].astype(np.uint32))
    margins = []
    for record in inputs["net"]:
        still_wanted()
        text_column = (tensors := dict(record.payload)).pop("text_column")
        margins.append(
            net_margins(kind, Sizes(**sizes), tensors, block, text_column, threads=threads)
        )
    centre, spread = scaling
    mean = np.array(margins, np.float64).mean(axis=0)
    return scored(shard, inputs, centre + spread * mean, **wanted)


def _with_idf(tensors: dict[str, Array], features: dict[str, Any]) -> dict[str, Array]:
    names = [name for name in tensors if name.startswith(BY_FEATURE) and "scales" in features]
    return tensors | {name: (tensors[name].T * features["scales"]).T for name in names}


def _joined(shards: list[Record], name: str) -> Array:
    return np.concatenate([shard.payload[name] for shard in shards])


def _whole_block(shards: list[Record], features: dict[str, Any]) -> Block:
    """With one owner, a shard's route lists the owner's id for each of its own."""
    routes = routes_in(features)
    blocks = [Block(*(shard.payload[name] for name in Block._fields)) for shard in shards]
    starts = starts_of(np.concatenate([np.diff(block.starts) for block in blocks]))
    ids, done = np.empty(starts[-1], np.uint32), 0
    values = np.ones(len(ids), np.float32) if any(len(b.values) for b in blocks) else NO_FLOATS
    for shard, block in zip(shards, blocks, strict=True):
        routes[shard.part].take(block.ids, out=ids[done : done + len(block.ids)], mode="clip")
        values[done : done + len(block.values)] = block.values
        done += len(block.ids)
    return Block(starts, ids, values)
