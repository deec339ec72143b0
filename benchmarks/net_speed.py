"""`--learner mlp` beside the same net in plain torch, on generated listings. It needs torch."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import Cost, median, print_table, run
from benchmarks.ridge_speed import COLUMNS, listings

HEADER = ("Command", "Wall time", "Test RMSLE", "Over the quickest hivemix that is as good")
_HIVEMIX = (sys.executable, "-m", "hivemix")  # torch's Python may lack the script
_OURS = ("--epochs 1", "--epochs 2", "")
_PEERS = ("8192", "4096,8192")  # large batches spread the cost of a dense update


class Result(NamedTuple):
    cost: Cost
    rmsle: float


def _ours(folder: Path, work: Path, options: str) -> Result:
    arguments = [*COLUMNS, *f"--learner mlp --layers 192,64,64 {options}".split()]
    cost = run(*_HIVEMIX, "train", folder / "train.tsv", *arguments, "--out", work / "model")
    scores = run(*_HIVEMIX, "evaluate", work / "model", folder / "test.tsv", "--json")
    return Result(cost, json.loads(scores.output)["rmsle"])


def _peer(folder: Path, work: Path, batch_sizes: str) -> Result:
    files = folder / "train.tsv", folder / "test.tsv", work / "net.pt"
    cost = run(sys.executable, "-m", "benchmarks.torch_peer", *files, *batch_sizes.split(","))
    said = json.loads(cost.output)
    return Result(cost._replace(wall=cost.wall - said["testing"]), said["rmsle"])


def against_torch(
    folder: Path, work: Path, peers: list[str], repeats: int
) -> Iterator[tuple[str, ...]]:
    """Taking turns, so that a slow spell of the machine falls on both."""
    rounds = [
        [_ours(folder, work, each) for each in _OURS]
        + [_peer(folder, work, each) for each in peers]
        for _ in range(repeats)
    ]
    results = [
        runs[0]._replace(cost=median([each.cost for each in runs]))
        for runs in zip(*rounds, strict=True)
    ]
    ours, theirs = results[: len(_OURS)], results[len(_OURS) :]
    for options, result in zip(_OURS, ours, strict=True):
        yield f"hivemix `{options}`" if options else "hivemix, defaults", *_figures(result), ""
    for batch_sizes, result in zip(peers, theirs, strict=True):
        walls = [each.cost.wall for each in ours if each.rmsle <= result.rmsle]
        ratio = f"{result.cost.wall / min(walls):.1f}" if walls else "none is"
        yield f"torch, epochs in batches of {batch_sizes}", *_figures(result), ratio


def _figures(result: Result) -> tuple[str, str]:
    return f"{result.cost.wall:.1f} s", f"{result.rmsle:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.net_speed", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--peers", nargs="+", default=list(_PEERS), help="for each, the batch size of each epoch"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hivemix-") as name:
        work = Path(name)
        _ours(listings(work, 2000, 0), work, "")  # which compiles the kernels
        folder = listings(work, options.rows, options.seed)
        rows = against_torch(folder, work, options.peers, options.repeats)
        print_table(f"An MLP on {options.rows:,} listings", HEADER, rows)


if __name__ == "__main__":
    main()
