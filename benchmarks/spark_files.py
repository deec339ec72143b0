"""The heavy chores of the Spark benchmarks, each in a process of its own.

python spark_files.py convert LOG.vw         the same rows as Parquet, and as the script's lines
python spark_files.py score LOG.vw WEIGHTS   each row's margin under the script's weights
python spark_files.py submit LOG.parquet     the seconds that each .hql file takes
"""

import json
import os
import sys
import time
from pathlib import Path

import duckdb

_LINES = "read_csv($log, columns = {'line': 'VARCHAR'}, header = false, delim = '\t')"


def convert(log: str) -> None:
    with Path(log).open() as lines:
        names = [item.partition("#")[0] for item in lines.readline().split()[2:]]
    ids = (f"split_part(words[{i + 3}], '#', 2)::BIGINT AS \"{n}\"" for i, n in enumerate(names))
    words = f"(SELECT split(line, ' ') AS words FROM {_LINES})"
    columns = f"SELECT (words[1] = '1')::INT AS click, {', '.join(ids)} FROM {words}"
    fields = f"SELECT 0, -1, words[1], 1, array_to_string(words[3:], chr(2)), NULL FROM {words}"
    table, lines_of_fields = (duckdb.sql(query, params={"log": log}) for query in (columns, fields))
    assert table is not None and lines_of_fields is not None
    table.write_parquet(str(Path(log).with_suffix(".parquet")))
    out = str(Path(log).with_suffix(".lines"))
    lines_of_fields.write_csv(out, sep="\t", header=False, quotechar="")


def score(log: str, weights: str) -> None:
    with Path(weights).open() as lines:
        known = {name: float(weight) for name, weight in map(str.split, lines)}
    with Path(log).open() as lines:
        for line in lines:
            print(sum(known.get(name, 0) for name in ("(bias)", *line.split()[2:])))


def submit(log: str) -> None:
    from orchestrator.engines.spark.engine import SparkEngine
    from orchestrator.sql.names import Name, Words
    from orchestrator.sql.scripts import script

    os.chdir(Path(log).parent)
    engine, seconds = SparkEngine(threads=2, memory="8GB"), {}
    rows = engine.spark.read.parquet(log)
    items = ", ".join(f"concat('{name}#', `{name}`)" for name in rows.columns[1:])
    columns = "monotonically_increasing_id() AS row_id", f"array({items}) AS features"
    rows.selectExpr(*columns, "click AS label").write.saveAsTable("data")
    tables = {name: Name((name,)) for name in ("data", "examples", "shard_features")}
    command = {"python": Words((sys.executable,)), "options": Words(("-seed", "0"))}
    for file in ("parameter_mixing", "examples", "ipm_epoch", "ipm_epoch_by_row"):
        models = {"model": Name((f"{file}_model",)), "previous": Name(("parameter_mixing_model",))}
        start = time.perf_counter()
        engine.submit(file, script(f"{file}.hql", "spark", shards=2, **tables, **models, **command))
        seconds[f"{file}.hql"] = time.perf_counter() - start
    print(json.dumps(seconds))


if __name__ == "__main__":
    chore, *arguments = sys.argv[1:]
    globals()[chore](*arguments)
