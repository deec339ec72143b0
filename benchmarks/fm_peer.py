"""Fit another tool's factorization machine to listings, and print its times and test RMSLE.

    python -m benchmarks.fm_peer xlearn|fastfm TRAIN.tsv TEST.tsv FOLDER SETTINGS

`features` is the time from the TSV to what the tool reads, and `fit` from there to its model.
The test rows are read after both.
"""

import json
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_MEAN = 3.0  # of the log prices; SGD does better when they are centred
SECONDS: dict[str, float] = {}


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    SECONDS[name] = time.perf_counter() - start


def matrices(train: str, test: str) -> tuple[Any, Any, Callable[[], Any]]:
    """The training features and labels, and a function that gives the test features."""
    from benchmarks.text_peer import read, vectoriser

    (listings, logs), features = read(train), vectoriser()
    return features.fit_transform(listings), logs - _MEAN, lambda: features.transform(read(test)[0])


def write_lines(path: Path, *parts: Any) -> None:
    lines = pa.table({"line": pc.binary_join_element_wise(*parts, " ")})
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none", delimiter="\t")
    pyarrow.csv.write_csv(lines, path, options)


def write_libsvm(path: Path, x: Any, y: Any) -> None:
    """Several times as fast as scikit-learn's writer."""
    columns = pa.array([f"{i}:" for i in range(x.shape[1])]).take(x.indices)
    values = pa.array([f"{i / 1000:g}" for i in range(1001)]).take(
        (x.data * 1000 + 0.5).astype("i2")
    )
    terms = pa.ListArray.from_arrays(x.indptr, pc.binary_join_element_wise(columns, values, ""))
    write_lines(path, pa.array(y).cast(pa.string()), pc.binary_join(terms, " "))


def by_xlearn(train: str, test: str, folder: Path, settings: str) -> Any:
    os.environ.setdefault("USER", "nobody")  # without which it crashes
    import xlearn

    rows, model, out = (str(folder / f"xlearn.{name}") for name in ("libsvm", "model", "out"))
    with timed("features"):
        x, y, test_x = matrices(train, test)
        write_libsvm(Path(rows), x, y)
    with timed("fit"):
        machine, given = xlearn.create_fm(), json.loads(settings)
        machine.setTrain(rows)
        machine.setQuiet()
        if not given.pop("norm"):
            machine.disableNorm()
        machine.fit({"task": "reg", "log": str(folder / "xlearn.log"), **given}, model)
    write_libsvm(Path(rows), x := test_x(), np.zeros(x.shape[0]))
    machine.setTest(rows)
    machine.predict(model, out)
    return np.loadtxt(out)


def by_fastfm(train: str, test: str, folder: Path, settings: str) -> Any:
    from fastFM import als

    with timed("features"):
        x, y, test_x = matrices(train, test)
        x = x.astype(np.float64).tocsc()
    with timed("fit"):
        machine = als.FMRegression(**json.loads(settings)).fit(x, y.astype(np.float64))
        (folder / "fastfm.pickle").write_bytes(pickle.dumps(machine))
    return machine.predict(test_x().astype(np.float64))


def main(tool: str, train: str, test: str, folder: str, settings: str) -> None:
    fit = {"xlearn": by_xlearn, "fastfm": by_fastfm}[tool]
    predictions = fit(train, test, Path(folder), settings) + _MEAN
    prices = pyarrow.csv.read_csv(test, parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))
    errors = predictions - np.log1p(prices["price"].to_numpy())
    print("\n" + json.dumps(SECONDS | {"rmsle": float(np.sqrt(np.mean(errors**2)))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
