"""The page as a tree of elements. Text enters only as text, so no name can become markup."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

Child: TypeAlias = "Element | str | None"


def tag(element: str, /, *children: Child, **attributes: object) -> Element:
    """`kind` is the class, and `aria_label` is `aria-label`."""
    named = {
        name.replace("_", "-"): str(value) for name, value in attributes.items() if value != ""
    }
    if "kind" in named:
        named["class"] = named.pop("kind")
    made = Element(element, named)
    for child in children:
        if isinstance(child, Element):
            made.append(child)
        elif child and len(made):
            made[-1].tail = (made[-1].tail or "") + child
        elif child:
            made.text = (made.text or "") + child
    return made


def section(title: str, *children: Child) -> Element:
    return tag("section", tag("h2", title), *children, id=title.lower().replace(" ", "-"))


def card(title: str, *children: Child) -> Element:
    return tag("figure", tag("h3", title), *children)


def side_by_side(*cards: Element) -> Element:
    return tag("div", *cards, kind="cards")


def note(*text: Child) -> Element:
    return tag("p", *text, kind="note")


def warning(doubt: str) -> Element:
    return tag("p", tag("strong", "Warning: "), doubt, kind="warning")


def table(headings: Sequence[str], rows: Iterable[Sequence[Child]], kind: str = "") -> Element:
    """The first cell names its row, and the others hold figures."""
    head = tag("thead", tag("tr", *(tag("th", each, scope="col") for each in headings)))
    lines = (
        tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells))
        for name, *cells in rows
    )
    return tag("div", tag("table", head, tag("tbody", *lines)), kind=f"scrolls {kind}".strip())


def bar(figure: str, size: float, longest: float) -> Element:
    """Its colour is from the sign of its `size`."""
    filled = tag(
        "span", kind="down" if size < 0 else "up", style=f"width:{abs(size) / longest:.1%}"
    )
    return tag("div", tag("span", figure), tag("span", filled, kind="track"), kind="bar")


def percent(share: float) -> str:
    return f"{100 * share:.1f}%" if abs(share) >= 0.01 else f"{float(f'{100 * share:.2g}'):g}%"


def number(value: float, sign: str = "") -> str:
    """To about four digits."""
    return f"{value:{sign},.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:{sign}#.4g}".rstrip(".")
