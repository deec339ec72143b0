"""Which columns and features move the margins of some rows, from the shards' sums."""

from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.contributions import ROUNDING, variances
from hivemix_core.feature_origins import has_columns
from orchestrator.checks import Reports, total
from orchestrator.workspace import Workspace

STRONGEST = 20


def settings_for_shards(settings: dict[str, Any]) -> dict[str, Any]:
    kinds = ("layout", "recipe", "labels", "ensemble", "factors")
    return {kind: settings[kind] for kind in kinds if kind in settings}


def attribution(work: Workspace, settings: dict[str, Any], owners: int) -> dict[str, Any]:
    """The shards must have their weights, with names."""
    reads = ["block", "to_owners", "outcomes", "weights"]
    shards = work.run(
        "attribute", reads=reads, settings=settings_for_shards(settings), owners=owners
    )
    mass = total(shards, "mass")
    found = work.run("strongest_features", uses_up=["feature_moments"], mass=mass, count=STRONGEST)
    table = pa.concat_tables(owner["features"] for owner in found)
    table = table.sort_by([("spread", "descending"), ("feature", "ascending")])
    features = [row for row in table[:STRONGEST].to_pylist() if row["spread"]]
    if "labels" in settings:
        features = [row | {"label": settings["labels"]["names"][row["label"]]} for row in features]
    columns = {"columns": _shares(shards, settings, mass)} if has_columns(settings) else {}
    return {"features": features, **columns}


def _shares(shards: Reports, settings: dict[str, Any], mass: float) -> list[dict[str, Any]]:
    """A share is the covariance of a column's contribution with the margin, over its variance.

    With many labels, both are first added up over the labels. With no variance there are no shares.
    """
    read = (column for column in settings["recipe"]["columns"] if column["reading"] != "array")
    places = {column["name"]: place for place, column in enumerate(read)}
    ids = [[places.setdefault(n, len(places)) for n in s["columns"].to_pylist()] for s in shards]
    sums = np.zeros((len(places), *shards[0]["sums"].shape[1:]))
    for some, shard in zip(ids, shards, strict=True):
        sums[some] += shard["sums"] / mass
    means, squares, products = sums.transpose(2, 0, 1)
    covariances = (products - means * means.sum(axis=0)).sum(axis=1)
    if not covariances.sum() > ROUNDING * squares.sum():
        return []
    spreads = np.sqrt(variances(means, squares).mean(axis=1))
    columns = zip(places, (covariances / covariances.sum()).tolist(), spreads.tolist(), strict=True)
    found = [{"column": name, "share": share, "spread": spread} for name, share, spread in columns]
    return sorted(found, key=lambda column: (-abs(column["share"]), column["column"]))
