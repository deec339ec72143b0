"""Line, dot and bar charts as inline SVG. Their colours are in the style sheet."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

from hivemix.report.markup import card, tag

_WIDTH, _HEIGHT = 340, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 322, 10, 248
_LETTER = 7  # the width of a digit in a wide font
_MOST_STEPS, _COLOURS = 5, 6
_MOST_DOTS = 100  # on a line
_THOUSANDS = {1e9: "G", 1e6: "M", 1e3: "k"}


@dataclass(frozen=True)
class Series:
    """The `xs` of bars are their edges."""

    shape: Literal["line", "marked", "cloud", "bars"]
    xs: Sequence[float]
    ys: Sequence[float]
    name: str = ""  # in the legend
    tips: Sequence[str] = ()  # for each mark, under the pointer


class Axis:
    """It runs between round numbers that take in the `values`."""

    def __init__(
        self, title: str, values: Iterable[float], unit: Literal["", "%", "whole"] = ""
    ) -> None:
        self.title, self._unit, values = title, unit, list(values)
        low, high = min(values), max(values)
        if high - low <= 1e-9 * abs(high):
            low, high = low - abs(low) / 10, high + (abs(high) / 10 or 1)
        least = max((high - low) / _MOST_STEPS, unit == "whole")
        power = 10.0 ** math.floor(math.log10(least))
        self._step = next(n * power for n in (1, 2, 5, 10) if n * power >= 0.999 * least)
        first, last = math.floor(low / self._step + 1e-6), math.ceil(high / self._step - 1e-6)
        self.ticks = [i * self._step for i in range(first, last + 1)]
        self.low, self.high = self.ticks[0], self.ticks[-1]
        self.label_width = _LETTER * max(len(self.spelled(tick)) for tick in self.ticks)

    def place(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)

    def spelled(self, tick: float) -> str:
        sizes = (size for size in _THOUSANDS if tick and size <= self._step < 1e3 * size)
        size = 0.01 if self._unit == "%" else next(sizes, 1)
        decimals = -math.floor(math.log10(self._step / size) + 1e-9)
        figure = (
            f"{tick / size:,.{max(decimals, 0)}f}" if -3 < decimals < 6 else f"{tick / size:.6g}"
        )
        return figure + ("%" if self._unit == "%" else _THOUSANDS.get(size, ""))


def chart(
    title: str, x: Axis, y: Axis, series: Sequence[Series], guide: Series | None, caption: str
) -> Element:
    """The `guide` is a dashed line to compare with."""
    span = max(_LEFT, y.label_width + 4 * _LETTER), min(_RIGHT, _WIDTH - x.label_width // 2)
    parts = list(_frame(x, y, *span))
    colours = [f"series c{place % _COLOURS}" for place in range(len(series))]
    parts += [
        tag("g", *_marks(s, x, y, span), kind=c) for s, c in zip(series, colours, strict=True)
    ]
    if guide:
        parts.append(tag("g", *_marks(guide, x, y, span), kind="guide"))
    described = f"{title}: {y.title} against {x.title}"
    drawing = tag(
        "svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=described
    )
    keys = [tag("li", s.name, kind=c) for s, c in zip(series, colours, strict=True) if s.name]
    legend = tag("ul", *keys, kind="legend") if keys else None
    return card(title, drawing, tag("figcaption", legend, caption))


def _frame(x: Axis, y: Axis, left: int, right: int) -> Iterator[Element]:
    every = math.ceil((x.label_width + _LETTER) * (len(x.ticks) - 1) / (right - left))
    for place, tick in enumerate(x.ticks):
        at = x.place(tick, left, right)
        yield tag("path", d=f"M{at} {_TOP}V{_BOTTOM}", kind="grid")
        if place % every == 0:
            yield tag("text", x.spelled(tick), x=at, y=_BOTTOM + 16)
    for tick in y.ticks:
        at = y.place(tick, _BOTTOM, _TOP)
        yield tag("path", d=f"M{left} {at}H{right}", kind="grid")
        yield tag("text", y.spelled(tick), x=left - 6, y=at + 4, kind="end")
    yield tag("text", x.title, x=(left + right) / 2, y=_HEIGHT - 6, kind="title")
    turned = f"translate(10 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    yield tag("text", y.title, transform=turned, kind="title")


def _marks(series: Series, x: Axis, y: Axis, span: tuple[int, int]) -> Iterator[Element]:
    xs = [x.place(each, *span) for each in series.xs]
    ys = [y.place(each, _BOTTOM, _TOP) for each in series.ys]
    tips = (tag("title", tip) if tip else None for tip in [*series.tips, *[""] * len(ys)])
    if series.shape == "bars":
        for (left, right), top, tip in zip(itertools.pairwise(xs), ys, tips, strict=False):
            size = {"width": round(right - left, 1), "height": round(_BOTTOM - top, 1)}
            yield tag("rect", tip, x=left, y=top, **size)
        return
    points = list(zip(xs, ys, strict=True))
    if series.shape == "cloud":
        radius = 1.8 if len(points) > 300 else 2.8
        yield from (tag("circle", cx=a, cy=b, r=radius, kind="faint") for a, b in points)
        return
    yield tag("polyline", points=" ".join(f"{a},{b}" for (a, b), _ in itertools.groupby(points)))
    if series.shape == "marked" and len(points) <= _MOST_DOTS:
        radius = 3 if len(points) <= 12 else 1.8
        yield from (
            tag("circle", t, cx=a, cy=b, r=radius) for (a, b), t in zip(points, tips, strict=False)
        )
