"""`hivemix.stack`, and the stacker that it gives."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from hivemix.arguments import Names, names_in
from hivemix.places import PathLike, local_output
from hivemix.stacking.fitting import Fitting
from hivemix.stacking.inputs import Layout, Test, read_test, read_training
from hivemix.stacking.model_names import Models, matched, named
from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import home_expanded, is_paths, listed_paths
from hivemix_core.formats.output import check_output_name, write_table
from hivemix_core.formats.source import Source
from hivemix_core.stacking.blend import Blend, check_torch
from hivemix_core.stacking.blend_file import read_blend, write_blend
from hivemix_core.stacking.tasks import TASKS


class Stacker:
    """Combines the predictions of the models that it was fitted on. `summary` has its scores."""

    def __init__(self, blend: Blend, layout: Layout, summary: dict[str, Any]) -> None:
        self._blend, self._layout, self.summary = blend, layout, summary

    def predict(self, test: Any, **reading: str | None) -> pa.Table:
        """A table of the same shape as the first model's. `test` is given as `stack`'s `oof` is."""
        return self._stacked(self._read(matched(test, self._layout.models), reading))

    def write_predictions(self, test: Any, out: PathLike, **reading: str | None) -> dict[str, Any]:
        """Write what `predict` gives. Returns the `rows` and the `files` that were read."""
        models = matched(test, self._layout.models)
        path = _predictions_file(out, models)
        return self._write(self._read(models, reading), models, path)

    def save(self, path: PathLike) -> None:
        settings = {"layout": asdict(self._layout), "summary": self.summary}
        write_blend(home_expanded(path), self._blend, settings)

    def _read(self, models: Models, reading: dict[str, Any]) -> Test:
        check_torch(self._blend.members)
        return read_test(models, Source(None, **reading), self._layout, self._blend.task)

    def _stacked(self, test: Test) -> pa.Table:
        return test.table_of(self._blend.predict(test.predictions))

    def _write(self, test: Test, models: Models, path: Path) -> dict[str, Any]:
        table = self._stacked(test)
        write_table(path, map(pa.table, table.to_batches(1 << 14)), map)
        files = {name: listed_paths(data)[0] for name, data in models.items() if is_paths(data)}
        return {"rows": len(table), "files": files}


def stack(
    oof: Any,
    labels: Any,
    *,
    test: Any = None,
    out: PathLike | None = None,
    save: PathLike | None = None,
    stacker: Names = "all",
    task: str | None = None,
    id: str | None = None,
    label: Names = (),
    group: str | None = None,
    folds: int = 5,
    seeds: int = 1,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> Stacker:
    """Learn to combine models from their out-of-fold predictions, as `hivemix stack` does.

    `oof` and `test` are lists of files, or dicts from each model's name to its file or table.
    Those tables and `labels` have an id column and a column for each label.

    >>> low = {"id": [1, 2, 3, 4, 5], "price": [9, 19, 29, 39, 49]}
    >>> high = {"id": [5, 4, 3, 2, 1], "price": [53, 43, 33, 23, 13]}
    >>> truth = {"id": [1, 2, 3, 4, 5], "price": [10, 20, 30, 40, 50]}
    >>> fitted = stack({"low": low, "high": high}, truth, stacker="weights")
    >>> {name: round(weight, 2) for name, weight in fitted.summary["weights"].items()}
    {'high': 0.25, 'low': 0.75}
    """
    task = "binary" if task == "multilabel" else task
    if task not in (None, *TASKS):
        raise HivemixError(f"--task is one of {', '.join(TASKS)}, not {task!r}.")
    if (test is None) != (out is None):
        raise HivemixError("--test and --out go together.")
    models = named(oof)
    _check_apart(labels, models)
    tests = {} if test is None else matched(test, list(models))
    inputs = labels, *models.values(), *tests.values()
    path = None if out is None else _predictions_file(out, tests, *inputs)
    if save is not None and local_output(save, *inputs).resolve() == (path and path.resolve()):
        raise HivemixError("--save and --out need a file each.")
    fitting, source = Fitting(stacker, folds, seeds, seed, threads), Source(labels, **reading)
    layout, found, rows, groups = read_training(models, source, id, names_in(label), group, task)
    waiting = read_test(tests, source, layout, found) if tests else None  # fail before the work
    blend, summary = fitting.fit(found, rows, groups, sorted(models), progress)
    fitted = Stacker(blend, layout, summary)
    if save is not None:
        fitted.save(save)
    if waiting and path:
        summary["test"] = fitted._write(waiting, tests, path)
    return fitted


def load_stacker(path: PathLike) -> Stacker:
    """Open what `Stacker.save` or `hivemix stack --save` wrote."""
    blend, settings = read_blend(home_expanded(path))
    return Stacker(blend, Layout(**settings["layout"]), settings["summary"])


def _predictions_file(out: PathLike, models: Models, *others: Any) -> Path:
    check_output_name(Path(out))
    return local_output(out, *models.values(), *others)


def _check_apart(labels: Any, models: Models) -> None:
    """A glob such as train.*.csv easily takes in the labels, which would make a perfect model."""
    truth = {Path(path).resolve() for path in listed_paths(labels)} if is_paths(labels) else set()
    for data in filter(is_paths, models.values()):
        if truth & {Path(path).resolve() for path in listed_paths(data)}:
            raise HivemixError(f"{data} holds the labels, so it cannot be one of --oof.")
