"""A net's shape and how it trains: what the user gave, and defaults that suit the rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hivemix_core.errors import HivemixError

_FEW_ROWS, _MANY_ROWS = 10_000, 1_000_000  # between these, a net grows to its full size
_LONG_TEXT = 12  # words, on average
_BATCH_WORDS = 1 << 16  # each takes a few kilobytes while its batch trains


@dataclass(frozen=True)
class Sizes:
    """`Sizes(**values)` undoes `dataclasses.asdict`, also by way of JSON."""

    layers: list[int]
    embedding: int
    filters: int
    filter_width: int
    units: list[int]  # for each text column
    most_words: list[int]  # that `cnn` and `gru` read of each text column
    batch_size: int
    learning_rate: float
    epochs: int | None  # None stops when held-out rows gain no more
    dropout: float  # the share of a row's features that a step leaves out

    def table_width(self, kind: str) -> int:
        return self.layers[0] if kind == "mlp" else self.embedding


def sizes_for(
    kind: str, rows: int, text_lengths: Sequence[float], given: Mapping[str, Any]
) -> Sizes:
    """`text_lengths` is the mean number of terms in each text column."""
    growth = math.log(min(max(rows, _FEW_ROWS), _MANY_ROWS) / _FEW_ROWS, _MANY_ROWS / _FEW_ROWS)

    def width(small: int, full: int) -> int:
        return 16 * round(small * (full / small) ** growth / 16)

    most_words = [min(max(round(4 * length), 32), 512) for length in text_lengths]
    batch_size = min(max(rows // 64, 16), width(128, 1024))
    if kind != "mlp":
        words = sum(map(min, text_lengths, most_words))
        batch_size = min(batch_size, math.ceil(_BATCH_WORDS / max(words, 1)))
    sizes = Sizes(
        layers=[width(64, 192) if kind == "mlp" else 192, 64, 64],
        embedding=32,
        filters=width(64, 512),
        filter_width=5,
        units=[width(32, 512 if length > _LONG_TEXT else 256) for length in text_lengths],
        most_words=most_words,
        batch_size=batch_size,
        learning_rate=3e-3 if kind == "mlp" else 2e-3,
        epochs=None,
        dropout=0.0 if kind == "mlp" else round(0.2 * (1 - growth), 2),
    )
    sizes = replace(sizes, **given)
    if len(sizes.units) not in (1, len(text_lengths)):
        raise HivemixError(
            f"--units has {len(sizes.units)} numbers. Give one, or one for each of the "
            f"{len(text_lengths)} text columns."
        )
    units = list(sizes.units) * (len(text_lengths) if len(sizes.units) == 1 else 1)
    return replace(sizes, layers=list(sizes.layers), units=units)
