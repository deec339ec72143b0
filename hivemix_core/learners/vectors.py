"""Operations on weight matrices, which have a row for each model and a column for each feature.

They are kernels because NumPy would add float32 products in float32, and start BLAS threads.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hivemix_core.jit import Array, Doubles, Ids, OutDoubles, OutReals, Reals, kernel


def dots(left: Array, right: Array) -> Array:
    out = np.empty(len(left))
    _dots(left, right, out)
    return out


def add_multiples(total: Array, terms: Iterable[tuple[Iterable[float], Array]]) -> Array:
    """Add each matrix, its rows multiplied by their factors, to `total`."""
    for factors, matrix in terms:
        _add_multiple(np.array(factors, np.float64), matrix, total)
    return total


def centred(
    first: Array, second: Array, total: Any, penalties: Array, biases: int, crowding: float
) -> tuple[Array, Array]:
    """From the curvature's moments: the features' means, and the inverse of the Hessian's diagonal
    once those are taken off. `crowding` allows for the features of a row moving together.
    """
    means = first / total
    means[..., :biases] = 0
    with np.errstate(over="ignore", invalid="ignore"):  # which a report then reveals
        variance = np.maximum(second - means * first, 1e-5 * second)  # below that is rounding
        curvature = crowding * variance + penalties
    curvature[..., :biases] = total
    return means, 1 / curvature.clip(1e-30)


@kernel
def add_at(places: Ids, amounts: Reals, total: OutReals) -> None:
    for k in range(len(total)):
        for i in range(len(places)):
            total[k, places[i]] += amounts[k, i]


def pick(matrix: Array, places: Array) -> Array:
    out = np.empty((len(matrix), len(places)), matrix.dtype)
    _pick(places, matrix, out)
    return out


@kernel
def to_table(places: Ids, matrix: Reals, table: OutDoubles, stride: int) -> None:
    """Put the matrix's columns in the rows `places` of a flattened table."""
    for i in range(len(places)):
        for k in range(len(matrix)):
            table[places[i] * stride + k] = matrix[k, i]


@kernel
def from_table(places: Ids, table: OutDoubles, matrix: OutReals) -> None:
    """Move the sums out of the rows `places` of a flattened table, leaving zeros."""
    width = len(matrix)
    for i in range(len(places)):
        for k in range(width):
            at = (2 * places[i] + 1) * width + k
            matrix[k, i], table[at] = table[at], 0.0


@kernel
def _pick(places: Ids, matrix: Reals, out: OutReals) -> None:
    for k in range(len(out)):
        for i in range(len(places)):
            out[k, i] = matrix[k, places[i]]


@kernel
def _dots(left: Reals, right: Reals, out: OutDoubles) -> None:
    for k in range(len(out)):
        total = 0.0
        for j in range(left.shape[1]):
            total += np.float64(left[k, j]) * np.float64(right[k, j])
        out[k] = total


@kernel
def _add_multiple(factors: Doubles, matrix: Reals, total: OutReals) -> None:
    for k in range(len(factors)):
        factor = factors[k]
        if factor:  # an unused row may hold infinities
            for j in range(total.shape[1]):
                total[k, j] += factor * matrix[k, j]
