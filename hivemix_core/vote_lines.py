"""The vote over lines of `feature <TAB> weight`, in which each feature's lines are together."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from hivemix_core.ensembles import voted_average
from hivemix_core.errors import HivemixError, quoted

_FEATURES_AT_ONCE = 1 << 14


def vote_lines(lines: Iterable[bytes], out: BinaryIO) -> None:
    """Write `feature, weight, voters` for each. An empty weight is NULL, and is not counted."""
    tallies = _tallies(lines)
    while some := list(itertools.islice(tallies, _FEATURES_AT_ONCE)):
        features, voters, counts, sums = zip(*some, strict=True)
        weights = voted_average(np.array(counts).T, np.array(sums).T).tolist()
        out.writelines(
            b"%b\t%b\t%d\n" % (feature, b"%a" % weight if count else b"", count)
            for feature, weight, count in zip(features, weights, voters, strict=True)
        )


def _tallies(lines: Iterable[bytes]) -> Iterator[tuple[bytes, int, list[int], list[float]]]:
    for feature, pairs in itertools.groupby(map(_read_pair, lines), lambda pair: pair[0]):
        voters, counts, sums = 0, [0, 0], [0.0, 0.0]
        for _, weight in pairs:
            voters += weight is not None
            if weight:
                counts[weight > 0] += 1
                sums[weight > 0] += weight
        yield feature, voters, counts, sums


def _read_pair(line: bytes) -> tuple[bytes, float | None]:
    try:
        feature, text = line.rstrip(b"\n").split(b"\t")
        if not text:
            return feature, None
        if b"_" not in text and math.isfinite(weight := float(text)):
            return feature, weight
    except ValueError:
        pass
    shown = quoted(line.rstrip(b"\n").decode(errors="replace"))
    raise HivemixError(f"the line {shown} is not a feature, a tab and a finite weight.")
