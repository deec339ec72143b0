"""The test cluster with a click log on it; and on its Hive, the default method against IPM."""

import json
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cluster
from benchmarks.commands import HIVEMIX, evaluate, run
from benchmarks.on_spark import FILES, IDS
from benchmarks.speed import Logs, Row

HEADER = ("Work", "Seconds", "Of which starting jobs", "Test AUC", "Test log loss")
CHORES = (sys.executable, Path(__file__).with_name("hive_chores.py"))
_FEW_ROWS = 2000


@dataclass(frozen=True)
class Bench:
    """A log and a few of its rows, each as a folder of Parquet in HDFS and as a table."""

    hive: str  # a URL
    home: str  # in HDFS
    local: Path
    test: Path

    def train(self, work: str, *options: object) -> Row:
        """From a table to a table. The jobs' starts are timed by the same jobs on a few rows."""
        model = self.local / "model.parquet"

        def command(table: str, *more: object) -> tuple[object, ...]:
            return (
                *(*HIVEMIX, "train", table, "--json", "--label", "click", "--categorical", IDS),
                *("--out", "model", "--overwrite", "--engine", self.hive, *options, *more),
            )

        cost = run(*command("clicks"))
        run(*HIVEMIX, "copy", "model", "--engine", self.hive, "--out", model)
        scores, sizes = evaluate(model, self.test), json.loads(cost.output)
        same = (f"--{name}={sizes[name]}" for name in ("shards", "owners"))
        starts = run(*command("few", "--conf=hivemix.clientBytes=0", *same)).wall
        figures = f"{scores['auc']:.4f}", f"{scores['logloss']:.5f}"
        return work, f"{cost.wall:.1f}", f"{starts / cost.wall:.0%}", *figures


@contextmanager
def bench_on_cluster(folder: Path, train: Path, test: Path) -> Iterator[Bench]:
    """`train` and `test` are Parquet files."""
    local = folder / (name := f"bench_{secrets.token_hex(4)}")
    run(*CHORES, "split", train, local, _FEW_ROWS)
    with cluster.running(for_benchmarks=True) as running:
        os.environ.update(running.environment)
        hive, home = f"hive://{running.hive_host}:{running.hive_port}/{name}", f"hdfs:///tmp/{name}"
        run("hadoop", "fs", "-put", local, home)
        run(*CHORES, "create", hive, home, test)
        try:
            yield Bench(hive, home, local, test)
        finally:
            run(*CHORES, "drop", hive)
            run("hadoop", "fs", "-rm", "-r", "-skipTrash", home)


def against_ipm(logs: Logs, rows: int, seed: int) -> Iterator[Row]:
    for text in (texts := logs.make(rows, seed)):
        run(*FILES, "convert", text)
    with bench_on_cluster(logs.folder, *(text.with_suffix(".parquet") for text in texts)) as bench:
        yield bench.train("default method, 5 epochs", "--l2", 20, "--epochs", 5)
        yield bench.train("IPM, 5 epochs", "--method", "ipm", "--epochs", 5)
