"""Whether rows look like those that a model was trained on, judging by a sample of each.

A model's *profile* has, for each column, its share of missing cells; the hashes of its commonest
features and their share; and for numbers, the range that most lie in.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.features.cells import Cells
from hivemix_core.features.keys import keys_of, term_keys
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.terms import TEXT, Terms
from hivemix_core.jit import Array, Ids, kernel

Profile = dict[str, dict[str, Any]]  # by column; rows that name their own features are ""
_COMMON = 32
_ENOUGH = 20  # cells that were to be expected, for their absence to be more than chance
_LEAST_SHARE = 0.1  # of what was to be expected
_USUAL = (0.1, 0.9)  # quantiles


class Look:
    """One column of a sample."""

    def __init__(self, pieces: Sequence[Terms], numbers: Array | None) -> None:
        name, self.rows = pieces[0].column, len(pieces[0].starts) - 1
        gap = keys_of(pa.array([f"{name}#"], TEXT))
        keys = [
            term_keys(piece) for piece in pieces[:2]
        ]  # that of words has the gaps in its second
        self.missing = int(sum(np.count_nonzero(some == gap) for some in keys))
        self.hashes = (keys[0][keys[0] != gap] >> np.uint64(32)).astype(np.uint32)
        self.numbers = None if numbers is None else numbers[~np.isnan(numbers)]

    def profile(self, has_categories: bool) -> dict[str, Any]:
        profile: dict[str, Any] = {"missing": round(self.missing / self.rows, 4)}
        if has_categories:
            # Values that are common by luck would not be so again, so other cells measure them.
            half = _half_of(len(self.hashes))
            distinct, counts = np.unique(self.hashes[half], return_counts=True)
            common = distinct[np.argsort(-counts, kind="stable")[:_COMMON]]
            if (hits := _count_among(others := self.hashes[~half], common)) >= _ENOUGH:
                profile["common"] = common.astype(">u4").tobytes().hex()
                profile["share"] = round(hits / len(others), 4)
        if self.numbers is not None and len(self.numbers) >= _ENOUGH:
            places = [round((len(self.numbers) - 1) * quantile) for quantile in _USUAL]
            profile["usual"] = np.sort(self.numbers)[places].tolist()
        return profile

    def differences(self, profile: dict[str, Any]) -> Iterator[str]:
        filled = self.rows - self.missing
        if _falls_short(filled / self.rows, 1 - profile["missing"], self.rows):
            shares = f"{self.missing / self.rows:.0%} of its cells, and {profile['missing']:.0%}"
            yield f"is empty in {shares} were in training"
        if "common" in profile and len(self.hashes):
            common = np.frombuffer(bytes.fromhex(profile["common"]), ">u4").astype(np.uint32)
            share = _count_among(self.hashes, common) / len(self.hashes)
            if _falls_short(share, profile["share"], filled):
                yield (
                    f"has other values than in training: those that made up {profile['share']:.1%} "
                    f"of it there make up {share:.1%} here"
                )
        if "usual" in profile and self.numbers is not None and len(self.numbers):
            low, high = profile["usual"]
            share = np.mean((low <= self.numbers) & (self.numbers <= high))
            if _falls_short(share, _USUAL[1] - _USUAL[0], filled):
                yield (
                    f"has numbers around {np.median(self.numbers):.6g}, and in training most were "
                    f"from {low:.6g} to {high:.6g}"
                )


def looks_at(sample: pa.Table, pieces: dict[str, list[Terms]]) -> dict[str, Look]:
    """`sample` has the columns of numbers."""
    quantities = set(sample.column_names)
    return {
        name: Look(some, Cells(sample, name).numbers().values if name in quantities else None)
        for name, some in pieces.items()
    }


def profile_of(looks: dict[str, Look], recipe: Recipe) -> Profile:
    """Dates are expected to move on, and a decimal's features are only its buckets."""
    others = {each.name for each in recipe.columns if each.reading in ("date", "decimal")}
    return {name: look.profile(name not in others) for name, look in looks.items()}


def drifts(looks: dict[str, Look], profile: Profile) -> Iterator[str]:
    for name, look in looks.items():
        if name in profile and (difference := next(look.differences(profile[name]), None)):
            subject = f"column {name!r}" if name else "the data"
            yield f"{subject} {difference}. Is it spelled, or measured, in another way?"


@functools.lru_cache(maxsize=1)
def _half_of(cells: int) -> Array:
    return np.random.default_rng(0).random(cells) < 0.5


@kernel
def _count_among(hashes: Ids, distinct: Ids) -> int:
    """`np.isin` takes longer to start than this does to end, which tells in a wide table."""
    count = 0
    for wanted in distinct:
        for i in range(len(hashes)):
            count += hashes[i] == wanted
    return count


def _falls_short(share: float, usual: float, cells: int) -> bool:
    return usual * cells >= _ENOUGH and share < _LEAST_SHARE * usual
