"""Fit LIBLINEAR to a VW file of bare names. Prints the solve's own time, and the test loss."""

import json
import sys
import time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from liblinear.liblinearutil import parameter, problem, train
from scipy import sparse

SETTINGS = "-s 7 -c 0.05 -B 1 -q"


def read(path: str) -> pa.Table:
    """A column for the label, one for the bar, and one for each feature of a row."""
    no_header = pyarrow.csv.ReadOptions(autogenerate_column_names=True)
    return pyarrow.csv.read_csv(path, no_header, pyarrow.csv.ParseOptions(delimiter=" "))


def one_hot(table: pa.Table) -> Any:
    columns, width = [], 0
    for column in table.columns[2:]:
        encoded = pc.dictionary_encode(column.combine_chunks())
        columns.append(encoded.indices.to_numpy() + width)
        width += len(encoded.dictionary)
    ids = np.column_stack(columns)
    starts = np.arange(0, ids.size + 1, len(columns))
    return sparse.csr_matrix((np.ones(ids.size), ids.ravel(), starts))


def main(train_path: str, test_path: str) -> None:
    training = read(train_path)
    both, rows = pa.concat_tables([training, read(test_path)]), len(training)
    x, y = one_hot(both), both[0].to_numpy()
    data = problem(y[:rows], x[:rows])
    data.set_bias(1)
    wall, cpu = time.perf_counter(), time.process_time()
    model = train(data, parameter(SETTINGS))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    weights = np.ctypeslib.as_array(model.w, (model.nr_feature + 1,)) * model.label[0]
    margins = x[rows:, : model.nr_feature] @ weights[:-1] + weights[-1]
    loss = np.logaddexp(0, -y[rows:] * margins).mean()
    print(json.dumps({"wall": wall, "cpu": cpu, "logloss": loss}))


if __name__ == "__main__":
    main(*sys.argv[1:])
