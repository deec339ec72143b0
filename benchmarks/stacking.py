"""Every stacker's test score and time, on public data. Run it with torch installed."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.commands import Cost, print_table, run

STACKERS = ("avg", "weights", "linear", "mlp", "cnn1d", "cnn2d", "gcn", "all")
SETS = ("bibtex_stack", "yeast", "a9a", "digits", "mercari")
SETS_HEADER = ("Data", "Best model", *(f"`{name}`" for name in STACKERS), "Chosen", "Seconds", "MB")
SAMPLES_HEADER = ("Data", "Rows", "Labels", "Models", "Chosen", "Against `weights`", "and `linear`")
SIZES_HEADER = ("Rows", "Labels", "Models", "Seconds", "MB")


def _files(folder: Path, part: str) -> list[Path]:
    return sorted(path for path in folder.glob(f"{part}.*") if ".labels." not in path.name)


def _labels(folder: Path, part: str) -> Path:
    return next(folder.glob(f"{part}.labels.*"))


def _stack(folder: Path, *options: object) -> Cost:
    inputs = "--oof", *_files(folder, "train"), "--labels", _labels(folder, "train")
    return run(sys.executable, "-m", "hivemix", "stack", *inputs, *options, "--json")


def _score(task: str, predictions: Path, labels: Path) -> float:
    truth = pd.read_csv(labels, index_col=0)
    y, p = truth.to_numpy(), pd.read_csv(predictions, index_col=0).reindex_like(truth).to_numpy()
    if task == "regression":
        return np.sqrt(np.mean((p - y) ** 2))
    chances = p[y == 1] if task == "multiclass" else np.where(y == 1, p, 1 - p)
    return -np.log(chances.clip(1e-15)).mean()


def _tested(folder: Path, stacker: str, out: Path) -> tuple[float, dict[str, Any], Cost]:
    cost = _stack(folder, "--stacker", stacker, "--test", *_files(folder, "test"), "--out", out)
    summary = json.loads(cost.output)
    return _score(summary["task"], out, _labels(folder, "test")), summary, cost


def _folder_of(name: str, data: Path, work: Path) -> Path:
    if name == "bibtex_stack":
        return data / name
    if not (work / name).exists():
        run(sys.executable, "-m", "benchmarks.stacking_sets", name, data, work / name)
    return work / name


def on_sets(names: list[str], data: Path, work: Path) -> Iterator[tuple[object, ...]]:
    for name in names:
        folder = _folder_of(name, data, work)
        runs = [_tested(folder, stacker, work / "out.csv") for stacker in STACKERS]
        _, summary, cost = runs[-1]
        truth = _labels(folder, "test")
        best = min(_score(summary["task"], path, truth) for path in _files(folder, "test"))
        scores = (f"{score:#.4g}" for score in (best, *(score for score, _, _ in runs)))
        yield name, *scores, ", ".join(summary["members"]), *_spent(cost)


def on_samples(seeds: range, data: Path, work: Path) -> Iterator[tuple[object, ...]]:
    """A set cut down to some of its rows, labels and models."""
    for seed in seeds:
        random, name = np.random.default_rng(seed), SETS[seed % len(SETS)]
        source, folder = _folder_of(name, data, work), work / f"sample{seed}"
        folder.mkdir(exist_ok=True)
        truth = pd.read_csv(_labels(source, "train"), index_col=0)
        rows = random.permutation(truth.index)[: random.choice([500, 1500, 4000])]
        labels = random.permutation(truth.columns)[: random.choice([1, 3, 8, 20])]
        models = len(_files(source, "train"))
        chosen = random.permutation(models)[: random.integers(2, models + 1)]
        for part in ("train", "test"):
            for path in (_labels(source, part), *(_files(source, part)[i] for i in chosen)):
                table = pd.read_csv(path, index_col=0)[labels]
                (table.loc[rows] if part == "train" else table).to_csv(folder / path.name)
        ours, summary, _ = _tested(folder, "all", work / "out.csv")
        plain = (_tested(folder, stacker, work / "out.csv")[0] for stacker in ("weights", "linear"))
        gaps = (f"{ours / score - 1:+.2%}" for score in plain)
        yield name, len(rows), len(labels), len(chosen), ", ".join(summary["members"]), *gaps


def as_sizes_grow(stacker: str, work: Path) -> Iterator[tuple[object, ...]]:
    for shape in ((1_000, 1, 3), (1_000_000, 1, 5), (24_000, 206, 5)):
        folder = work / "x".join(map(str, shape))
        run(sys.executable, "-m", "benchmarks.stacking_sets", "generated", *shape, folder)
        yield *(f"{count:,}" for count in shape), *_spent(_stack(folder, "--stacker", stacker))


def _spent(cost: Cost) -> tuple[str, str]:
    return f"{cost.wall:.1f}", f"{cost.peak_bytes / 1e6:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.stacking", description=__doc__)
    parts = ("sets", "samples", "sizes")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--data", type=Path, required=True, help="the public data sets' folder")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--samples", type=int, nargs=2, default=(0, 12), metavar=("FIRST", "END"))
    parser.add_argument("--stacker", default="avg,weights,linear", help="for `sizes`")
    parser.add_argument("--keep", type=Path, help="a folder to keep base models' predictions in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hivemix-") as folder:
        work = options.keep or Path(folder)
        work.mkdir(exist_ok=True)
        if "sets" in options.only:
            rows = on_sets(options.sets, options.data, work)
            print_table("Test scores, and the cost of `all`", SETS_HEADER, rows)
        if "samples" in options.only:
            rows = on_samples(range(*options.samples), options.data, work)
            print_table("The test score of `all`, on samples", SAMPLES_HEADER, rows)
        if "sizes" in options.only:
            print_table("Generated predictions", SIZES_HEADER, as_sizes_grow(options.stacker, work))


if __name__ == "__main__":
    main()
