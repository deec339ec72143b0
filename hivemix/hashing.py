"""`hivemix.mhash`."""

from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.mhash import DEFAULT_SLOTS, checked_slots, slots_of
from hivemix_core.features.terms import TEXT
from hivemix_core.layouts import single_array


def mhash(names: Any, features: int = DEFAULT_SLOTS) -> Any:
    """Hivemall's `mhash`: a number from 1 to `features` for a string, and None for None.

    A column of strings (a list, or from pandas, NumPy or Arrow) gives a NumPy array.

    >>> mhash("hive"), mhash(["hive", "mall"], 10).tolist()
    (1966097, [9, 1])
    """
    if names is None or isinstance(names, str | int | np.integer):
        return mhash([names], features).tolist()[0]
    text = _as_text(names)
    slots = slots_of(text.fill_null(""), checked_slots(features))
    if not text.null_count:
        return slots
    return np.where(text.is_valid().to_numpy(zero_copy_only=False), slots, np.array(None))


def _as_text(names: Any) -> pa.Array:
    """Hive and Arrow spell whole numbers alike, but not decimals or booleans."""
    try:
        column = names if isinstance(names, pa.ChunkedArray) else pa.array(names, from_pandas=True)
        column = single_array(column) if isinstance(column, pa.ChunkedArray) else column
    except (TypeError, OverflowError, UnicodeError, pa.ArrowException) as error:
        raise HivemixError(f"mhash takes a string, or a column of them ({error}).") from error
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not (kind in (pa.string(), TEXT, pa.string_view(), pa.null()) or pa.types.is_integer(kind)):
        raise HivemixError(f"mhash takes strings or whole numbers, not {kind}.")
    return column.cast(TEXT)
