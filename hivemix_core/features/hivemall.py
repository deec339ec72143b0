"""Undoing Hivemall's `add_bias`, and doing its `feature_hashing`, on a column of arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import BadValueError
from hivemix_core.features.cells import Cells
from hivemix_core.features.feature_arrays import array_terms, array_type
from hivemix_core.features.mhash import slots_of
from hivemix_core.features.recipe import Column
from hivemix_core.features.terms import TEXT, Terms, row_of, starts_of
from hivemix_core.jit import NO_FLOATS, Array

ADDED_BIAS = "0"


def added_bias(cells: Cells) -> str | None:
    """The name that `add_bias` appends, if each of these arrays holds it once, with the value 1."""
    if array_type(cells.array.type) not in ("names", "ids"):
        return None  # in a vector or a map, it is one feature among others
    terms = array_terms(cells)
    named = _named(terms, ADDED_BIAS)
    once = (np.diff(starts_of(named)[terms.starts]) == 1).all()
    return ADDED_BIAS if once and _is_one(terms)[named].all() else None


def model_terms(terms: Terms, column: Column, slots: int | None) -> Terms:
    """A model's intercept counts once in every row, so the item that stands for it is dropped."""
    bias = column.bias
    if bias is None and slots is None:
        return terms
    if terms.picks is not None:
        terms = Terms(terms.names.take(terms.picks), terms.starts, terms.values)
    if bias is not None:
        named, is_one = _named(terms, bias), _is_one(terms)
        if slots is None and (odd := named & ~is_one).any():
            term = int(odd.argmax())
            problem = (
                f"the feature {bias!r} stands for this model's bias, so its value must be 1, not "
                f"{terms.values[term]:g}. If it is an ordinary feature, rename it, or import the "
                "model with --no-bias."
            )
            raise BadValueError(row_of(terms.starts, term), column.name, problem)
        terms = _without(terms, named & is_one)
    return terms if slots is None else terms._replace(names=hashed_names(terms, slots))


def hashed_names(terms: Terms, slots: int) -> pa.Array:
    """As in Hivemall, `0` and `0:1.0` pass through, while `0:2` is hashed."""
    passes = _named(terms, ADDED_BIAS) & _is_one(terms)
    return pa.array(np.where(passes, 0, slots_of(terms.names, slots))).cast(TEXT)


def _named(terms: Terms, name: str) -> Array:
    return pc.equal(terms.names, pa.scalar(name, TEXT)).to_numpy(zero_copy_only=False)


def _is_one(terms: Terms) -> Array:
    return terms.values == 1 if len(terms.values) else np.ones(len(terms.names), bool)


def _without(terms: Terms, dropped: Array) -> Terms:
    if not dropped.any():
        return terms
    values = terms.values[~dropped] if len(terms.values) else NO_FLOATS
    return Terms(terms.names.filter(~dropped), starts_of(~dropped)[terms.starts], values)
