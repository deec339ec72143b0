"""The parts of the page that say how well the predictions fit the rows."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from hivemix import evaluation_text
from hivemix.report.charts import Axis, Series, chart
from hivemix.report.markup import note, number, percent, section, side_by_side, table, tag
from hivemix.terminal import printable

Results = dict[str, Any]
_MOST_LINES = 200  # of a table of labels or groups
_LEAST_SELECTED = 0.01  # below this, lift is mostly noise
_OUTLYING = 0.005  # of the dots, at each end


def tiles(results: Results) -> Element:
    each = (
        tag("div", tag("dt", name), tag("dd", figure), tag("dd", remark, kind="note"))
        for name, figure, remark in _figures(results)
    )
    return tag("dl", *each, kind="tiles")


def _figures(results: Results) -> Iterator[tuple[str, str, str]]:
    rows, weight = results["rows"], results["weight"]
    yield "Rows", f"{rows:,}", "" if weight == rows else f"weighing {weight:,.10g}"
    for name, title in {"logloss": "Log loss", "rmse": "RMSE", "rmsle": "RMSLE"}.items():
        if results.get(name) is not None:
            rival = f"a constant gets {number(results[f'constant_{name}'])}"
            yield title, number(results[name]), rival
    if results["outcome"] == "number":
        yield "MAE", number(results["mae"]), "mean absolute error"
        yield "Mean", number(results["mean"]), f"{number(results['predicted_mean'])} predicted"
        return
    remark = "the mean over the labels" if "labels" in results else "chance gets 0.5"
    if results["auc"] is not None:
        yield "AUC", f"{results['auc']:.4f}", remark
    if "accuracy" in results:
        yield "Accuracy", percent(results["accuracy"]), f"among {len(results['labels']):,} classes"
    elif "labels" in results:
        among = f"among {len(results['labels']):,} labels"
        yield "Precision at 1", percent(results["precision_at_1"]), among
    else:
        rates = (f"{100 * results[name]:.3g}%" for name in ("positive_rate", "predicted_rate"))
        yield "Positive", next(rates), f"{next(rates)} predicted"
        if results["normalised_entropy"] is not None:
            entropy = f"{results['normalised_entropy']:.4f}"
            yield "Normalised entropy", entropy, "lower is better"


def curves_section(results: Results) -> Element:
    # A label that has only a calibration goes last, so the others keep their colours.
    curves = sorted(results["curves"], key=lambda each: "ranking" not in each)
    ranked = [each for each in curves if "ranking" in each]
    pooled = "labels" in results and "label" not in curves[0]
    cards = [_calibration(curves, pooled)]
    remarks = []
    if ranked:
        cards = [_roc(ranked), *cards, _lift(ranked, "pairs" if pooled else "rows")]
    if len(ranked) < len(curves):
        which = "a label that is the same in every row" if "labels" in results else "one class"
        remarks.append(f"ROC and lift need positives and negatives, so there are none for {which}.")
    if pooled:
        remarks.append("The labels are pooled: each pair of a row and a label is one prediction.")
    return section("Curves", *map(note, remarks), side_by_side(*cards))


def _roc(curves: list[Results]) -> Element:
    lines = []
    for each in curves:
        xs, ys = ([0, *each["ranking"][f"{side}_positive_rate"]] for side in ("false", "true"))
        lines.append(Series("line", xs, ys, _name(each)))
    x, y = Axis("False positive rate", [0, 1], "%"), Axis("True positive rate", [0, 1], "%")
    caption = "The nearer to the top left, the better the ranking. The dashed line is chance."
    return chart("ROC", x, y, lines, Series("line", [0, 1], [0, 1]), caption)


def _lift(curves: list[Results], unit: str) -> Element:
    lines, shares = [], np.linspace(_LEAST_SELECTED, 1, 199)
    for each in curves:
        ranking = each["ranking"]
        found = np.interp(shares, [0, *ranking["selected"]], [0, *ranking["true_positive_rate"]])
        lines.append(Series("line", shares.tolist(), (found / shares).tolist(), _name(each)))
    caption = "How many times the overall rate of positives the highest predictions reach."
    if len(lines) == 1:
        found = np.interp(0.1, shares, lines[0].ys) / 10
        caption += f" The top 10% hold {found:.0%} of the positives."
    x = Axis(f"Share of the {unit}, from the top", [0, 1], "%")
    y = Axis("Lift", [0, *(max(line.ys) for line in lines)])
    return chart("Lift", x, y, lines, Series("line", [0, 1], [1, 1]), caption)


def _calibration(curves: list[Results], pooled: bool) -> Element:
    lines = []
    for each in curves:
        xs, ys = each["calibration"]["predicted"], each["calibration"]["observed"]
        tips = [
            f"{percent(a)} predicted, {percent(b)} observed" for a, b in zip(xs, ys, strict=True)
        ]
        lines.append(Series("marked", xs, ys, _name(each), tips))
    span = [0, *(max(*line.xs, *line.ys) for line in lines)]
    x, y = Axis("Predicted", span, "%"), Axis("Observed", span, "%")
    bins = "the scale" if pooled else "the rows, by prediction"
    caption = f"A dot for each tenth of {bins}. Below the dashed line, predictions are too high."
    return chart("Calibration", x, y, lines, _diagonal(x), caption)


def residuals_section(results: Results, log: bool) -> Element:
    found = results["residuals"]
    remark = "A residual is the label minus the prediction"
    remark += ", both as log(1 + y), on which the model was fitted." if log else "."
    if found["rows"] < results["rows"]:
        remark += f" The charts are of {found['rows']:,} of the rows."
    remark += " ROC and lift do not apply to regression."
    scale = ", as log(1 + y)" if log else ""
    cards = _histogram(**found["histogram"]), _cloud(found["points"], scale), _means(found, scale)
    return section("Residuals", note(remark), side_by_side(*cards))


def _histogram(edges: list[float], shares: list[float]) -> Element:
    tips = [
        f"{number(edges[i])} to {number(edges[i + 1])}: {percent(s)}" for i, s in enumerate(shares)
    ]
    x, y = Axis("Residual", [0, *edges]), Axis("Share of the rows", [0, *shares], "%")
    caption = "Without the far tails. Right of the dashed line, predictions are too low."
    guide = Series("line", [0, 0], [0, y.high])
    return chart("Distribution", x, y, [Series("bars", edges, shares, tips=tips)], guide, caption)


def _cloud(points: Results, scale: str) -> Element:
    both = np.array([points["predicted"], points["residual"]])
    across, up = np.quantile(both, [_OUTLYING, 1 - _OUTLYING], axis=1, method="nearest").T
    x, y = Axis(f"Predicted{scale}", across), Axis("Residual", [0, *up])
    inside = ((both >= [[x.low], [y.low]]) & (both <= [[x.high], [y.high]])).all(axis=0)
    caption = f"A dot for each row, of {inside.size:,}"
    caption += "" if inside.all() else f", but for {(~inside).sum():,} beyond the axes"
    caption += ". A bend or a funnel is a pattern that the model lacks."
    dots = Series("cloud", both[0, inside].tolist(), both[1, inside].tolist())
    return chart("By prediction", x, y, [dots], Series("line", [x.low, x.high], [0, 0]), caption)


def _means(found: Results, scale: str) -> Element:
    xs, ys = found["calibration"]["predicted"], found["calibration"]["observed"]
    tips = [f"{number(a)} predicted, {number(b)} observed" for a, b in zip(xs, ys, strict=True)]
    x, y = Axis(f"Predicted{scale}", xs + ys), Axis(f"Observed{scale}", xs + ys)
    caption = "The means of each tenth of the rows, by prediction. They belong on the dashed line."
    return chart("Calibration", x, y, [Series("marked", xs, ys, tips=tips)], _diagonal(x), caption)


def table_sections(results: Results) -> Iterator[Element]:
    """Each label's figures, or each group's."""
    if "labels" in results:
        labels, remark = _heaviest(results["labels"], "positive_rate", "commonest")
        if unknown := results["unknown_labels"]:
            remark += f" Labels in these rows that the model lacks: {len(unknown):,}."
        headings = ["label", *evaluation_text.RATES.values(), "AUC"]
        lines = table(headings, map(evaluation_text.label_cells, labels), "long")
        yield section("Labels", note(remark) if remark else None, lines)
    if "groups" in results:
        groups, remark = _heaviest(results["groups"], "weight", "largest")
        is_number = results["outcome"] == "number"
        figures = evaluation_text.ERRORS if is_number else evaluation_text.RATES
        headings = [printable(results["by"]), "rows", "weight", *figures.values()]
        lines = table(headings, (evaluation_text.group_cells(g, figures) for g in groups), "long")
        yield section("Groups", note(remark) if remark else None, lines)


def _heaviest(entries: list[Results], size: str, word: str) -> tuple[list[Results], str]:
    if len(entries) <= _MOST_LINES:
        return entries, ""
    remark = f"The {_MOST_LINES} {word} of {len(entries):,}. hivemix evaluate lists them all."
    return sorted(entries, key=lambda entry: -entry[size])[:_MOST_LINES], remark


def _diagonal(axis: Axis) -> Series:
    return Series("line", [axis.low, axis.high], [axis.low, axis.high])


def _name(curve: Results) -> str:
    return printable(curve.get("label", ""))
