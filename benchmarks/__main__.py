"""Run hivemix and its peers side by side, and print the results as Markdown."""

import argparse
import functools
import itertools
import os
import platform
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from benchmarks import accuracy, labels, on_cluster, on_spark, scale, speed, tasks
from benchmarks.commands import print_table, run

PARTS = (
    "speed",
    "sets",
    "labels",
    "shards",
    "pipe",
    "joins",
    "hive",
    "study",
    "scale",
    "full",
    "tasks",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--rows", type=int, default=8_000_000, help="for VW; the other parts use multiples"
    )
    parser.add_argument("--full-rows", type=int, default=150_000_000, help="for `full`")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, help="a folder of public data sets, with scores.json")
    parser.add_argument(
        "--generator",
        help="a command that writes {folder}/train.vw and test.vw from {rows}, {scale}, {seed}",
    )
    options = parser.parse_args()
    rows, repeats = options.rows, options.repeats
    packages = ("hivemix", "numba", "vowpalwabbit", "liblinear-official", "pyspark")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(", ".join(f"{package} {version(package)}" for package in packages))

    with tempfile.TemporaryDirectory(prefix="hivemix-") as folder:
        logs = speed.Logs(Path(folder), options.generator)
        speed.warm_up(logs)
        if "speed" in options.only:
            results = itertools.chain(
                *(speed.against_vw(logs, rows, seed, repeats) for seed in options.seeds),
                *(
                    speed.against_liblinear(logs, rows // 2, seed, repeats)
                    for seed in options.seeds
                ),
                speed.against_imports(logs, options.seeds[0], repeats),
            )
            print_table("Speed; a ratio is the peer's time over ours", speed.HEADER, results)
        if "sets" in options.only and options.data:
            sets = accuracy.on_public_sets(options.data, logs.folder)
            print_table("Public data, with no tuning", accuracy.SETS_HEADER, sets)
        elif "sets" in options.only:
            print("\nThe public data sets were not run: name their folder with --data.")
        if "labels" in options.only and options.data:
            pairs = labels.against_liblinear(options.data / "bibtex", logs.folder, max(repeats, 5))
            print_table("Many labels", labels.HEADER, pairs)
        if "shards" in options.only:
            shards = accuracy.across_shards(logs, rows // 2, options.seeds[0])
            print_table("Shards and row order", accuracy.SHARDS_HEADER, shards)
        if "pipe" in options.only:
            lines = on_spark.against_vw(logs, rows // 2, options.seeds[0], repeats)
            print_table("The TRANSFORM script", on_spark.HEADER, lines)
        if "joins" in options.only:
            queries = on_spark.queries_by_hand(logs, rows // 2, options.seeds[0])
            print_table("The .hql files on Spark", ("File", "Seconds"), queries)
        if "hive" in options.only:
            runs = on_cluster.against_ipm(logs, rows // 2, options.seeds[0])
            print_table("On Hive", on_cluster.HEADER, runs)
        if "study" in options.only:
            repeat_the_study(logs, rows // 8, options.seeds[0], options.data)
        if "scale" in options.only:
            sizes = scale.as_rows_grow(logs, rows // 2, options.seeds[0], repeats)
            print_table("As the rows grow", scale.HEADER, sizes)
        if "full" in options.only:
            sizes = scale.at_full_size(logs, options.full_rows, options.seeds[0])
            print_table("The study's size", scale.HEADER, sizes)
        if "tasks" in options.only:
            sizes = tasks.across_sizes(logs, rows // 4, options.seeds[0])
            print_table("Memory and traffic on Spark", tasks.HEADER, sizes)


def repeat_the_study(logs: speed.Logs, rows: int, seed: int, data: Path | None) -> None:
    sets: dict[str, tuple[object, ...]] = {f"{rows:,} generated rows": logs.make(rows, seed)}
    if data:
        files = (data / "kdd12_click" / name for name in ("train.*", "test.*"))
        sets = {"kdd12_click": (*files, "click", "impression")} | sets
    else:
        print("\nkdd12_click was not run: name the public data's folder with --data.")
    with ThreadPoolExecutor() as threads:  # nothing here is timed
        study = functools.partial(run, sys.executable, "-m", "benchmarks.study")
        runs = {name: threads.submit(study, *arguments) for name, arguments in sets.items()}
        for name, tables in runs.items():
            print(f"\n## The study, on {name}\n{tables.result().output}", flush=True)


if __name__ == "__main__":
    main()
