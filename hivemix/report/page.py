"""Putting the page together."""

import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, tostring

from hivemix.places import PathLike, local_output
from hivemix.report import fit, insides
from hivemix.report.markup import note, tag, warning
from hivemix.report.training import training_section
from hivemix.terminal import printable
from hivemix_core import __version__
from hivemix_core.atomic import replacing
from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_paths, is_urls, listed_paths

if TYPE_CHECKING:
    from hivemix.model import Model

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_MOST_FILES = 3  # that are named


def write_report(
    model: "Model", stored: object, data: Any, out: PathLike, label: Any, **options: Any
) -> dict[str, Any]:
    """`stored` is the model's file or table, if it has one."""
    if is_urls(out):
        raise HivemixError("a report is a local file, and --out is a URL.")
    path = local_output(out, data, stored)
    results = model.evaluate(data, label, details=True, **options)
    name = short_name(str(stored)) if stored else "An unsaved model"
    root = _page(model, results, name, _rows(data, options.get("where"), results))
    with replacing(path) as file:
        file.write(b"<!doctype html>\n" + tostring(root, "utf-8", "html") + b"\n")
    return results


def _page(model: "Model", results: dict[str, Any], name: str, rows: str) -> Element:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name} · hivemix report"),
        tag("link", rel="icon", href="data:,"),  # or a browser asks the server for one
        tag("style", files(__package__).joinpath("page.css").read_text()),
    )
    about = f"{_kind(model.settings)}, measured on {rows}."
    if results["weight"] != results["rows"]:
        about += " In every figure and chart, a row counts as much as it weighs."
    header = tag("header", tag("p", "hivemix report", kind="above"), tag("h1", name), note(about))
    footer = tag("footer", note(f"Written by hivemix {__version__}."))
    return tag(
        "html", head, tag("body", header, tag("main", *_parts(model, results)), footer), lang="en"
    )


def _parts(model: "Model", results: dict[str, Any]) -> Iterator[Element]:
    yield from map(warning, results.get("warnings", ()))
    yield fit.tiles(results)
    if "residuals" in results:
        yield fit.residuals_section(results, model.settings["target"]["log"])
    else:
        yield fit.curves_section(results)
    yield from insides.sections(results, model)
    yield training_section(model.settings)
    yield from fit.table_sections(results)


def _kind(settings: dict[str, Any]) -> str:
    task = settings.get("labels", settings["target"]).get("task") or "binary"
    learner = settings["learner"].replace(",", ", ")
    form = "blend" if "members" in settings else "ensemble" if settings.get("ensemble") else "model"
    return f"A {task} {form} ({learner})"


def _rows(data: Any, where: str | None, results: dict[str, Any]) -> str:
    names = (
        [short_name(each) for each in listed_paths(data)] if is_paths(data) else ["the given rows"]
    )
    said = ", ".join(names[:_MOST_FILES])
    said += f" and {len(names) - _MOST_FILES:,} more" if len(names) > _MOST_FILES else ""
    said += f" where {printable(' '.join(where.split()))}" if where else ""
    fixed = ", ".join(printable(f"{k}={v}") for k, v in results.get("fixed", {}).items())
    return f"{said}, as if {fixed}" if fixed else said


def short_name(place: str) -> str:
    """Only its last part, since pages get passed on, and a URL may hold a password or a token."""
    if is_urls(place):
        place = re.sub(r"(?s)\?.*", "", re.sub(r"(?s)://.*@", "://", place))
    return printable(PurePath(place).name or place)
