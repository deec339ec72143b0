"""What the scheduler and the tasks hold, and what an epoch shuffles, on Spark."""

import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import HIVEMIX, run
from benchmarks.on_spark import FILES, IDS
from benchmarks.speed import Logs, Row

HEADER = (
    *("Rows", "Features", "Shards", "Owners", "Scheduler, MB", "Largest task, MB"),
    *("Shuffled in an epoch, MB", "One-reducer aggregate, MB"),
)
_AGGREGATE = (sys.executable, Path(__file__).with_name("whole_model.py"))
_PARTS = ((2, 2), (8, 2), (2, 8), (8, 8), (32, 32))


def across_sizes(logs: Logs, rows: int, seed: int) -> Iterator[Row]:
    """Shards and owners are added at one size; then they grow along with the log."""
    for count, scale, parts in (
        (rows, rows, _PARTS),
        (rows // 4, rows // 4, [(2, 2)]),
        (4 * rows, 4 * rows, [(32, 32)]),
        (4 * rows, rows, [(32, 8)]),
    ):
        train, _ = logs.make(count, seed, scale=scale)
        run(*FILES, "convert", train)
        for shards, owners in parts:
            row = _measure(logs.folder, shards, owners)
            if shards * rows == 8 * count:  # shards of one size
                row += (f"{_aggregate(train.with_suffix('.lines'), shards) / 1e6:.0f}",)
            yield (*row, "")[: len(HEADER)]


def _measure(folder: Path, shards: int, owners: int) -> Row:
    (scratch := folder / "spark").mkdir()
    conf = {"spark.eventLog.enabled": "true", "spark.eventLog.compress": "false"}
    conf |= {"spark.eventLog.dir": str(scratch), "spark.sql.warehouse.dir": str(scratch / "tables")}
    conf |= {"spark.sql.catalogImplementation": "in-memory", "hivemix.clientBytes": "0"}
    cost = run(
        *(*HIVEMIX, "train", (folder / "train.parquet").as_uri(), "--label", "click", "--json"),
        *("--categorical", IDS, "--l2", 20, "--epochs", 3, "--out", "model", "--engine", "spark"),
        *("--shards", shards, "--owners", owners, "--threads", 2, "--memory", "8GB"),
        *(f"--conf={key}={value}" for key, value in conf.items()),
        watch=True,
    )
    facts, shuffled = json.loads(cost.output), _last_epochs_shuffle(scratch)
    shutil.rmtree(scratch)
    sizes = (f"{size / 1e6:.0f}" for size in (cost.own_bytes, cost.task_bytes, shuffled))
    return f"{facts['rows']:,}", f"{facts['features']:,}", shards, owners, *sizes


def _last_epochs_shuffle(events: Path) -> int:
    """By Spark's own count, from the `step` job up to the export."""
    text = "".join(file.read_text() for file in sorted(events.glob("eventlog*/events_*")))
    epoch = text[text.index('"hivemix step"') : text.index('"hivemix export"')]
    return sum(map(int, re.findall(r'"Shuffle Bytes Written":(\d+)', epoch)))


def _aggregate(lines: Path, shards: int) -> float:
    """Each shard's map task writes its weights, and one reducer takes them all."""
    weights, learn = lines.with_suffix(".weights"), f"{sys.executable} -m hive_udfs.sgd"
    weights.write_text(run("split", "-n", f"l/{shards}", "--filter", learn, lines).output)
    return run(*_AGGREGATE, weights, watch=True).own_bytes
