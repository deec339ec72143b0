"""Whole commands against Vowpal Wabbit and LIBLINEAR, on generated click logs."""

import json
import math
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.commands import HIVEMIX, VW, Cost, evaluate, median, run, side_by_side

HEADER = (
    *("Work", "Seed", "Peer", "Wall, ours / peer", "Wall ratio", "CPU ratio"),
    *("Peak GB, ours / peer", "Test log loss, ours / peer"),
)
_GENERATOR = Path(__file__).parents[1] / "examples" / "click_log.py"
FTRL = shlex.split("-b 24 --loss_function logistic --ftrl --ftrl_alpha 0.1 --ftrl_beta 1")
Row = tuple[object, ...]


@dataclass
class Logs:
    folder: Path
    generator: str | None  # a command with {folder}, {rows}, {scale} and {seed}, in place of ours

    def make(self, rows: int, seed: int, suffix: str = "vw", scale: int = 0) -> tuple[Path, Path]:
        """The training and test files. They replace the last ones, which saves the disk.

        `scale` is the number of rows that the ids are made for; by default, `rows`.
        """
        values = {"folder": self.folder, "rows": rows, "seed": seed, "scale": scale or rows}
        if self.generator and suffix == "vw":
            words = shlex.split(self.generator)
            run(*(word.format(**values) for word in words))
        else:
            options = ("--rows", rows, "--seed", seed, "--format", suffix, "--scale", scale or rows)
            run(sys.executable, _GENERATOR, self.folder, *options)
        run("sync")  # or the first commands would share the disk with the write-back
        return self.folder / f"train.{suffix}", self.folder / f"test.{suffix}"


def warm_up(logs: Logs) -> None:
    """Kernels are compiled once after installing, and that is not what is measured."""
    model = logs.folder / "model.parquet"
    for suffix, label in (("vw", ()), ("csv", ("--label", "click"))):
        train, test = logs.make(2000, 0, suffix)
        run(*HIVEMIX, "train", train, *label, "--out", model)
        run(*HIVEMIX, "predict", model, test)
    libsvm = logs.folder / "train.libsvm"
    libsvm.write_text("1 1:1\n0 2:1\n")
    run(*HIVEMIX, "train", libsvm, "--out", model)


def against_vw(logs: Logs, rows: int, seed: int, repeats: int) -> Iterator[Row]:
    train, test = logs.make(rows, seed)
    model, vw_model, out = (logs.folder / name for name in ("model.parquet", "model.vw", "out.csv"))
    costs = side_by_side(
        (*HIVEMIX, "train", train, "--epochs", 1, "--out", model),
        (*VW, "-d", train, *FTRL, "-f", vw_model),
        repeats,
    )
    run(*VW, "-d", test, "-t", "-i", vw_model, "-p", out)
    losses = evaluate(model, test)["logloss"], vw_log_loss(out, test)
    yield _row(f"one epoch, {rows:,} rows", seed, "VW", *map(median, costs), losses=losses)
    costs = side_by_side(
        (*HIVEMIX, "predict", model, train, "--out", out),
        (*VW, "-d", train, "-t", "-i", vw_model, "-p", out),
        repeats,
    )
    yield _row(f"predict, {rows:,} rows", seed, "VW", *map(median, costs), losses=losses)


def against_liblinear(logs: Logs, rows: int, seed: int, repeats: int) -> Iterator[Row]:
    train, test = logs.make(rows, seed)
    model = logs.folder / "model.parquet"
    ours, theirs = side_by_side(
        (*HIVEMIX, "train", train, "--l2", 20, "--out", model),
        (sys.executable, Path(__file__).with_name("liblinear_peer.py"), train, test),
        repeats,
    )
    solves = [json.loads(cost.output) for cost in theirs]
    theirs = [c._replace(wall=s["wall"], cpu=s["cpu"]) for c, s in zip(theirs, solves, strict=True)]
    losses = evaluate(model, test)["logloss"], solves[-1]["logloss"]
    work = f"`--l2 20` to convergence, {rows:,} rows"
    yield _row(work, seed, "LIBLINEAR's solve", median(ours), median(theirs), losses=losses)


def against_imports(logs: Logs, seed: int, repeats: int) -> Iterator[Row]:
    train, _ = logs.make(1000, seed, "csv")
    costs = side_by_side(
        (*HIVEMIX, "train", train, "--label", "click", "--out", logs.folder / "model.parquet"),
        (sys.executable, "-c", "import numba, pyarrow.parquet, duckdb"),
        3 * repeats,
    )
    yield _row("defaults, 1,000 rows of CSV", seed, "three imports", *map(median, costs))


def _row(
    work: str, seed: int, peer: str, ours: Cost, theirs: Cost, *, losses: tuple[float, ...] = ()
) -> Row:
    return (
        *(work, seed, peer, f"{ours.wall:.2f} s / {theirs.wall:.2f} s"),
        *(f"{theirs.wall / ours.wall:.2f}", f"{theirs.cpu / ours.cpu:.2f}"),
        f"{ours.peak_bytes / 1e9:.1f} / {theirs.peak_bytes / 1e9:.1f}",
        f"{losses[0]:.5f} / {losses[1]:.5f} ({losses[0] / losses[1] - 1:+.3%})" if losses else "",
    )


def vw_log_loss(margins: Path, examples: Path) -> float:
    total = count = 0.0
    with margins.open() as predicted, examples.open() as lines:
        for margin, line in zip(predicted, lines, strict=True):
            total += math.log1p(math.exp(-float(line.split(maxsplit=1)[0]) * float(margin)))
            count += 1
    return total / count
