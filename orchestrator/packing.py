"""The start of every job: survey the rows, choose shards and owners, and pack."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hivemix_core.errors import BadValueError, HivemixError
from hivemix_core.features.amounts import refuse_a_total
from hivemix_core.records import Payload
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset, Engine
from orchestrator.progress import Progress
from orchestrator.workspace import Workspace

# Below the first figure a second task costs more than it saves; the second bounds a task.
_SHARD_TERMS = (200_000, 64_000_000)
_OWNER_FEATURES = (20_000, 8_000_000)
_BYTES_PER_TERM, _BYTES_PER_FEATURE = 24, 200


def survey(work: Workspace, dataset: Dataset, seed: int, **parameters: Any) -> Payload:
    """The sample's facts, with `terms` and `features` scaled up to the whole input."""
    work.set("rows", [dataset.sample(seed)])
    with _placing_errors(dataset):
        (facts,) = work.run("survey", uses_up=["rows"], layout=dataset.layout, **parameters)
    for doubt in facts["doubts"]:
        warnings.warn(doubt, stacklevel=1)
    growth = dataset.rows / facts["sized_rows"]
    # Features grow like a power of the rows (Heaps' law), or in step with them for unique ids.
    seen, seen_once = facts["features"], facts["features_seen_once"]
    features = max(seen * growth ** (seen_once / max(seen, 1)), seen_once * growth / 4)
    return facts | {"terms": facts["terms"] * growth, "features": features}


def check_layout(trained_on: str, dataset: Dataset, verb: str) -> None:
    """Lines of text and matrices all name their own features, so they can stand for each other."""
    if (dataset.layout == "table") != (trained_on == "table"):
        raise HivemixError(
            f"the model is trained on {trained_on} data, so it cannot {verb} {dataset.layout} data."
        )


def choose_shards(
    engine: Engine, dataset: Dataset, terms: float, wanted: int | None, features: float = 0
) -> int:
    """SGD does best with a shard for each slot. Past that, smaller shards lose little more.

    They save memory but repeat features, so they are kept large where the model is large anyway.
    """
    size, (smallest, largest) = terms + 4 * dataset.rows, _SHARD_TERMS
    if size > largest * engine.slots:
        largest = min(max(largest // 2, int(features)), largest)
    return min(
        wanted or tasks_for(engine, size, (smallest, largest), _BYTES_PER_TERM), dataset.rows
    )


def choose_owners(engine: Engine, features: float, wanted: int | None) -> int:
    return wanted or tasks_for(engine, features, _OWNER_FEATURES, _BYTES_PER_FEATURE)


def pack(
    work: Workspace,
    dataset: Dataset,
    progress: Progress,
    shards: int,
    seed: int | None,
    stage: str = "pack",
    **parameters: Any,
) -> Reports:
    progress.begin("Packing rows", dataset.rows)
    work.set("rows", [dataset.deal(shards, seed)])
    rows = -(-dataset.rows // shards)
    with _placing_errors(dataset):
        reports = work.run(stage, uses_up=["rows"], layout=dataset.layout, rows=rows, **parameters)
    check_count(stage, "rows", total(reports, "rows"), dataset.rows)
    if "labels_seen" in reports[0]:
        refuse_a_total([report["labels_seen"] for report in reports])
    if len({label for report in reports for label in report.get("negative_labels", [])}) > 1:
        raise HivemixError(
            "the labels hold both 0 and -1. Write every negative the same way, or if they are "
            "classes, train with --task multiclass."
        )
    return reports


def tasks_for(
    engine: Engine,
    size: float,
    limits: tuple[int, int],
    unit_bytes: int,
    at_once: int | None = None,
) -> int:
    """Enough tasks to fill the slots and for each to fit in memory, in full waves."""
    (smallest, largest), at_once = limits, at_once or engine.slots
    largest = max(min(largest, engine.task_memory // unit_bytes), smallest)
    waves = math.ceil(size / largest / at_once)
    return max(min(waves * at_once, math.ceil(size / smallest)), 1)


@contextmanager
def _placing_errors(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except BadValueError as error:
        raise HivemixError(error.at(dataset.place(error.row))) from None
