"""`--learner fm` beside other factorization machines, and beside our own linear models."""

import argparse
import json
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import HIVEMIX, evaluate, median, print_table, run
from benchmarks.speed import Logs

_COLUMNS = shlex.split("--label price --log-target --text name,item_description --ignore train_id")
# Each is the quickest that comes near the tool's best test error, from a sweep on another seed.
_XLEARN = {"k": 8, "lr": 0.3, "init": 0.1, "lambda": 1e-4, "epoch": 3, "norm": True}
_FASTFM = {"rank": 4, "n_iter": 5, "init_stdev": 0.02, "l2_reg_w": 6, "l2_reg_V": 150}
_PEERS = {"xLearn": ("xlearn", json.dumps(_XLEARN)), "fastFM": ("fastfm", json.dumps(_FASTFM))}
Row = tuple[object, ...]


def on_listings(folder: Path, rows: int, seed: int, repeats: int, python: str) -> Iterator[Row]:
    """`python` has the peers, which time themselves so as to leave out their scoring."""
    model = folder / "model.parquet"
    run(sys.executable, "-m", "examples.listings", folder, "--rows", rows, "--seed", seed)
    train, test = folder / "train.tsv", folder / "test.tsv"
    ours = *_COLUMNS, "--learner", "fm", "--out", model
    run(*HIVEMIX, "train", test, *ours)  # which compiles the kernels
    cost = median([run(*HIVEMIX, "train", train, *ours) for _ in range(repeats)])
    yield "`--learner fm`", f"{cost.wall:.1f} s", "", f"{evaluate(model, test)['rmsle']:.4f}"
    for name, (tool, settings) in _PEERS.items():
        output = run(python, "-m", "benchmarks.fm_peer", tool, train, test, folder, settings).output
        peer = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
        whole = peer["features"] + peer["fit"]
        yield name, f"{whole:.1f} s", f"{peer['fit']:.1f} s", f"{peer['rmsle']:.4f}"


def on_clicks(folder: Path, rows: int, seed: int) -> Iterator[Row]:
    model, (train, test) = folder / "model.parquet", Logs(folder, None).make(rows, seed, "csv")
    for options in ("--learner logistic", "--learner fm", "--learner fm --shards 64"):
        columns = ("--label", "click", "--cross", "gender,age")
        cost = run(*HIVEMIX, "train", train, *columns, *options.split(), "--out", model)
        scores = evaluate(model, test)
        yield (
            f"`{options}`",
            f"{cost.wall:.1f} s",
            f"{scores['auc']:.4f}",
            f"{scores['logloss']:.5f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fm_speed", description=__doc__)
    parser.add_argument("--listings", type=int, default=1_000_000)
    parser.add_argument("--clicks", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="of our commands on the listings")
    parser.add_argument("--peers", default=sys.executable, help="a Python with xlearn and fastFM")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hivemix-") as folder:
        print_table(
            f"{given.listings:,} listings",
            ("Tool", "Whole command", "Without making features", "Test RMSLE"),
            on_listings(Path(folder), given.listings, given.seed, given.repeats, given.peers),
        )
        print_table(
            f"{given.clicks:,} rows of a click log",
            ("Options", "Wall time", "Test AUC", "Test log loss"),
            on_clicks(Path(folder), given.clicks, given.seed),
        )


if __name__ == "__main__":
    main()
