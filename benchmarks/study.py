"""The tables of the 2012 study, with the default method beside them.

    python -m benchmarks.study TRAIN TEST [LABEL [IGNORE]]

Every method of the study is tuned on the test rows. The default is not tuned.
"""

import functools
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

import hivemix
from benchmarks.commands import print_table
from benchmarks.speed import Row
from hivemix_core.features.recipe import Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Source
from orchestrator import scheduler
from orchestrator.engines import open_engine
from orchestrator.job import Job
from orchestrator.options import Options
from orchestrator.progress import Progress
from orchestrator.workspace import Workspace

SHARDS = (50, 500, 1000, 5000)
_THREADS = 1  # shards this small keep Python busy, and not the kernels
_PENALTIES = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
_RATES = (0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 10)
_IPM_EPOCHS = {1: "Parameter Mixing", 3: "IPM, 3 epochs", 4: "IPM, 4 epochs", 5: "IPM, 5 epochs"}
_MIXES = {
    "Model average": "avg(weight)",
    "Model vote": "if(sum(sign(weight)) > 0, avg(weight) FILTER (weight > 0),"
    " coalesce(avg(weight) FILTER (weight < 0), 0))",
}
_BAGGING = ("One model", *_MIXES, "Prediction average", "Prediction vote")


class Study:
    def __init__(self, train: str, test: str, label: str | None = None, ignore: str = "") -> None:
        self._data, self._test = train, test
        self._label, self._ignore = label, [ignore] if ignore else []

    def bagging(self, shards: int) -> Row:
        @functools.cache
        def members(l2: float) -> hivemix.Model:
            return self._train(method="bagging", mix="prediction-avg", shards=shards, l2=l2)

        def auc(name: str, l2: float) -> float:
            return statistics.mean(map(self._auc, _combined(members(l2), name)))

        cells = (_best(functools.partial(auc, name), _PENALTIES, 3) for name in _BAGGING)
        return shards, *cells, self.default(shards)

    def sgd(self, shards: int) -> Row:
        epochs = functools.cache(functools.partial(self._ipm, shards))

        def auc(epoch: int, rate: float) -> float:
            return epochs(rate)[epoch]

        cells = (_best(functools.partial(auc, epoch), _RATES, 0.3) for epoch in _IPM_EPOCHS)
        return shards, self._five_bagged, *cells, self.default(shards)

    @functools.cache  # noqa: B019
    def default(self, shards: int) -> str:
        return f"{self._auc(self._train(shards=shards)):.4f}"

    @functools.cached_property
    def _five_bagged(self) -> str:
        """Each model sees a sample of all the rows, so shards play no part."""
        five = {"method": "bagging", "epochs": 1, "shards": 1, "bags": 5}
        return _best(lambda rate: self._auc(self._train(learning_rate=rate, **five)), _RATES, 0.1)

    def _ipm(self, shards: int, rate: float) -> dict[int, float]:
        """The AUC after each epoch of one run."""
        options, found = Options("ipm", epochs=5, learning_rate=rate, shards=shards), {}
        job = Job(Source(self._data), Target(self._label), Roles(self._ignore), options)
        with open_engine("local", _THREADS) as engine:
            state = scheduler.first_epoch(Workspace(engine, {}), job, Progress())
            for epoch in _IPM_EPOCHS:
                while len(state.history) < epoch:
                    scheduler.next_epoch(engine, state)
                found[epoch] = self._auc(hivemix.Model(*scheduler.export(engine, state)))
        return found

    def _train(self, **options: Any) -> hivemix.Model:
        return hivemix.train(
            self._data, self._label, ignore=self._ignore, threads=_THREADS, **options
        )

    def _auc(self, model: hivemix.Model) -> float:
        return model.evaluate(self._test)["auc"]


def _combined(ensemble: hivemix.Model, name: str) -> Iterator[hivemix.Model]:
    """As in the study, the members are stored once and combined by queries."""
    members, settings = ensemble.weights, dict(ensemble.settings)
    if name.startswith("Prediction"):
        settings["ensemble"] = settings["ensemble"] | {"mix": "vote" if "vote" in name else "avg"}
        yield hivemix.Model(members, settings)
        return
    del settings["ensemble"]
    if name in _MIXES:
        mixed = duckdb.from_arrow(members).aggregate(f"feature, {_MIXES[name]} AS weight")
        yield hivemix.Model(pa.table(mixed), settings)
        return
    for modelid in range(10):  # one model is a matter of luck
        yield hivemix.Model(
            members.filter(pc.field("modelid") == modelid).drop("modelid"), settings
        )


def _best(auc: Callable[[float], float], settings: tuple[float, ...], first: float) -> str:
    """Climb from `first` until both neighbours are no better."""
    scores, at = functools.cache(lambda i: auc(settings[i])), settings.index(first)
    while (best := max({at, max(at - 1, 0), min(at + 1, len(settings) - 1)}, key=scores)) != at:
        if scores(best) == scores(at):
            break
        at = best
    return f"{scores(at):.4f} ({settings[at]:g})"


if __name__ == "__main__":
    study = Study(*sys.argv[1:])
    header = ("Shards", *_BAGGING, "Default")
    print_table("Bagging: test AUC, and the best l2", header, map(study.bagging, SHARDS))
    header = ("Shards", "Five bagged models", *_IPM_EPOCHS.values(), "Default")
    print_table("SGD: test AUC, and the best rate", header, map(study.sgd, SHARDS))
