"""Scoring rows with a model: pack them, fetch their weights from the owners, and make one pass."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core import curves, groups, metrics, regression, residuals
from hivemix_core.errors import HivemixError
from hivemix_core.explanations import explanation_names
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Needs, Source, position_in_name, positions_of
from hivemix_core.jit import Array
from hivemix_core.layouts import ROW, TEXT_LAYOUTS
from hivemix_core.tensor_file import Members, Nets
from orchestrator import label_evaluation, packing
from orchestrator.applying import Shards
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset, Engine
from orchestrator.evaluation import binary_results, label_curves, merged_groups, tracing_of
from orchestrator.fixing import known_fix
from orchestrator.job import check_learner
from orchestrator.predictions import Output, check_names, checked_top, write_predictions
from orchestrator.progress import Progress
from orchestrator.weights import AnyWeights
from orchestrator.workspace import Workspace


class Scorer:
    """The columns of `fix` are scored as if they held those values, and need not be in the data."""

    def __init__(
        self,
        engine: Engine,
        weights: AnyWeights,
        settings: dict[str, Any],
        progress: Progress,
        shards: int | None = None,
        fix: dict[str, str] | None = None,
    ) -> None:
        self.weights, self.settings, self.progress, self.shards = (
            weights,
            settings,
            progress,
            shards,
        )
        self.work = Workspace(engine, {})
        self.fix = known_fix(weights, settings, fix or {})
        self.labels = settings.get("labels")
        self.names: list[str] | None = self.labels and self.labels["names"]
        self.doubts: list[str] = []
        self.attribution: dict[str, Any] = {}
        self.number = None
        if (target := Target(**settings["target"])).is_number:
            self.number = {"log": target.log, "constant": settings["training"]["constant"]}

    def margins(self, source: Source) -> Array:
        with self._opened(source, Needs()) as dataset:
            self._score(dataset)
            return np.concatenate([r.payload["margins"] for r in self.work.collect("margins")])

    def write(
        self,
        source: Source,
        keep: Sequence[str],
        out: Output,
        actual: bool = False,
        explain: bool | int = False,
    ) -> int:
        """Write the predictions, or in their form the `actual` labels. Returns how many rows.

        A table's rows have no order to be matched by, so by default every column is kept there,
        but for the label columns whose names the predictions take.
        """
        everything, top = hasattr(out, "table") and not keep, checked_top(explain, self.settings)
        if actual and top:
            raise HivemixError("--actual writes labels, so there is nothing for --explain to do.")
        with self._predicted(source, keep, top, actual, everything) as rows:
            write_predictions(self.work, out, rows)
            return rows

    def explained(self, source: Source, keep: Sequence[str], top: int) -> pa.Table:
        """What `write` would write."""
        with self._predicted(source, keep, checked_top(top, self.settings)):
            return pa.concat_tables(r.payload["table"] for r in self.work.collect("predictions"))

    @contextmanager
    def _predicted(
        self,
        source: Source,
        keep: Sequence[str],
        top: int,
        actual: bool = False,
        everything: bool = False,
    ) -> Iterator[int]:
        """Gives the number of rows, while the workspace holds their `predictions`."""
        trained = Target(**self.settings["target"])
        outcome = replace(trained, weight=None) if actual else Target()
        named = [*(name for name in keep if name != ROW), *outcome.columns()]
        used = [*self._feature_columns(), *outcome.columns()]
        copied = [name for name in keep if not positions_of(name, used)]
        needs = Needs(named, [ROW] * (ROW in keep), everything, actual, copied)
        with self._opened(source, needs) as dataset:
            if everything:
                keep = [name for name in dataset.columns if name not in trained.labels]
            check_names(keep, self.names, "--keep")
            if top:
                check_names(keep, [*explanation_names(top, bool(self.labels))], "--keep")
            reports = self._actual(dataset, outcome) if actual else self._score(dataset, top=top)
            self.progress.begin("Writing predictions", dataset.rows)
            margins = self.work.relations["margins"][0]
            self.work.set("predictions", [dataset.predictions(margins, len(reports), keep)])
            yield dataset.rows

    def evaluate(
        self, source: Source, given: Target, by: str | None = None, details: bool = False
    ) -> dict[str, Any]:
        """The outcome is read as in training, unless `given` names other columns.

        The training's weight column counts only if it is there: a down-sampled training set has
        one, and its full test set has none. `details` are what the report draws.
        """
        trained = Target(**self.settings["target"])
        named = given.label or given.labels or given.clicks
        target = given if named else replace(trained, weight=given.weight)
        if self.labels:
            target = label_evaluation.outcome(target, trained, self.labels, by)
        elif given.labels:
            raise HivemixError("this model has one label, and several are given.")
        elif self.number:
            target = replace(target, task="regression")
        inherited = [] if given.columns() or not trained.weight else [trained.weight]
        needs = Needs([*target.columns(), *([by] if by else [])], inherited, labelled=True)
        with self._opened(source, needs) as dataset:
            if set(inherited) & set(dataset.columns):
                target = replace(target, weight=trained.weight) if self.number else trained
            if dataset.layout in TEXT_LAYOUTS:
                if given.columns():
                    raise HivemixError("LIBSVM and VW lines carry their own labels and weights.")
            elif not (target.label or target.labels or target.clicks):
                raise HivemixError("give the outcome: a label, or clicks and impressions.")
            grouping = self._grouping(dataset, by) if by else None
            reports = self._score(dataset, self._read_as(target, dataset), grouping, details)
            if self.names:
                return self._label_results(self.names, reports, details) | self._notes()
            ranks, kinds = [], ["tallies", "group_sums"]
            if grouping or not self.number:
                ranks = self.work.run("rank", uses_up=kinds, by=grouping, traced=details)
        shards = [report["sums"] for report in reports]
        sums = {name: total(shards, name) for name in shards[0]}
        if self.number:
            figures, results = regression.errors, {"outcome": "number", **regression.errors(sums)}
        else:
            counts = target.clicks and dataset.layout not in TEXT_LAYOUTS
            figures, results = metrics.rates_and_loss, {"outcome": "counts" if counts else "label"}
            results |= binary_results(sums, ranks, self.settings["training"]["positive_rate"])
        results |= self._notes()
        if by:
            results |= {
                "by": by,
                "groups": groups.group_results(merged_groups(ranks, by, dataset.rows), figures),
            }
        if details and self.number:
            results["residuals"] = residuals.residuals_of([each["sample"] for each in reports])
        elif details:
            results["curves"] = [curves.curves_of(curves.merged([each["steps"] for each in ranks]))]
        return {"rows": dataset.rows, **results}

    def _label_results(self, names: list[str], shards: Reports, details: bool) -> dict[str, Any]:
        traced: dict[str, Any] = {"traced": tracing_of(names)} if details else {}
        ranks = self.work.run("rank_labels", uses_up=["tallies"], **traced)
        results = label_evaluation.results(self.settings, shards, ranks)
        return results | ({"curves": label_curves(names, ranks)} if traced else {})

    def _notes(self) -> dict[str, Any]:
        notes = {"fixed": self.fix, "warnings": self.doubts}
        return {name: value for name, value in notes.items() if value} | self.attribution

    def _grouping(self, dataset: Dataset, by: str) -> dict[str, Any]:
        """The arguments of a `Grouper`."""
        columns = self.settings["recipe"]["columns"]
        places = positions_of(by, [column["name"] for column in columns])
        reading = columns[places[0]]["reading"] if places else None
        if dataset.layout in TEXT_LAYOUTS:
            if (dataset.layout, by) != ("vw", "tag"):
                raise HivemixError(
                    f"cannot group by {by!r}: only tables have columns. VW text has a 'tag'."
                )
            reading = "tag"
        return {"column": by, "reading": reading, "most": groups.MOST_GROUPS}

    @contextmanager
    def _opened(self, source: Source, needs: Needs) -> Iterator[Dataset]:
        for model in self.settings.get("members", [self.settings]):
            check_learner(self.work.engine, model["learner"])
        self.progress.begin("Reading rows")
        features = self._feature_columns()
        needs = replace(
            needs, required=[*features, *needs.required], others=needs.others or not features
        )
        with closing(self.work.engine.open(source, needs, self.progress)) as dataset:
            packing.check_layout(self.settings["layout"], dataset, "score")
            try:
                yield dataset
            finally:
                self.work.clear()

    def _feature_columns(self) -> list[str]:
        names = [column["name"] for column in self.settings["recipe"]["columns"]]
        targets = Target(**self.settings["target"]).columns()
        everything = [*names, *targets, *self.settings["ignore"]]
        # With no header, leaving out an early label would shift the features unnoticed.
        headerless = names and targets and all(map(position_in_name, everything))
        read = [name for name in names if name not in self.fix]
        if headerless and min(map(position_in_name, targets)) < max(map(position_in_name, names)):
            read.append(max(everything, key=position_in_name))
        return read

    def _actual(self, dataset: Dataset, outcome: Target) -> Reports:
        if outcome.clicks:
            raise HivemixError("--actual writes labels, and this model's outcome is counts.")
        target = self._read_as(outcome, dataset)
        if not (
            self.labels or self.number
        ):  # as a label among many, a row is 0 or 1 whatever its weight
            column = "label" if dataset.layout in TEXT_LAYOUTS else str(target.label)
            target = Target(labels=[column], task="multilabel", names=["prediction"])
        self._pack(dataset, self.settings["recipe"], target, self._shards(dataset, target), 1)
        names = self.names or ["prediction"]
        return self.work.run("actual", reads=["found_labels", "amounts"], names=names)

    def _read_as(self, target: Target, dataset: Dataset) -> Target:
        """How the model's outcome is read from these rows."""
        if dataset.layout in TEXT_LAYOUTS:
            target = Target(task=target.task)
        if self.number:  # unscaled, the labels are kept exactly
            return replace(target, log=False, scaling=[])
        return replace(target, names=self.names or []) if target.task == "multiclass" else target

    def _shards(self, dataset: Dataset, target: Target | None, top: int = 0) -> int:
        reading = {"recipe": self.settings["recipe"], "target": target and target.to_plain()}
        terms = self._terms(dataset, reading) + (len(self.names or ()) + top) * dataset.rows
        return packing.choose_shards(self.work.engine, dataset, terms, self.shards)

    def _pack(
        self,
        dataset: Dataset,
        recipe: dict[str, Any],
        target: Target | None,
        shards: int,
        owners: int,
        by: dict[str, Any] | None = None,
    ) -> Reports:
        reading: dict[str, Any] = {"recipe": recipe, "target": target and target.to_plain()}
        if self.fix or by:
            reading |= {"stage": "pack_to_score", "fix": self.fix, "by": by}
        return packing.pack(
            self.work, dataset, self.progress, shards, None, owners=owners, **reading
        )

    def _score(
        self,
        dataset: Dataset,
        target: Target | None = None,
        by: dict[str, Any] | None = None,
        details: bool = False,
        top: int = 0,
    ) -> Reports:
        """Each shard's report, with that of its packing."""
        engine, count = self.work.engine, self._shards(dataset, target, top)
        owners = packing.choose_owners(engine, len(self.weights), None)

        def pack(recipe: dict[str, Any]) -> Reports:
            packed = self._pack(dataset, recipe, target, count, owners, by)
            if target and not total(packed, "positives") + total(packed, "negatives") > 0:
                raise HivemixError("there is nothing to evaluate: every row has weight 0.")
            self.progress.begin("Scoring")
            return packed

        rankers = min(count, len(self.names) if self.names else engine.slots) if target else 0
        wanted: dict[str, Any] = {} if self.labels else {"number": self.number}
        if details and self.number:
            wanted["sampled"] = residuals.SAMPLE_ROWS / dataset.rows
        attributed = details and not isinstance(self.weights, Nets | Members)
        shards = Shards(self.work, count, owners, pack, top, attributed)
        reports = shards.apply(self.weights, self.settings, rankers=rankers, **wanted)
        self.attribution = shards.attribution
        check_count("score", "rows", total(reports, "rows"), dataset.rows)
        return reports

    def _terms(self, dataset: Dataset, reading: dict[str, Any]) -> float:
        """About how many there are, judging by the columns that are read."""
        recipe = reading["recipe"]
        columns = [column for column in recipe["columns"] if column["name"] not in self.fix]
        if self.fix and not columns:
            return 0
        crosses = [names for names in recipe["crosses"] if not self.fix.keys() & set(names)]
        real = reading | {"recipe": recipe | {"columns": columns, "crosses": crosses}}
        profile = self.settings.get("profile")
        facts = packing.survey(self.work, dataset, 0, roles={}, profile=profile, **real)
        self.doubts = facts["doubts"]
        return facts["terms"]
