"""The TRANSFORM script against Vowpal Wabbit, and the .hql files on Spark."""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import VW, Command, Cost, median, run, side_by_side
from benchmarks.speed import FTRL, Logs, Row, vw_log_loss

HEADER = ("Work", "Peer", "Wall, ours / peer", "Wall ratio", "On the test rows, ours / peer")
FILES = (sys.executable, Path(__file__).with_name("spark_files.py"))
IDS = "ad,advertiser,url,keyword,title,description,query,user"


def against_vw(logs: Logs, rows: int, seed: int, repeats: int) -> Iterator[Row]:
    train, test = logs.make(rows, seed)
    run(*FILES, "convert", train)
    yield _against_vw(logs.folder, train, test, repeats)


def queries_by_hand(logs: Logs, rows: int, seed: int) -> Iterator[Row]:
    train, _ = logs.make(rows, seed)
    run(*FILES, "convert", train)
    timings = json.loads(run(*FILES, "submit", train.with_suffix(".parquet")).output)
    return ((f"`{file}`", f"{seconds:.1f}") for file, seconds in timings.items())


def _against_vw(folder: Path, train: Path, test: Path, repeats: int) -> Row:
    def piped(source: Path, command: Command, out: Path) -> Command:
        words = (shlex.join(map(str, part)) for part in (("cat", source), command, (out,)))
        return "sh", "-c", "{} | {} > {}".format(*words)

    weights, model, margins = folder / "weights.tsv", folder / "model.vw", folder / "margins"
    ours, theirs = side_by_side(
        piped(train.with_suffix(".lines"), (sys.executable, "-m", "hive_udfs.sgd"), weights),
        (*VW, "-d", train, *FTRL, "-f", model),
        max(repeats, 3),
    )
    run(*VW, "-d", test, "-t", "-i", model, "-p", margins)
    theirs_loss = vw_log_loss(margins, test)
    margins.write_text(run(*FILES, "score", test, weights).output)
    scores = f"log loss {vw_log_loss(margins, test):.5f} / {theirs_loss:.5f}"
    return _row("the SGD script on a pipe", "VW", median(ours), median(theirs), scores)


def _row(work: str, peer: str, ours: Cost, theirs: Cost, scores: str) -> Row:
    walls = f"{ours.wall:.1f} s / {theirs.wall:.1f} s"
    return work, peer, walls, f"{theirs.wall / ours.wall:.2f}", scores
