"""Scoring rows with a model: pack them, fetch their weights from the owners, and make one pass."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa

from hivemix_core import groups, metrics
from hivemix_core.errors import HivemixError
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Needs, Source, position_in_name, positions_of
from hivemix_core.jit import Array
from hivemix_core.layouts import TEXT_LAYOUTS
from orchestrator import packing
from orchestrator.checks import Reports, check_count, total
from orchestrator.engines.base import Dataset, Engine
from orchestrator.fixing import known_fix
from orchestrator.progress import Progress
from orchestrator.weights import Weights, relation_of
from orchestrator.workspace import Workspace

if TYPE_CHECKING:
    from orchestrator.tables import Destination
    from orchestrator.urls import Url


class Scorer:
    """The columns of `fix` are scored as if they held those values, and need not be in the data."""

    def __init__(
        self,
        engine: Engine,
        weights: Weights,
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

    def margins(self, source: Source) -> Array:
        with self._opened(source, Needs()) as dataset:
            self._score(dataset, None)
            return np.concatenate([r.payload["margins"] for r in self.work.collect("margins")])

    def write_file(self, source: Source, keep: Sequence[str], out: Path | BinaryIO) -> int:
        """Write the predictions, and return how many there are."""
        from hivemix_core.formats import output

        with self._opened(source, Needs(list(keep))) as dataset:
            self._predict(dataset, keep)
            tables = (record.payload["table"] for record in self.work.collect("predictions"))
            if isinstance(out, Path):
                output.write_table(out, tables, self.work.engine.map)
            else:
                output.write_delimited(out, tables, ",", self.work.engine.map)
            return dataset.rows

    def write_table(
        self, source: Source, keep: Sequence[str], into: "Destination | Url", keeps_order: bool
    ) -> int:
        """A table's rows have no order to be matched by, so by default every column is kept."""
        everything = not (keep or keeps_order)
        with self._opened(source, Needs(list(keep), others=everything)) as dataset:
            into.write(
                self._predict(dataset, dataset.columns if everything else keep), dataset.rows
            )
            return dataset.rows

    def evaluate(self, source: Source, given: Target, by: str | None = None) -> dict[str, Any]:
        """The outcome is read as in training, unless `given` names other columns.

        The training's weight column counts only if it is there: a down-sampled training set has
        one, and its full test set has none.
        """
        trained = Target(**self.settings["target"])
        target = given if given.label or given.clicks else replace(trained, weight=given.weight)
        inherited = [] if given.columns() or not trained.weight else [trained.weight]
        needs = Needs([*target.columns(), *([by] if by else [])], inherited, labelled=True)
        with self._opened(source, needs) as dataset:
            if set(inherited) & set(dataset.columns):
                target = trained
            if dataset.layout in TEXT_LAYOUTS:
                if given.columns():
                    raise HivemixError("LIBSVM and VW lines carry their own labels and weights.")
            elif not (target.label or target.clicks):
                raise HivemixError("give the outcome: a label, or clicks and impressions.")
            grouping = self._grouping(dataset, by) if by else None
            reports = self._score(dataset, target, grouping)
            ranks = self.work.run("rank", uses_up=["tallies", "group_sums"], by=grouping)
        positives, negatives, pairs = _merge_ranks(ranks)
        if not positives + negatives > 0:
            raise HivemixError("there is nothing to evaluate: every row has weight 0.")
        shards = [report["sums"] for report in reports]
        sums = {name: total(shards, name) for name in shards[0]}
        rate = self.settings["training"]["positive_rate"]  # None for an imported model
        return {
            "rows": dataset.rows,
            "outcome": "counts"
            if target.clicks and dataset.layout not in TEXT_LAYOUTS
            else "label",
            **metrics.rates_and_loss(sums),
            "constant_logloss": metrics.constant_log_loss(positives, negatives, rate),
            "auc": pairs / (positives * negatives) if positives and negatives else None,
            **metrics.rate_errors(sums),
            **({"fixed": self.fix} if self.fix else {}),
            **({"by": by, "groups": _merge_groups(ranks, by, dataset.rows)} if by else {}),
        }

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
        self.progress.begin("Reading rows")
        features = self._feature_columns()
        needs = replace(
            needs, required=[*features, *needs.required], others=needs.others or not features
        )
        with closing(self.work.engine.open(source, needs, self.progress)) as dataset:
            if (dataset.layout == "table") != (self.settings["layout"] == "table"):
                raise HivemixError(
                    f"the model was trained on {self.settings['layout']} data, so it cannot score "
                    f"{dataset.layout} data."
                )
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

    def _predict(self, dataset: Dataset, keep: Sequence[str]) -> str:
        if "prediction" in keep:
            raise HivemixError(
                "cannot keep a column named 'prediction' beside the new one. Name others in --keep."
            )
        shards = len(self._score(dataset, None))
        self.progress.begin("Writing predictions", dataset.rows)
        predictions = dataset.predictions(self.work.relations["margins"][0], shards, keep)
        self.work.set("predictions", [predictions])
        return predictions

    def _score(
        self, dataset: Dataset, target: Target | None, by: dict[str, Any] | None = None
    ) -> Reports:
        work, engine, ensemble = self.work, self.work.engine, self.settings.get("ensemble")
        reading = {"recipe": self.settings["recipe"], "target": target and asdict(target)}
        shards = packing.choose_shards(engine, dataset, self._terms(dataset, reading), self.shards)
        owners = packing.choose_owners(engine, len(self.weights), None)
        if self.fix or by:
            reading |= {"stage": "pack_to_score", "fix": self.fix, "by": by}
        packing.pack(work, dataset, self.progress, shards, None, owners=owners, **reading)
        self.progress.begin("Scoring")
        work.set("model", [relation_of(self.weights, engine)])
        work.run("load", uses_up=["model"], owners=owners)
        owned = work.run(
            "look_up", uses_up=["owned", "keys"], models=ensemble["models"] if ensemble else 0
        )
        check_count("look-up", "weights", total(owned, "weights"), len(self.weights))
        reports = work.run(
            "score",
            uses_up=["block", "outcomes", "to_owners", "weights", "groups"],
            rankers=min(shards, engine.slots) if target else 0,
            ensemble=ensemble,
        )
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
        return packing.survey(self.work, dataset, 0, roles={}, **real)["terms"]


def _merge_groups(reports: Reports, by: str, rows: int) -> list[dict[str, Any]]:
    table = pa.concat_tables(report["groups"] for report in reports)
    groups.check_groups(len(table), by, groups.MOST_GROUPS)
    check_count("rank", "rows", int(table["rows"].to_numpy().sum()), rows)
    return groups.group_results(table)


def _merge_ranks(reports: Reports) -> tuple[float, float, float]:
    """The weight of the positives, of the negatives, and of their pairs that are in order."""
    names = ("bands", "positives", "negatives")
    _, *totals = metrics.tally(*(np.concatenate([r[name] for r in reports]) for name in names))
    pairs = metrics.ordered_pairs(*totals) + total(reports, "gain")
    return float(totals[0].sum()), float(totals[1].sum()), pairs
