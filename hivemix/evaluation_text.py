"""What `evaluate` prints for people."""

from collections.abc import Iterator
from typing import Any


def evaluation_lines(result: dict[str, Any]) -> Iterator[str]:
    weight = "" if result["weight"] == result["rows"] else f", weighing {result['weight']:,.10g}"
    yield f"rows      {result['rows']:,}{weight} ({100 * result['positive_rate']:.3g}% positive)"
    constant = f"a constant prediction gets {result['constant_logloss']:.5f}"
    yield f"log loss  {result['logloss']:.5f}; {constant}"
    yield f"AUC       {_figure(result['auc'], 'none: one class')}"
    if result["outcome"] == "counts":
        yield f"NWMAE     {result['nwmae']:.5f}"
        yield f"WRMSE     {result['wrmse']:.5f}"
    yield f"normalised entropy  {_figure(result['normalised_entropy'], 'none: one class')}"
    yield f"calibration         {_figure(result['calibration'], 'none: no positives')}"


def _figure(number: float | None, absent: str) -> str:
    return absent if number is None else f"{number:.5f}"
