"""What `evaluate` prints for people."""

from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from hivemix.terminal import printable
from hivemix_core.formats.source import listed

_HEADINGS = ("observed", "predicted", "log loss", "norm. entropy", "calibration")
_FIGURES = ("positive_rate", "predicted_rate", "logloss", "normalised_entropy", "calibration")
_WIDEST_VALUE = 40  # a longer one pushes out its own line, and not the others


def evaluation_lines(result: dict[str, Any]) -> Iterator[str]:
    weight = "" if result["weight"] == result["rows"] else f", weighing {result['weight']:,.10g}"
    if "labels" in result:
        what = f"{len(result['labels']):,} {'classes' if 'accuracy' in result else 'labels'}"
    else:
        what = f"{100 * result['positive_rate']:.3g}% positive"
    yield f"rows      {result['rows']:,}{weight} ({what})"
    constant = f"a constant prediction gets {result['constant_logloss']:.5f}"
    yield f"log loss  {result['logloss']:.5f}; {constant}"
    yield f"AUC       {_figure(result['auc'], 'none: one class')}"
    if result["outcome"] == "counts":
        yield f"NWMAE     {result['nwmae']:.5f}"
        yield f"WRMSE     {result['wrmse']:.5f}"
    if "labels" in result:
        yield from _label_lines(result)
    else:
        yield f"normalised entropy  {_figure(result['normalised_entropy'], 'none: one class')}"
        yield f"calibration         {_figure(result['calibration'], 'none: no positives')}"
    for name, value in result.get("fixed", {}).items():
        yield f"fixed               {printable(name)}={printable(value)}"
    if "groups" in result:
        yield ""
        headings = [printable(result["by"]), "rows", "weight", *_HEADINGS]
        yield from _table_lines([headings, *map(_cells, result["groups"])])
    if "labels" in result:
        yield ""
        yield from _table_lines(
            [["label", *_HEADINGS, "AUC"], *map(_label_cells, result["labels"])]
        )


def _label_lines(result: dict[str, Any]) -> Iterator[str]:
    if "accuracy" in result:
        yield f"accuracy  {result['accuracy']:.5f}"
    else:
        yield f"precision at 1      {result['precision_at_1']:.5f}"
    if unknown := result["unknown_labels"]:
        yield f"not in the model    {listed(unknown)}"


def _label_cells(label: dict[str, Any]) -> list[str]:
    return [printable(label["label"]), *(_figure(label[name], "-") for name in (*_FIGURES, "auc"))]


def _table_lines(rows: list[list[str]]) -> Iterator[str]:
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
