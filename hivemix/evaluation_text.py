"""What `evaluate` prints for people."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich.cells import cell_len

from hivemix.terminal import printable
from hivemix_core.formats.source import listed

# The figures in a table, with their headings.
RATES = {"positive_rate": "observed", "predicted_rate": "predicted", "logloss": "log loss"}
RATES |= {"normalised_entropy": "norm. entropy", "calibration": "calibration"}
ERRORS = {"mean": "observed", "predicted_mean": "predicted", "rmse": "RMSE", "rmsle": "RMSLE"}
_WIDEST_VALUE = 40  # a longer one pushes out its own line, and not the others


def evaluation_lines(result: dict[str, Any]) -> Iterator[str]:
    weight = "" if result["weight"] == result["rows"] else f", weighing {result['weight']:,.10g}"
    if result["outcome"] == "number":
        yield f"rows   {result['rows']:,}{weight}"
        yield from _error_lines(result)
        yield from _fixed_and_groups(result, ERRORS)
        return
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
    yield from _fixed_and_groups(result, RATES)
    if "labels" in result:
        yield ""
        yield from _table_lines(
            [["label", *RATES.values(), "AUC"], *map(label_cells, result["labels"])]
        )


def _error_lines(result: dict[str, Any]) -> Iterator[str]:
    for name in ("rmse", "rmsle"):
        if result[name] is None:
            yield f"{name.upper():<6} none: a label is below 0"
        else:
            constant = f"a constant prediction gets {result[f'constant_{name}']:.6g}"
            yield f"{name.upper():<6} {result[name]:.6g}; {constant}"
    yield f"MAE    {result['mae']:.6g}"
    yield f"mean   {result['mean']:.6g} observed, {result['predicted_mean']:.6g} predicted"


def _fixed_and_groups(result: dict[str, Any], figures: dict[str, str]) -> Iterator[str]:
    for name, value in result.get("fixed", {}).items():
        yield f"fixed               {printable(name)}={printable(value)}"
    if "groups" in result:
        yield ""
        headings = [printable(result["by"]), "rows", "weight", *figures.values()]
        yield from _table_lines(
            [headings, *(group_cells(each, figures) for each in result["groups"])]
        )


def _label_lines(result: dict[str, Any]) -> Iterator[str]:
    if "accuracy" in result:
        yield f"accuracy  {result['accuracy']:.5f}"
    else:
        yield f"precision at 1      {result['precision_at_1']:.5f}"
    if unknown := result["unknown_labels"]:
        yield f"not in the model    {listed(unknown)}"


def label_cells(label: dict[str, Any]) -> list[str]:
    return [printable(label["label"]), *(_figure(label[name], "-") for name in (*RATES, "auc"))]


def _table_lines(rows: list[list[str]]) -> Iterator[str]:
    first = min(max(cell_len(row[0]) for row in rows), _WIDEST_VALUE)
    widths = [max(len(row[i]) for row in rows) for i in range(1, len(rows[0]))]
    for value, *figures in rows:
        padded = value + " " * (first - cell_len(value))
        yield "  ".join([padded, *map(str.rjust, figures, widths)])


def group_cells(group: dict[str, Any], names: Iterable[str]) -> list[str]:
    value = "(missing)" if group["value"] is None else printable(group["value"])
    figures = (_figure(group[name], "-") for name in names)
    return [value, f"{group['rows']:,}", f"{group['weight']:,.10g}", *figures]


def _figure(number: float | None, absent: str) -> str:
    return absent if number is None else f"{number:.5f}"
