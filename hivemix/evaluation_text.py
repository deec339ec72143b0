"""What `evaluate` prints for people."""

from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from hivemix.terminal import printable

_HEADINGS = ("rows", "weight", "observed", "predicted", "log loss", "norm. entropy", "calibration")
_FIGURES = ("positive_rate", "predicted_rate", "logloss", "normalised_entropy", "calibration")
_WIDEST_VALUE = 40  # a longer one pushes out its own line, and not the others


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
    for name, value in result.get("fixed", {}).items():
        yield f"fixed               {printable(name)}={printable(value)}"
    if "groups" in result:
        yield ""
        yield from _table_lines(result["by"], result["groups"])


def _table_lines(by: str, groups: list[dict[str, Any]]) -> Iterator[str]:
    rows = [[printable(by), *_HEADINGS], *map(_cells, groups)]
    first = min(max(cell_len(row[0]) for row in rows), _WIDEST_VALUE)
    widths = [max(len(row[i]) for row in rows) for i in range(1, len(rows[0]))]
    for value, *figures in rows:
        padded = value + " " * (first - cell_len(value))
        yield "  ".join([padded, *map(str.rjust, figures, widths)])


def _cells(group: dict[str, Any]) -> list[str]:
    value = "(missing)" if group["value"] is None else printable(group["value"])
    figures = (_figure(group[name], "-") for name in _FIGURES)
    return [value, f"{group['rows']:,}", f"{group['weight']:,.10g}", *figures]


def _figure(number: float | None, absent: str) -> str:
    return absent if number is None else f"{number:.5f}"
