"""What the scheduler knows of a model's many labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hivemix_core import label_scores
from hivemix_core.errors import HivemixError
from hivemix_core.features.labels import check_label_count, in_order
from hivemix_core.features.targets import Target
from hivemix_core.jit import Array
from orchestrator.checks import Reports, total


@dataclass
class Labels:
    task: str
    names: list[str]
    positives: list[float]  # weighted, for each label
    positive_rows: list[float]
    mass: float  # of all the rows
    rows: float  # that have a weight

    @classmethod
    def found(cls, target: Target, shards: Reports) -> Self:
        """Label columns keep the order that they were given in."""
        seen = {name for shard in shards for name in shard["labels"]}
        names = (target.names or target.labels) if target.labels else in_order(list(seen))
        check_label_count(len(names))
        sums = sum(np.array([s["labels"].get(n, (0, 0)) for n in names], float) for s in shards)
        positives, positive_rows = np.reshape(sums, (-1, 2)).T.tolist()
        sizes = total(shards, "positives"), total(shards, "positive_events")
        labels = cls(str(target.task), names, positives, positive_rows, *sizes)
        if not labels.rarer_events():
            raise HivemixError("every row has the same labels, so there is nothing to learn.")
        return labels

    def to_plain(self) -> dict[str, Any]:
        """As a model's settings have them."""
        return {"task": self.task, "names": self.names}

    def mean_totals(self) -> dict[str, float]:
        positives, rows = float(np.mean(self.positives)), float(np.mean(self.positive_rows))
        masses = {"positives": positives, "negatives": self.mass - positives}
        return masses | {"positive_events": rows, "negative_events": self.rows - rows}

    def rarer_events(self) -> float:
        return float(np.minimum(self.positive_rows, self.rows - np.array(self.positive_rows)).sum())

    def rates(self) -> Array:
        return np.array(self.positives) / self.mass

    def base_margins(self) -> Array:
        """A label that no row has, or that all do, is taken to be short of that by half a row."""
        rates = self.rates()
        rates[np.equal(self.positive_rows, 0)] = 0.5 / self.rows
        rates[np.equal(self.positive_rows, self.rows)] = 1 - 0.5 / self.rows
        if self.task == "multiclass":
            return np.log(rates) - np.log(rates).mean()
        return np.log(rates / (1 - rates).clip(1e-15))

    def constant_logloss(self) -> float:
        return label_scores.constant_loss(
            np.array(self.positives), self.mass, self.rates(), self.task
        )

    def joined(self, products: Array) -> Array:
        """A softmax is one objective, so each of its classes descends by the sums over all."""
        if self.task != "multiclass":
            return products
        by_class = products.reshape(*products.shape[:-1], -1, len(self.names))
        return by_class.sum(axis=-1).repeat(len(self.names), axis=-1)
