"""Names that a query, a script or a shell would like to read as something else."""

import re

import numpy as np
import pandas as pd
import pytest

import hivemix
from orchestrator.engines import open_engine
from tests.conftest import open_named
from tests.databases import fresh_name, hdfs
from tests.samples import assert_same, weights_of

NAMES = [
    "it's",
    'a "b"',
    "`c`",
    "c`d",
    "$d $1",
    "${env:home}",
    "%s %41",
    "e;f",
    "g\th",
    "i\nj",
    "日本😀",
    "k\\n",
]
NAMES += ["-- l", "$(touch m)", "n,o", "p:q.r", "[s]*{t}"]


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.choice(NAMES, 300) for name in NAMES})
    return rows.assign(**{"y';${x}": random.integers(2, size=300)})


@pytest.mark.parametrize("method", ["lbfgs", "ipm"])
@pytest.mark.parametrize("name", ["spark", "hive", "thrift-server"])
def test_columns_and_features_pass_through_tables(request, rows, name, method):
    if name == "hive":  # which has no such columns
        rows = rows.rename(columns=lambda column: re.sub("[,.:\n]|^`|`$", "", column))
    label, table, model_table = rows.columns[-1], fresh_name(), fresh_name()
    options = {"label": label, "method": method, "epochs": 1, "shards": 1, "ignore": ["prediction"]}
    local = hivemix.train(rows.assign(prediction=0), **options)
    with open_named(request, name, **{"hivemix.clientBytes": "0"}) as engine:
        local.write_predictions(rows, table, engine=engine)  # which keeps every column
        hivemix.train(table, **options, engine=engine, out=model_table)
        model = hivemix.load(model_table, engine=engine)
        assert weights_of(model) == pytest.approx(weights_of(local), abs=1e-5)
        assert_same(model.predict(table), local.predict(rows))


@pytest.mark.parametrize("name", ["pig", "hadoop"])
def test_files_and_columns_pass_through_hdfs(running_cluster, rows, tmp_path, name):
    """HDFS itself takes no colon in a name."""
    label, names = rows.columns[-1], [each for each in NAMES if ":" not in each] + ["${HOME}"]
    folder, root = "it's `a` $b ${c} %41; 日本", f"hdfs:///tmp/{fresh_name()}"
    (tmp_path / "in" / folder).mkdir(parents=True)
    for number, file in enumerate(sorted(names)):
        some = rows[number * 300 // len(names) : (number + 1) * 300 // len(names)]
        some.to_parquet(tmp_path / "in" / folder / f"{file}.parquet", index=False)
    hdfs("-put", tmp_path / "in", root)
    options = {"label": label, "method": "ipm", "epochs": 1, "shards": 1}
    with open_engine(name) as engine:
        data, out = f"{root}/{folder}", f"{root}/{folder} model"
        hivemix.train(data, **options, engine=engine, out=out)
        model = hivemix.load(out, engine=engine)
        assert weights_of(model) == pytest.approx(
            weights_of(hivemix.train(rows, **options)), abs=1e-5
        )
        model.write_predictions(data, f"{data} scores.parquet", keep=NAMES, engine=engine)
    hdfs("-get", f"{root}/*scores.parquet/*", tmp_path / "scores.parquet")
    assert pd.read_parquet(tmp_path / "scores.parquet")[NAMES].equals(rows[NAMES])
