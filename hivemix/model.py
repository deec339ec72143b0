"""A trained model, and `hivemix.load`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix import arguments
from hivemix.arguments import Names, PathLike
from hivemix.progress_bars import progress_display
from hivemix_core.features.terms import BIAS
from hivemix_core.formats.output import check_output_name
from hivemix_core.formats.source import Source
from hivemix_core.jit import Array
from hivemix_core.metrics import probabilities
from hivemix_core.model_file import read_model, write_model
from orchestrator.engines.base import Engine
from orchestrator.scoring import Scorer


class Model:
    """A `(feature, weight)` relation, with the settings that say how rows become features.

    The scoring methods take the data that `train` does, and these of its options: `where`,
    `format`, `separator`, `decimal`, `engine`, `shards`, `threads`, `memory` and `progress`.
    """

    def __init__(self, weights: pa.Table, settings: dict[str, Any]) -> None:
        self.weights, self.settings = weights, settings

    def __repr__(self) -> str:
        return f"<hivemix.Model: {self.settings['learner']}, {len(self.weights):,} weights>"

    @property
    def summary(self) -> dict[str, Any]:
        """How training went: what `hivemix train --json` prints."""
        return self.settings["training"]

    @property
    def bias(self) -> float:
        return self.weights["weight"][pc.index(self.weights["feature"], BIAS).as_py()].as_py()

    def strongest(self, count: int = 20) -> pa.Table:
        """The features with the largest weights, either way."""
        sizes = pc.abs(self.weights["weight"])
        top = self.weights.take(pc.top_k_unstable(sizes, min(count + 1, len(sizes))))
        return top.filter(pc.not_equal(top["feature"], BIAS)).slice(0, count)

    def save(self, path: PathLike) -> None:
        write_model(Path(path).expanduser(), self.weights, self.settings)

    def predict(self, data: Any, **options: Any) -> Array:
        """The probability of label 1 for each row, in order."""
        return probabilities(self.margins(data, **options)).astype(np.float64)

    def margins(self, data: Any, **options: Any) -> Array:
        """The log odds for each row, in order."""
        with self._scoring(data, **options) as (scorer, source):
            return scorer.margins(source)

    def write_predictions(
        self, data: Any, out: PathLike | BinaryIO, keep: Names = (), **options: Any
    ) -> int:
        """Write a `prediction` column after the columns `keep`. Returns the number of rows."""
        if isinstance(out, str) or hasattr(out, "__fspath__"):
            out = arguments.output_path(out, data)
            check_output_name(out)
        with self._scoring(data, **options) as (scorer, source):
            return scorer.write(source, arguments.names_in(keep), out)

    def evaluate(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        clicks: Any = None,
        impressions: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """`rows`, `logloss`, `auc` and more. The outcome's columns default to the training's."""
        target, extra = arguments.target_from(
            label=label, clicks=clicks, impressions=impressions, weight=weight
        )
        with self._scoring(data, extra_columns=extra, **options) as (scorer, source):
            return scorer.evaluate(source, target)

    @contextmanager
    def _scoring(
        self,
        data: Any,
        engine: str | Engine = "local",
        shards: int | None = None,
        threads: int | None = None,
        memory: int | str | None = None,
        progress: bool = False,
        **reading: Any,
    ) -> Iterator[tuple[Scorer, Source]]:
        source = Source(data, **reading)
        with (
            arguments.engine_from(engine, threads, memory) as on,
            progress_display(progress) as bars,
        ):
            yield Scorer(on, self.weights, self.settings, bars, shards), source


def load(path: PathLike) -> Model:
    """Open a model file. It holds data only, so opening one runs no code."""
    return Model(*read_model(Path(path).expanduser()))
