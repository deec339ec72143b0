"""The part of the page that says how training went. It is from the model alone."""

import itertools
from typing import Any
from xml.etree.ElementTree import Element

from hivemix.report.charts import Axis, Series, chart
from hivemix.report.markup import card, note, number, section, side_by_side, warning
from hivemix.summaries import PHASES, loss_name, training_lines


def training_section(settings: dict[str, Any]) -> Element:
    summary = settings["training"]
    said = [note(" ".join(training_lines(summary))), *map(warning, summary.get("warnings", ()))]
    if "members" in settings:
        members = zip(summary["members"], settings["members"], strict=True)
        cards = [_losses(f"Loss by epoch: {a['name']}", b["history"]) for a, b in members]
    else:
        cards = [_losses("Loss by epoch", settings.get("history", []))]
    return section("Training", *said, side_by_side(*cards))


def _losses(title: str, history: list[dict[str, Any]]) -> Element:
    if not history:
        return card(title, note("The model was trained elsewhere, so its epochs are not known."))
    series = []
    for phase, entries in itertools.groupby(history, lambda entry: entry["phase"]):
        losses = {entry["epoch"]: entry[loss_name(entry)] for entry in entries}
        series.append(_series(PHASES.get(phase, phase), losses))
    if len(history) == 1:
        return card(
            title, note(f"One epoch, with a loss of {number(series[0].ys[0])} ({series[0].name}).")
        )
    judged = {e["epoch"]: e[name] for e in history for name in e if name.startswith("validation_")}
    series += [_series("on the validation rows", judged)] if judged else []
    measure = next((name.upper() for name in ("rmse", "rmsle") if name in history[0]), "Loss")
    x = Axis("Epoch", [1, history[-1]["epoch"]], "whole")
    y = Axis(measure, (loss for each in series for loss in each.ys))
    caption = "Each phase measures its own way, so compare within a colour." * (len(series) > 1)
    return chart(title, x, y, series, None, caption)


def _series(name: str, losses: dict[int, float]) -> Series:
    tips = [f"epoch {epoch}: {loss:.6g}" for epoch, loss in losses.items()]
    return Series("marked", list(losses), list(losses.values()), name, tips)
