"""A trained model, and `hivemix.load`."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hivemix import arguments
from hivemix.arguments import Names
from hivemix.fixing import Fixes, fixes_in
from hivemix.places import Conf, PathLike, engine_for, located, output_for, url_on
from hivemix.progress_bars import progress_display
from hivemix_core.errors import HivemixError
from hivemix_core.explanations import USUAL_TOP
from hivemix_core.features.terms import BIAS
from hivemix_core.formats.files import home_expanded, is_urls
from hivemix_core.formats.memory import batch_of, is_in_memory
from hivemix_core.formats.output import check_output_name
from hivemix_core.formats.source import Source
from hivemix_core.jit import Array
from hivemix_core.model_file import models_in, read_model, write_model
from hivemix_core.serving.outcomes import Outcome
from hivemix_core.tensor_file import is_tensor_file, read_tensors
from orchestrator.engines.base import Engine
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.fixing import known_fix
from orchestrator.predictions import Output
from orchestrator.scoring import Scorer
from orchestrator.sql.names import Name
from orchestrator.weights import AnyWeights, Weights, deliver, relation_of

if TYPE_CHECKING:
    from hivemix.in_process import InProcess


class Model:
    """A `(feature, weight)` relation, with the settings that say how rows become features.

    The scoring methods take the data that `train` does, and these of its options: `where`,
    `format`, `separator`, `decimal`, `engine`, `conf`, `shards`, `threads`, `memory` and
    `progress`. A model in a table stays there, and by default is used on that table's engine.

    They also take `fix`, like `{"position": 1}`, to score as if a column held that value. All but
    `evaluate` add it to what training fixed, and with `fix=False` use the real columns.

    An ensemble's relation is `(modelid, feature, weight)`, and that of many labels is
    `(label, feature, weight)`.
    """

    def __init__(self, weights: Weights, settings: dict[str, Any]) -> None:
        self.settings = settings
        self._table = None if isinstance(weights, pa.Table) else weights
        self._file: Path | None = None
        if self._table is None:
            self.weights = weights

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_in_process"}

    def __repr__(self) -> str:
        count = f"{models_in(self.settings):,} x " if self.settings.get("ensemble") else ""
        count = f"{len(self.labels):,} labels, " if self.labels else count
        return f"<hivemix.Model: {count}{self.settings['learner']}, {len(self._weights):,} weights>"

    @functools.cached_property
    def weights(self) -> pa.Table:
        """For a model in a table, this fetches them all."""
        assert self._table
        return self._table.fetch()

    @property
    def summary(self) -> dict[str, Any]:
        """How training went: what `hivemix train --json` prints."""
        return self.settings["training"]

    @property
    def labels(self) -> list[str]:
        """The names of the labels or classes, in the order of the predictions. Empty if binary."""
        return list(self.settings["labels"]["names"]) if "labels" in self.settings else []

    @property
    def bias(self) -> Any:
        """For an ensemble, the mean. For many labels, a list with each one's."""
        if self.labels:
            if self._table:
                by_label = self._table.biases
            else:
                rows = self.weights.filter(pc.equal(self.weights["feature"], BIAS)).to_pydict()
                by_label = dict(zip(rows["label"], rows["weight"], strict=True))
            return [by_label[label] for label in self.labels]
        if self._table:
            return self._table.bias
        biases = self.weights["weight"].filter(pc.equal(self.weights["feature"], BIAS))
        return pc.sum(biases, min_count=0).as_py() / models_in(self.settings)

    def strongest(self, count: int = 20) -> pa.Table:
        """The features with the largest weights, either way; in an ensemble, mean weights."""
        if self._table:
            return self._table.strongest(count)
        weights = self.weights
        if self.settings.get("ensemble"):
            sums = weights.group_by("feature").aggregate([("weight", "sum")])
            means = pc.divide(sums["weight_sum"], models_in(self.settings))
            weights = pa.table({"feature": sums["feature"], "weight": means})
        sizes = pc.abs(weights["weight"])
        top = weights.take(
            pc.top_k_unstable(sizes, min(count + (len(self.labels) or 1), len(sizes)))
        )
        return top.filter(pc.not_equal(top["feature"], BIAS)).slice(0, count)

    def save(
        self, path: PathLike, *, engine: Any = None, conf: Conf = None, overwrite: bool = False
    ) -> None:
        """To a file; or, with an `engine` that has them, to a table or a URL."""
        with engine_for(None, self._engine(engine), conf=conf) as on:
            if is_urls(path):
                (url := url_on(on, path)).check([], is_folder=False)
                url.write_file(lambda file: write_model(file, self.weights, self.settings))
                return
            out: Any = output_for(path, on, overwrite, self._table and self._table.table)
            if isinstance(out, Path):
                write_model(out, self.weights, self.settings)
                self._file = out.absolute()
                return
            relation = relation_of(self._weights, on)
            try:
                deliver(on, relation, len(self._weights), self.settings, out)
            finally:
                on.drop(relation)

    def predict(self, data: Any, **options: Any) -> Array:
        """For each row, in order: the probability of label 1, a number, or one for each label."""
        return self._outcome.predictions(self.margins(data, **options))

    def predict_one(self, row: Any, *, fix: Fixes = None) -> Any:
        """What `predict` gives one row: a dict of cells, a line of text, or a row of a matrix.

        The first call indexes the weights, and later ones take microseconds, on any thread.
        """
        margins = self._margins_of_row(row, fix)
        if margins is None:
            margins = self.margins(batch_of(row), fix=fix, engine="local")[0]
        return self._outcome.prediction(margins)

    def margins(self, data: Any, *, fix: Fixes = None, **options: Any) -> Array:
        """The log odds for each row, in order. For classes, the scores that a softmax takes.

        For regression, the predictions, or after `log_target` the log of 1 plus each.
        """
        if options.keys() <= {"threads"}:
            found = self._margins_in_process(data, fix, options.get("threads"))
            if found is not None:
                return found
        with self._scoring(data, self._fixed(fix), **options) as (scorer, source):
            return scorer.margins(source)

    def write_predictions(
        self,
        data: Any,
        out: PathLike | BinaryIO,
        keep: Names = (),
        *,
        overwrite: bool = False,
        actual: bool = False,
        explain: bool | int = False,
        fix: Fixes = None,
        **options: Any,
    ) -> int:
        """Write a `prediction` column, or one for each label, after the columns `keep`.

        With `actual` they hold the rows' own labels. `explain`, True or a number, adds the
        columns of `Model.explain`. Returns the number of rows.
        """
        keep = arguments.names_in(keep)
        with self._scoring(data, self._fixed(fix), **options) as (scorer, source):
            if not (isinstance(out, str) or hasattr(out, "__fspath__")):
                return scorer.write(source, keep, out, actual, explain)
            inputs = source.data, self._stored()
            place = predictions_output(out, scorer.work.engine, overwrite, *inputs)
            return scorer.write(source, keep, place, actual, explain)

    def explain(
        self,
        data: Any,
        top: int = USUAL_TOP,
        keep: Names = (),
        *,
        fix: Fixes = None,
        **options: Any,
    ) -> pa.Table:
        """Each row's prediction, with the `top` features that add most to its margin, either way.

        The bias, their contributions and the rest add up to the margin.
        """
        with self._scoring(data, self._fixed(fix), **options) as (scorer, source):
            return scorer.explained(source, arguments.names_in(keep), top)

    def evaluate(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        clicks: Any = None,
        impressions: Any = None,
        by: Any = None,
        details: bool = False,
        fix: Fixes = None,
        **options: Any,
    ) -> dict[str, Any]:
        """`logloss` and `auc`, or `rmse` and `rmsle`, and more. The outcome defaults to training's.

        `by`, a column's name or a value for each row, adds `groups`: the figures for each value.
        `details` adds the figures that `report` draws.
        """
        target, extra = arguments.target_from(
            data, label=label, clicks=clicks, impressions=impressions, weight=weight
        )
        by = arguments.column_of("(by)", by, extra)
        with self._scoring(data, fixes_in(fix), extra_columns=extra, **options) as (scorer, source):
            return scorer.evaluate(source, target, by, details)

    def report(self, data: Any, out: PathLike, label: Any = None, **options: Any) -> dict[str, Any]:
        """Write an HTML page of curves, columns' shares and features. Returns its figures.

        The `options` are those of `evaluate`.
        """
        from hivemix.report import write_report

        return write_report(self, self._stored(), data, out, label, **options)

    def sql(
        self,
        table: str,
        keep: Names = (),
        *,
        dialect: str | None = None,
        weights: str | None = None,
        features: str = "features",
        fix: Fixes = None,
    ) -> str:
        """A query that gives the columns `keep` of `table`, or all, and the predictions.

        It reads the model from the table `weights`, or else from where the model is stored.
        """
        from orchestrator.sql.scoring_query import scoring_query

        fixed = known_fix(self._weights, self.settings, self._fixed(fix))
        stored = Name.of_table(weights) if weights else self._stored()
        if stored is None:
            raise HivemixError("the query must read the model from somewhere. Save it first.")
        return scoring_query(
            self.settings,
            Name.of_table(table),
            stored,
            arguments.names_in(keep),
            dialect or (self._table.engine.dialect if self._table else "duckdb"),
            features,
            fixed,
        )

    def _fixed(self, fix: Fixes) -> dict[str, str]:
        return arguments.fixes_for(self.settings, fix)

    def _margins_of_row(self, row: Any, fix: Fixes) -> Any:
        return self._in_process.margins_of_row(row, fix)

    def _margins_in_process(self, data: Any, fix: Fixes, threads: int | None) -> Array | None:
        """None if it takes an engine, as a matrix with a NaN does."""
        is_at_hand = not self._table and is_in_memory(data)
        return self._in_process.margins(data, fix, threads) if is_at_hand else None

    @functools.cached_property
    def _outcome(self) -> Outcome:
        return Outcome(self.settings)

    @functools.cached_property
    def _in_process(self) -> "InProcess":
        from hivemix.in_process import InProcess

        return InProcess(self.weights, self.settings)

    @property
    def _weights(self) -> Weights:
        return self._table or self.weights

    @property
    def _scored(self) -> AnyWeights:
        return self._weights

    def _stored(self) -> Name | Path | None:
        """Where the model was loaded from or last saved, if it is still there."""
        if self._table:
            return self._table.table
        return self._file if self._file and self._file.is_file() else None

    def _engine(self, engine: Any) -> Any:
        return self._table.engine if engine is None and self._table else engine

    @contextmanager
    def _scoring(
        self,
        data: Any,
        fix: dict[str, str],
        engine: Any = None,
        conf: Conf = None,
        shards: int | None = None,
        threads: int | None = None,
        memory: int | str | None = None,
        progress: bool = False,
        **reading: Any,
    ) -> Iterator[tuple[Scorer, Source]]:
        with (
            engine_for(data, self._engine(engine), threads, memory, conf) as on,
            progress_display(progress) as bars,
        ):
            source = Source(located(data, on), **reading)
            yield Scorer(on, self._scored, self.settings, bars, shards, fix), source


def predictions_output(out: PathLike, engine: Engine, overwrite: bool, *inputs: Any) -> Output:
    place = output_for(out, engine, overwrite, *inputs, many_rows=True)
    if isinstance(place, Path):
        check_output_name(place)
    return place


def load(path: PathLike, *, engine: Any = None, conf: Conf = None) -> Model:
    """Open a model file or, with an `engine`, a table or URL. It is data, so no code runs."""
    if engine is not None:
        with engine_for(None, engine, conf=conf) as on:
            if is_urls(path):
                with url_on(on, path).local_copy() as copy:
                    return _from_file(copy)
            if isinstance(table := located(path, on), Name):
                from orchestrator.model_table import open_model_table

                assert isinstance(on, SqlEngine)
                return Model(*open_model_table(on, table))
    model = _from_file(file := home_expanded(path))
    model._file = file.absolute()
    return model


def _from_file(path: Path) -> Model:
    from hivemix.tensor_model import TensorModel

    return TensorModel(*read_tensors(path)) if is_tensor_file(path) else Model(*read_model(path))
