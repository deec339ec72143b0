"""The parts of the page that say what the predictions rest on: columns and features."""

import math
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

from hivemix.report.markup import (
    bar,
    card,
    note,
    number,
    percent,
    section,
    side_by_side,
    table,
    tag,
)
from hivemix.terminal import printable
from orchestrator.attribution import STRONGEST

if TYPE_CHECKING:
    from hivemix.model import Model

Entry = dict[str, Any]
_MOST_COLUMNS = 40
_LONGEST_NAME = 200


def sections(results: dict[str, Any], model: "Model") -> Iterator[Element]:
    if "features" in results:
        yield section("Columns", *_columns(results.get("columns"), model.settings))
        yield section("Features", *_features(results["features"], model))
        return
    kind = "blend" if "members" in model.settings else "net"
    why = f"A {kind}'s prediction is not a sum with a part for each, so none has a share."
    yield section("Columns and features", note(why))


def _columns(columns: list[Entry] | None, settings: dict[str, Any]) -> list[Element]:
    if columns is None:
        return [note("These rows are lists of features, with no columns to share among.")]
    if not columns:
        return [note("Every row has the same margin, so there is nothing to share.")]
    shown, others = columns[:_MOST_COLUMNS], columns[_MOST_COLUMNS:]
    lines = [(_name(each["column"]), each["share"], number(each["spread"])) for each in shown]
    if others:
        rest = sum(column["share"] for column in others)
        lines.append((tag("em", f"{len(others):,} more"), rest, ""))
    longest = max(abs(share) for _, share, _ in lines)
    rows = ((name, bar(f"{share:z.1%}", share, longest), spread) for name, share, spread in lines)
    what = "namespace" if settings["layout"] == "vw" else "column"
    method = (
        f"A {what}'s contribution to a row is the sum of its features', and its spread is the "
        "standard deviation of that. Its share is the contribution's covariance with the margin, "
        "over the margin's variance. So shares add up to 100%, and a negative one offsets others. "
        f"They say what this model leans on, and not what a model would lose without the {what}."
    )
    return [
        note(f"How much each {what} does to tell these rows apart, in {_margin(settings)}."),
        tag("figure", table([what, "share", "spread"], rows, "shares"), tag("figcaption", method)),
    ]


def _margin(settings: dict[str, Any]) -> str:
    if "labels" in settings:
        return "their margins: each label's score, pooled over the labels"
    if settings.get("ensemble"):
        return "their margin: here, the mean of the models' log odds"
    if settings["target"].get("task") != "regression":
        return "their margin: the log odds"
    return f"their margin: the prediction{' of log(1 + y)' if settings['target']['log'] else ''}"


def _features(features: list[Entry], model: "Model") -> list[Element]:
    columns = model.settings["recipe"]["columns"]
    method = "A feature contributes its weight times its value"
    if "factors" in model.settings:
        method += ", and half of each pair that it is in"
    method += ". Blue weights raise the prediction, and orange ones lower it."
    if model.labels:
        method += " On the rows, a feature is listed once, for the label that weighs it most."
    else:
        method += f" The bias is {number(model.bias, '+')}."
    if any(column["edges"] for column in columns):
        method += " A name like price@4#[10,20) is one range of a column that is cut in 4."
    missing = {f"{column['name']}#" for column in columns}
    largest = model.strongest(STRONGEST).to_pylist()
    cards = (
        card("Strongest on these rows", *_by_spread(features, missing)),
        card("Largest weights", *_by_weight(largest, missing)),
    )
    return [note(method), side_by_side(*cards)]


def _by_spread(features: list[Entry], missing: Collection[str]) -> list[Element]:
    if not features:
        return [note("No feature's contribution varies here.")]
    longest = features[0]["spread"]
    rows = (
        (
            _feature(each, missing),
            number(each["weight"], "+"),
            percent(each["present"]),
            bar(number(each["spread"]), math.copysign(each["spread"], each["weight"]), longest),
        )
        for each in features
    )
    caption = tag("figcaption", "By spread: the standard deviation of the feature's contribution.")
    return [caption, table(["feature", "weight", "in rows", "spread"], rows, "stacks")]


def _by_weight(features: list[Entry], missing: Collection[str]) -> list[Element]:
    longest = max((abs(each["weight"]) for each in features), default=0)
    if not longest:
        return [note("No feature has a weight.")]
    rows = (
        (_feature(each, missing), bar(number(each["weight"], "+"), each["weight"], longest))
        for each in features
    )
    caption = tag("figcaption", "In the whole model, however rare the feature.")
    return [caption, table(["feature", "weight"], rows)]


def _feature(entry: Entry, missing: Collection[str]) -> Element:
    """Its value stands out from its column. The `missing` names are those of empty cells."""
    column, mark, value = _shortened(entry["feature"]).partition("#")
    parts = (tag("span", column, mark, kind="note"), tag("wbr"), value) if mark else (column,)
    remarks = [tag("small", " (missing)")] if entry["feature"] in missing else []
    remarks += [tag("small", " for label ", _name(entry["label"]))] if "label" in entry else []
    return tag("span", tag("bdi", *parts), *remarks)


def _name(text: str) -> Element:
    return tag("bdi", _shortened(text))


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}…")
