"""The heavy chores of the cluster's benchmarks, and Hivemall as a peer, each in its own process."""

import atexit
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyhive import hive

_FILES = 4
_LEARNER = "hivemall.classifier.GeneralClassifierUDTF"
# From a search of rates from 0.03 to 0.3 and of up to five passes, with and without a penalty.
_OPTIONS = "-loss logloss -opt adagrad -reg no -eta fixed -disable_cv -eta0 0.15 -iters 1"
# Hivemall is spared names: a feature is its id times 16, plus its column's number. 0 is the bias.
_SPACING = 16


def split(log: str, folder: str, few: str) -> None:
    import pyarrow.parquet as pq

    rows = pq.read_table(log)
    for name, table in (("clicks", rows), ("few", rows.slice(0, int(few)))):
        Path(folder, name).mkdir(parents=True)
        size = -(-len(table) // _FILES)
        for part in range(_FILES):
            pq.write_table(table.slice(part * size, size), Path(folder, name, f"{part}.parquet"))


def create(url: str, home: str, like: str) -> None:
    import pyarrow.parquet as pq

    _, *ids = pq.read_schema(like).names
    columns = ", ".join(["click INT", *(f"`{name}` BIGINT" for name in ids)])
    cursor, database = _cursor(url, "default"), urlsplit(url).path[1:]
    cursor.execute(f"CREATE DATABASE {database}")
    for table in ("clicks", "few"):
        place = f"STORED AS PARQUET LOCATION '{home}/{table}'"
        cursor.execute(f"CREATE EXTERNAL TABLE {database}.{table} ({columns}) {place}")


def drop(url: str) -> None:
    _cursor(url, "default").execute(f"DROP DATABASE {urlsplit(url).path[1:]} CASCADE")


def hivemall(url: str, table: str, jar: str) -> None:
    cursor = _cursor(url)
    cursor.execute(f"DESCRIBE {table}")
    _, *ids = (row[0] for row in cursor.fetchall())
    features = ", ".join(f"CAST(`{c}` * {_SPACING} + {i} AS INT)" for i, c in enumerate(ids, 1))
    learned = f"learn(array(0, {features}), click, '{_OPTIONS}') AS (feature, weight)"
    for statement in (
        f"ADD JAR {Path(jar).as_uri()}",
        f"CREATE TEMPORARY FUNCTION learn AS '{_LEARNER}'",
        "DROP TABLE IF EXISTS hivemall",
        "CREATE TABLE hivemall STORED AS PARQUET AS SELECT feature, avg(weight) AS weight "
        f"FROM (SELECT {learned} FROM {table}) tasks GROUP BY feature",
    ):
        cursor.execute(statement)


def evaluate_hivemall(url: str, test: str) -> None:
    import numpy as np
    import pandas as pd
    from sklearn.metrics import log_loss

    cursor, rows = _cursor(url), pd.read_parquet(test)
    cursor.arraysize = 100_000
    cursor.execute("SELECT feature, weight FROM hivemall")
    weights = pd.Series(dict(cursor.fetchall()))
    margins = weights[0] + sum(
        weights.reindex(rows[name] * _SPACING + i, fill_value=0).to_numpy()
        for i, name in enumerate(rows.columns[1:], 1)
    )
    loss = log_loss(rows.click, 1 / (1 + np.exp(-margins)))
    print(loss)


def _cursor(url: str, database: str = "") -> Any:
    parts = urlsplit(url)
    connection = hive.connect(parts.hostname, parts.port, database=database or parts.path[1:])
    atexit.register(connection.close)
    return connection.cursor()


if __name__ == "__main__":
    chore, *arguments = sys.argv[1:]
    globals()[chore](*arguments)
