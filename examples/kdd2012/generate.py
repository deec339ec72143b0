"""Generate files in the layout of KDD Cup 2012 track 2, without its token files.

python -m examples.kdd2012.generate FOLDER --rows 100000
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from examples.click_log import Market

_ROWS_AT_ONCE = 500_000
_IN_FILE_ORDER = ["url", "ad", "advertiser", "depth", "position"]
_IN_FILE_ORDER += ["query", "keyword", "title", "description", "user"]


def write_contest(folder: Path, rows: int, seed: int = 1) -> None:
    """The test file has an eighth as many rows."""
    folder.mkdir(parents=True, exist_ok=True)
    market, random = Market(rows, seed), np.random.default_rng([seed, 1])
    with (folder / "training.txt").open("wb") as training:
        for counts, ids in _batches(market, rows, random):
            _write(training, [*counts, *ids])
    with (
        (folder / "test.txt").open("wb") as test,
        (folder / "KDD_Track2_solution.csv").open("wb") as solution,
    ):
        solution.write(b"clicks,impressions,part\n")
        for counts, ids in _batches(market, rows // 8, random):
            _write(test, ids)
            _write(solution, [*counts, random.choice(["Public", "Private"], len(ids[0]))], ",")
    with (folder / "userid_profile.txt").open("wb") as profiles:
        known = np.flatnonzero(random.random(market.users) < 0.9)
        _write(profiles, [known + 1, market.gender_of[known], market.age_of[known] + 1])


def _batches(
    market: Market, rows: int, random: np.random.Generator
) -> Iterator[tuple[list[Any], list[Any]]]:
    """Clicks and impressions, and the id columns."""
    for done in range(0, rows, _ROWS_AT_ONCE):
        log, margin = market.showings(count := min(_ROWS_AT_ONCE, rows - done), random)
        impressions = random.geometric(0.64, count)
        clicks = random.binomial(impressions, 1 / (1 + np.exp(-margin)))
        log["user"] = np.where(random.random(count) < 0.25, 0, log["user"] + 1)  # 0 is unidentified
        # Half of them overflow int64, and a double cannot tell an advertiser's two apart.
        url = log["url"].astype(np.uint64)
        log["url"] = (url // 2 + 1) * np.uint64(0x9E3779B97F4A7C16) + url % 2
        yield [clicks, impressions], [log[name] for name in _IN_FILE_ORDER]


def _write(out: BinaryIO, columns: list[Any], separator: str = "\t") -> None:
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none"
    )
    pyarrow.csv.write_csv(pa.table(columns, names=[""] * len(columns)), out, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generate files like KDD Cup 2012 track 2's.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    write_contest(arguments.folder, arguments.rows, arguments.seed)
