"""The lines that are whole commands on Spark, and on the test cluster."""

import sys
from collections.abc import Iterator

from benchmarks.on_cluster import CHORES, bench_on_cluster
from benchmarks.table.contest import Entry, Line, command
from benchmarks.table.files import Files
from benchmarks.table.from_the_shell import IDS, said
from benchmarks.table.programs import HIVEMIX, loss_of, printed_loss
from cluster.jars import fetch_jars

_MLLIB = (sys.executable, "-m", "benchmarks.mllib_peer")


def spark(files: Files) -> Iterator[Line]:
    train, test = (of("clicks", "parquet") for of in (files.train, files.test))
    model = files.out("mllib")
    loss = printed_loss(*_MLLIB, "evaluate", test, model)
    peers = [
        command(f"MLlib, {steps} steps", *_MLLIB, "train", train, model, steps, loss=loss)
        for steps in (15, 30)
    ]
    for options in ("--l2 20 --epochs 3", ""):
        ours = _ours(files, train.as_uri(), "spark", f"{options} --memory 8GB")
        yield Line(f"`spark`, {said(options)}", files.rows("clicks"), ours, peers)


def cluster(files: Files) -> Iterator[Line]:
    """The peer of all three is Hivemall, on the same cluster's Hive."""
    train, test = (of("clicks", "parquet") for of in (files.train, files.test))
    with bench_on_cluster(files.folder, train, test) as bench:
        learn = *CHORES, "hivemall", bench.hive, "clicks", *fetch_jars("hivemall")
        loss = printed_loss(*CHORES, "evaluate_hivemall", bench.hive, test)
        peers = [command("Hivemall on Hive", *learn, loss=loss)]
        folder = f"{bench.home}/clicks"
        for engine, data in ((bench.hive, "clicks"), ("pig", folder), ("hadoop", folder)):
            ours = _ours(files, data, engine, "--epochs 1")
            work = f"`{engine.partition(':')[0]}`, `--epochs 1`"
            yield Line(work, files.rows("clicks"), ours, peers)


def _ours(files: Files, data: str, engine: str, options: str) -> Entry:
    model, test = files.out("model.parquet"), files.test("clicks", "parquet")
    words = "train", data, *f"--label click {IDS} {options}".split(), "--engine", engine
    return command("", *HIVEMIX, *words, "--out", model, loss=lambda _: loss_of(model, test))
