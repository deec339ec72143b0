"""The packed plan: rows are parsed once into blocks, and only arrays move after that."""

from collections.abc import Iterator
from typing import Any

from hivemix_core.errors import HivemixError
from orchestrator import packing
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset
from orchestrator.progress import Progress
from orchestrator.state import Counts, Setup, State
from orchestrator.workspace import Workspace


def prepare(work: Workspace, dataset: Dataset, setup: Setup, progress: Progress) -> Reports:
    return packing.pack(
        work,
        dataset,
        progress,
        setup.shards,
        setup.options.seed,
        owners=setup.owners,
        sgd=setup.sgd,
        bias=setup.bias,
        last_pass=setup.options.epochs == 1,
        **setup.reading,
    )


def first_epoch(work: Workspace, setup: Setup, shards: Reports) -> tuple[float, Counts]:
    mixed = work.run("mix", uses_up=["keys", "updates"], rule=setup.mix, bias=setup.bias)
    _check_mix(mixed, setup.shards * setup.owners, epoch=1)
    return total(shards, "loss"), {"features": total(mixed, "features")}


def later_epoch(work: Workspace, state: State) -> float:
    packed, epoch = state.packed, len(state.history) + 1
    same: dict[str, Any] = {"accepted": [False], "blend": [[1.0]], "bias": [0.0], "dtype": "f4"}
    work.run("spread", reads=["best", "share", "to_shards"], **same)
    work.drop("trial")
    reports = work.run(
        "learn",
        reads=["block", "outcomes", "to_owners"],
        uses_up=["weights"],
        sgd=state.sgd | {"epoch": epoch},
    )
    check_count("learn", "rows", total(reports, "rows"), packed.rows)
    mixed = work.run("mix", reads=["best", "to_shards"], uses_up=["updates"], rule="avg", bias=None)
    _check_mix(mixed, packed.shards * packed.owners, epoch)
    return total(reports, "loss")


def export(work: Workspace, state: State) -> int:
    best: dict[str, Any] = {"accepted": state.accepted(), "bias": state.bias_due()[0]}
    owners = work.run("export", reads=["names", "share", "best", "tried"], **best)
    check_count("export", "owners", len(owners), state.packed.owners)
    return total(owners, "weights")


def describe(work: Workspace, setup: Setup) -> Iterator[str]:
    later = "spread, learn, mix" if setup.mix == "avg" else "step, gradient, sum_up"
    yield f"-- The packed plan has no script to read. On {work.engine.name}, it runs these stages:"
    yield f"--   epoch 1: pack ({setup.shards:,} shards), mix ({setup.owners:,} owners)"
    if setup.options.epochs != 1:
        yield f"--   each later epoch: {later}"
    yield "--   last: export"


def _check_mix(reports: Reports, updates: int, epoch: int) -> None:
    check_count("mix", "updates", total(reports, "shards"), updates)
    if not all(report["finite"] for report in reports):
        raise HivemixError(f"the weights overflowed in epoch {epoch}. Lower --learning-rate.")
