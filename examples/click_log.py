"""Generate a click log shaped like KDD Cup 2012 track 2: twelve id columns with long tails.

    python examples/click_log.py FOLDER --rows 100000

writes FOLDER/train.csv, and FOLDER/test.csv with an eighth as many rows. The clicks come from a
planted logistic model, so there is something to learn.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_ROWS_AT_ONCE = 500_000
# The standard deviation of each column's planted weights.
_STRENGTHS = {"advertiser": 0.35, "ad": 0.3, "url": 0.15, "keyword": 0.25, "title": 0.2}
_STRENGTHS |= {"description": 0.15, "query": 0.45, "user": 0.45, "gender": 0.08, "age": 0.12}


class Market:
    """The ads, users and queries behind a log of about `rows` rows, and what each is worth."""

    def __init__(self, rows: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.ads, self.users, self.queries = rows // 200 + 50, rows // 5 + 100, rows // 3 + 100
        advertisers = rows // 5000 + 10
        self.advertiser_of = random.integers(advertisers, size=self.ads)
        self.url_of = 2 * self.advertiser_of + random.integers(2, size=self.ads)
        self.keywords_of = random.integers(2 * self.ads, size=(self.ads, 4))
        self.gender_of, self.age_of = (random.integers(n, size=self.users) for n in (3, 6))
        most_ids = max(self.queries, 8 * self.ads)
        self.weights = {name: random.normal(0, sd, most_ids) for name, sd in _STRENGTHS.items()}
        self.appeal = random.normal(0, 0.35, (3, 6, advertisers))  # which no linear model can learn

    def impressions(self, rows: int, random: np.random.Generator) -> pa.Table:
        log, margin = self.showings(rows, random)
        return pa.table({"click": (random.logistic(size=rows) < margin).astype(np.int8), **log})

    def showings(self, rows: int, random: np.random.Generator) -> tuple[dict[str, Any], Any]:
        """Who sees which ad where, and the log odds of a click."""

        def popular(count: int, decay: float) -> Any:
            """Ids from 0, with chances that fall like (id + 1) ** -decay."""
            spread = random.uniform(1, count ** (1 - decay), rows)
            return (spread ** (1 / (1 - decay))).astype(np.int64) - 1

        ad, user = popular(self.ads, 0.9), popular(self.users, 0.6)
        depth = 1 + np.searchsorted([0.35, 0.8], random.random(rows))
        log = {
            "ad": ad,
            "advertiser": self.advertiser_of[ad],
            "url": self.url_of[ad],
            "keyword": self.keywords_of[ad, random.integers(4, size=rows)],
            "title": 8 * ad + popular(8, 0.7),
            "description": 6 * ad + popular(6, 0.7),
            "query": popular(self.queries, 0.85),
            "user": user,
            "gender": self.gender_of[user],
            "age": self.age_of[user],
            "depth": depth,
            "position": 1 + random.integers(depth),
        }
        margin = 0.12 * depth - 0.5 * log["position"] - 3.07
        margin += self.appeal[log["gender"], log["age"], log["advertiser"]]
        margin += sum(weights[log[name]] for name, weights in self.weights.items())
        return log, margin


def as_vw_lines(log: pa.Table) -> pa.Table:
    label = pc.if_else(pc.equal(log["click"], 1), "1 |", "-1 |")
    features = (
        pc.binary_join_element_wise(name, log[name].cast(pa.string()), "#")
        for name in log.column_names[1:]
    )
    return pa.table({"line": pc.binary_join_element_wise(label, *features, " ")})


def write_log(folder: Path, rows: int, seed: int, suffix: str, scale: int = 0) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    market, random = Market(scale or rows, seed), np.random.default_rng([seed, 1])
    for name, count in (("train", rows), ("test", rows // 8)):
        with (folder / f"{name}.{suffix}").open("wb") as out:
            for done in range(0, count, _ROWS_AT_ONCE):
                log = market.impressions(min(_ROWS_AT_ONCE, count - done), random)
                header = suffix == "csv" and not done
                options = pyarrow.csv.WriteOptions(include_header=header, quoting_style="none")
                pyarrow.csv.write_csv(log if suffix == "csv" else as_vw_lines(log), out, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generate a click log.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--scale", type=int, help="the rows that the ids are made for (--rows)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--format", choices=["csv", "vw"], default="csv")
    given = parser.parse_args()
    write_log(given.folder, given.rows, given.seed, given.format, given.scale)
