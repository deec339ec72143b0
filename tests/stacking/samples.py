"""Small stacking problems, as arrays and as files."""

import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from hivemix_core.stacking.blend import PLAIN_STACKERS
from hivemix_core.stacking.cross_validation import fit_blend
from hivemix_core.stacking.tasks import TASKS, Rows
from orchestrator.progress import Progress

MODELS = ("a", "b", "c")
COMMAND = (
    "--oof train.a.csv train.b.csv train.c.csv --labels train.labels.csv "
    "--test test.a.csv test.b.csv test.c.csv --out out.csv"
)


def problem(task, rows=400, labels=3, seed=0):
    """Three models that see the truth through more and more noise."""
    random = np.random.default_rng(seed)
    truth = random.normal(-0.5, 1.5, (rows, labels))
    seen = truth[..., None] + random.normal(size=(rows, labels, 3)) * [0.7, 1, 2]
    if task == "regression":
        return Rows(100 + 20 * seen, 100 + 20 * (truth + random.normal(size=truth.shape)))
    if task == "binary":
        return Rows(expit(seen), (random.random(truth.shape) < expit(truth)) * 1.0)
    return Rows(softmax(seen, 1), random.multinomial(1, softmax(truth, 1)) * 1.0)


def fitted(task, rows, stackers=PLAIN_STACKERS, **options):
    return fit_blend(TASKS[task], rows, stackers, progress=Progress(), **options)


def frame(values, first_id=0):
    table = pd.DataFrame(values).add_prefix("y")
    return table.set_axis(table.index + first_id).reset_index(names="id")


def tables_of(rows, first_id=0):
    """Each model's, and the labels'."""
    models = {name: frame(rows.predictions[..., i], first_id) for i, name in enumerate(MODELS)}
    return models, frame(rows.targets, first_id)


def write_problem(folder, train, test):
    for part, rows, first_id in (("train", train, 0), ("test", test, 5000)):
        models, labels = tables_of(rows, first_id)
        for name, table in (models | {"labels": labels}).items():
            table.to_csv(folder / f"{part}.{name}.csv", index=False)


def run_stack(arguments, folder, status=0, program=("-m", "hivemix")):
    command = [sys.executable, *program, "stack", *arguments.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, bool(done.stderr)) == (status, bool(status)), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr or done.stdout


def bibtex(public_data):
    """The training and the test rows."""

    def read(part, name):
        return pd.read_csv(public_data / "bibtex_stack" / f"{part}.{name}.csv.gz", index_col=0)

    models = ("logreg", "mlp", "trees", "knn", "bayes")
    return [
        Rows(np.dstack([read(part, name) for name in models]), read(part, "labels").to_numpy(float))
        for part in ("train", "test")
    ]
