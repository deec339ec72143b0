"""The engines on the test cluster: against IPM, against Hivemall, and against each other."""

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
from cluster.jars import fetch_jars

HEADER = ("Work", "Seconds", "Of which starting jobs", "Test AUC", "Test log loss")
_HIVE = (sys.executable, Path(__file__).with_name("hive_chores.py"))
_FEW_ROWS = 2000
_ADAGRAD = "-loss logloss -opt adagrad -reg no -eta fixed -disable_cv"
# Its quickest learner, and the best of a search by test AUC.
_HIVEMALL = (
    ("logress", ""),
    *(
        ("train_classifier", f"{_ADAGRAD} -eta0 {rate} -iters {passes}")
        for rate, passes in ((0.15, 1), (0.2, 1), (0.07, 2))
    ),
)


@dataclass(frozen=True)
class Bench:
    """A log and a few of its rows, each as a folder of Parquet in HDFS and as a table."""

    hive: str  # a URL
    home: str  # in HDFS
    local: Path  # the same folders, for Spark's local mode
    test: Path

    def train(self, work: str, engine: str, *options: object, out: str = "") -> Row:
        """The jobs' starts are timed by the same jobs on a few rows."""
        model = self.local / "model.parquet"

        def command(rows: str, *more: object) -> tuple[object, ...]:
            places = {"hive": rows, "spark": (self.local / rows).as_uri()}
            return (
                *(*HIVEMIX, "train", places.get(engine, f"{self.home}/{rows}"), "--json"),
                *("--label", "click", "--categorical", IDS, "--out", out or model, "--overwrite"),
                *("--engine", self.hive if engine == "hive" else engine, *options, *more),
            )

        cost = run(*command("clicks"))
        if out:
            run(*HIVEMIX, "copy", out, "--engine", self.hive, "--out", model)
        scores, sizes = evaluate(model, self.test), json.loads(cost.output)
        same = (f"--{name}={sizes[name]}" for name in ("shards", "owners"))
        starts = run(*command("few", "--conf=hivemix.clientBytes=0", *same)).wall
        return _row(work, cost.wall, starts, scores)

    def hivemall(self, function: str, options: str) -> Row:
        (jar,) = fetch_jars("hivemall")
        starts, cost = (
            run(*_HIVE, "hivemall", self.hive, table, jar, function, options)
            for table in ("few", "clicks")
        )
        scores = json.loads(run(*_HIVE, "evaluate_hivemall", self.hive, self.test).output)
        return _row(
            f"Hivemall `{function}{options.removeprefix(_ADAGRAD)}`", cost.wall, starts.wall, scores
        )


@contextmanager
def bench_on_cluster(logs: Logs, rows: int, seed: int) -> Iterator[Bench]:
    train, test = logs.make(rows, seed)
    local = logs.folder / (name := f"bench_{secrets.token_hex(4)}")
    for text in (train, test):
        run(*FILES, "convert", text)
    run(*_HIVE, "split", train.with_suffix(".parquet"), local, _FEW_ROWS)
    with cluster.running(for_benchmarks=True) as running:
        os.environ.update(running.environment)
        hive, home = f"hive://{running.hive_host}:{running.hive_port}/{name}", f"hdfs:///tmp/{name}"
        run("hadoop", "fs", "-put", local, home)
        run(*_HIVE, "create", hive, home, test.with_suffix(".parquet"))
        try:
            yield Bench(hive, home, local, test.with_suffix(".parquet"))
        finally:
            run(*_HIVE, "drop", hive)
            run("hadoop", "fs", "-rm", "-r", "-skipTrash", home)


def on_hive(bench: Bench) -> Iterator[Row]:
    """Each from a table to a table."""
    yield bench.train("default method, 1 epoch", "hive", "--epochs", 1, out="model")
    for epochs in (3, 5):
        work = f"default method, {epochs} epochs"
        yield bench.train(work, "hive", "--l2", 20, "--epochs", epochs, out="model")
    yield bench.train("IPM, 5 epochs", "hive", "--method", "ipm", "--epochs", 5, out="model")
    yield from (bench.hivemall(*setting) for setting in _HIVEMALL)


def across_engines(bench: Bench) -> Iterator[Row]:
    for engine in ("hive", "pig", "hadoop", "spark"):
        yield bench.train(engine, engine, "--epochs", 1, "--shards", 8, "--owners", 2)


def _row(work: str, wall: float, starts: float, scores: dict[str, float]) -> Row:
    figures = f"{scores['auc']:.4f}", f"{scores['logloss']:.5f}"
    return work, f"{wall:.1f}", f"{starts / wall:.0%}", *figures
