"""The packed plan: rows are parsed once into blocks, and only arrays move after that."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.vocabulary import MAX_WORDS, Vocabulary, choose_vocabulary
from orchestrator import packing
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset
from orchestrator.progress import Progress
from orchestrator.state import SAME_WEIGHTS, Counts, Setup, State
from orchestrator.support import OWN_METHODS, PREDICTION_MIXES
from orchestrator.weights import relation_of
from orchestrator.workspace import Workspace

_SHARD_STATE = ["block", "outcomes", "to_owners"]


def prepare(work: Workspace, dataset: Dataset, setup: Setup, progress: Progress) -> Reports:
    options, at_once = setup.options, _learns_as_it_packs(setup)
    last_pass = at_once and options.epochs == 1
    if setup.start is not None:
        work.set("model", [relation_of(setup.start, work.engine)])
        scale, offset = setup.scaling
        work.run(
            "bequeath",
            uses_up=["model"],
            owners=setup.owners,
            scale=scale,
            offset=offset,
            checksum=True,
        )
    shards = packing.pack(
        work,
        dataset,
        progress,
        setup.shards,
        options.seed,
        owners=setup.owners,
        sgd=setup.sgd if at_once else None,
        bias=setup.bias,
        last_pass=last_pass,
        training=True,
        checksum=not last_pass,
        counted=bool(options.min_count or options.text),
        sample=options.sample_negatives and [options.sample_negatives, options.seed],
        **setup.reading,
        **({"stage": "pack_identified", **setup.identifying} if setup.identifying else {}),
    )
    return [report | {"rows": report["packed_rows"]} for report in shards]


def first_epoch(work: Workspace, setup: Setup, shards: Reports) -> tuple[float, Counts]:
    sizes = total(shards, "rows"), setup.shards * setup.owners
    if not _learns_as_it_packs(setup):
        counts = own(work, setup, shards, setup.bias)
        return _sgd_epoch(work, setup.sgd, setup.mix, *sizes), counts
    mixed = work.run("mix", uses_up=["keys", "updates"], rule=setup.mix, bias=setup.bias)
    _check_mix(mixed, sizes[1], epoch=1)
    return total(shards, "loss"), {"features": total(mixed, "features")}


def settle_labels(work: Workspace, setup: Setup, shards: Reports, names: list[str]) -> Counts:
    """In place of the first epoch, for many labels."""
    named = work.run("name_labels", uses_up=["found_labels"], names=names)
    check_count("name-labels", "rows", total(named, "rows"), total(shards, "rows"))
    return own(work, setup, shards, 0.0)


def later_epoch(work: Workspace, state: State) -> float:
    packed, sgd = state.packed, state.sgd | {"epoch": len(state.history) + 1}
    rule = "weighted" if state.options.mix == "evidence" else state.options.mix
    return _sgd_epoch(work, sgd, rule, packed.rows, packed.shards * packed.owners)


def bag(work: Workspace, setup: Setup, shards: Reports) -> tuple[Reports, Counts]:
    rows, bags = total(shards, "rows"), setup.sgd["bags"]
    counts, updates = own(work, setup, shards, 0.0), setup.shards * bags * setup.owners
    reports = work.run("bag", uses_up=_SHARD_STATE, **setup.sgd)
    check_count("bag", "rows", total(reports, "rows"), rows)
    if setup.mix in PREDICTION_MIXES:
        reads, bias = ["names", "share", "to_shards"], setup.options.shift
        owners = work.run("export_members", reads=reads, uses_up=["updates"], bags=bags, bias=bias)
        counts["weights"] = total(owners, "weights")
    else:
        owners = _mix(work, rule=setup.mix, bags=bags)
    _check_mix(owners, updates, epoch=1)
    return [member for report in reports for member in report["members"]], counts


def export(work: Workspace, state: State) -> int:
    if state.options.mix in PREDICTION_MIXES:
        return state.counts["weights"]
    best, accepted, due = state.chosen()
    link = state.calibration or dict(zip(("scale", "offset"), state.scaling, strict=True))
    scale = np.broadcast_to(link["scale"], state.width)
    bias = scale * due + link["offset"]
    how: dict[str, Any] = {"accepted": accepted, "scale": scale.tolist(), "bias": bias.tolist()}
    labels = state.labels and state.labels.names
    owners = work.run("export", reads=["names", "share", *best], labels=labels, **how)
    check_count("export", "owners", len(owners), state.packed.owners)
    return total(owners, "weights")


def describe(work: Workspace, setup: Setup) -> Iterator[str]:
    options, first = setup.options, [f"pack ({setup.shards:,} shards)"]
    if not _learns_as_it_packs(setup):
        first += [*["count_words"] * options.text, "own"]
        first += ["prune"] * bool(options.min_count or options.text)
        first.append("bag" if options.method == "bagging" else "spread, learn")
    mix = "export_members" if setup.mix in PREDICTION_MIXES else "mix"
    yield f"-- The packed plan has no script to read. On {work.engine.name}, it runs these stages:"
    if options.learner in OWN_METHODS:
        yield f"--   {', '.join(first[:-1])} and then those of {options.learner}"
        return
    if not setup.has_many_labels:
        yield f"--   epoch 1: {', '.join(first)}, {mix} ({setup.owners:,} owners)"
    else:
        steps = [first[0], "name_labels", *first[1:-1], "spread, gradient, sum_up"]
        yield f"--   epoch 1: {', '.join(steps)} ({setup.owners:,} owners)"
    if options.epochs != 1 and options.method != "bagging":
        later = "spread, learn, mix" if options.method == "ipm" else "descend, gradient, sum_up"
        yield f"--   each later epoch: {later}{', judge' * options.validation}"
    if mix == "mix":
        yield "--   last: export"
    if options.oof:
        yield "--   for --oof: hold_out, the later epochs again, predict_held, put_in_order"


def _learns_as_it_packs(setup: Setup) -> bool:
    """Otherwise the features, their weights or the labels must first be settled."""
    options = setup.options
    settled = not (options.start or options.min_count or options.text or setup.has_many_labels)
    return settled and options.method != "bagging" and options.learner not in OWN_METHODS


def own(work: Workspace, setup: Setup, shards: Reports, bias: float) -> Counts:
    """Settle the features, and give each to its owner."""
    min_count = setup.options.min_count
    kept: dict[str, Any] = {"min_count": min_count, "words": _vocabularies(work, setup, shards)}
    owners = work.run("own", uses_up=["keys", "inherited"], bias=bias, **kept)
    counts = {"features": total(owners, "features")}
    check_count("own", "keys", total(owners, "shards"), setup.shards * setup.owners)
    if setup.start is not None:
        check_count("own", "weights", total(owners, "inherited"), len(setup.start))
    if any(kept.values()):
        pruned = work.run("prune", uses_up=["block", "to_owners", "wanted"])
        check_count("prune", "rows", total(pruned, "rows"), total(shards, "rows"))
        if min_count and not total(pruned, "terms"):
            raise HivemixError(f"no feature occurs {min_count:,} times. Lower --min-count.")
    return counts


def _vocabularies(work: Workspace, setup: Setup, shards: Reports) -> list[Vocabulary]:
    if not (texts := Recipe.from_plain(setup.reading["recipe"]).texts):
        return []
    owners = work.run("count_words", reads=["keys"], prefixes=[c.word_prefix for c in texts])
    check_count("count-words", "owners", len(owners), setup.owners)
    most = setup.options.max_words or MAX_WORDS
    events = total(shards, "positive_events") + total(shards, "negative_events")
    return [
        choose_vocabulary(column, [owner[f"column {i}"] for owner in owners], most, events)
        for i, column in enumerate(texts)
    ]


def _sgd_epoch(work: Workspace, sgd: dict[str, Any], rule: Any, rows: int, updates: int) -> float:
    work.run("spread", reads=["best", "share", "to_shards"], **SAME_WEIGHTS)
    work.drop("trial")
    reports = work.run("learn", reads=_SHARD_STATE, uses_up=["weights"], sgd=sgd)
    check_count("learn", "rows", total(reports, "rows"), rows)
    _check_mix(_mix(work, rule=rule), updates, sgd["epoch"])
    return total(reports, "loss")


def _mix(work: Workspace, **how: Any) -> Reports:
    return work.run("mix", reads=["best", "to_shards"], uses_up=["updates"], bias=None, **how)


def _check_mix(reports: Reports, updates: int, epoch: int) -> None:
    check_count("mix", "updates", total(reports, "shards"), updates)
    if not all(report["finite"] for report in reports):
        raise HivemixError(f"the weights overflowed in epoch {epoch}. Lower --learning-rate.")
