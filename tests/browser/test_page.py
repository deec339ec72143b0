"""The report in Chromium. `make test-browser` runs these."""

import os
import shutil

import pytest

import hivemix
from tests.contribution_samples import MARKUP, marked_up_report
from tests.test_stored import STORED

playwright = pytest.importorskip("playwright.sync_api")

KINDS = ["linear.parquet", "ridge.parquet", "classes.parquet", "fm.parquet", "blend.safetensors"]
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_COLOURS = (
    "[getComputedStyle(document.body).color, getComputedStyle(document.body).backgroundColor]"
)
_CUT_OFF = """[...document.querySelectorAll('svg text, svg .series')].filter(part => {
    const a = part.getBoundingClientRect(), b = part.closest('figure').getBoundingClientRect();
    return a.left < b.left || a.right > b.right || a.top < b.top || a.bottom > b.bottom;
}).map(part => part.outerHTML)"""


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "put chromium on PATH, or name it in CHROMIUM"
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file. Afterwards, nothing may have been fetched, logged or run."""
    page, events = browser.new_page(), []
    for name in ("console", "pageerror", "dialog"):
        page.on(name, lambda event: events.append(event))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request))

    def opened(path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield opened
    page.close()
    assert events == []


def report_on(name, folder):
    hivemix.load(STORED / name).report(STORED / "rows.csv", out := folder / "page.html")
    return out


@pytest.mark.parametrize("width", [320, 1280])
@pytest.mark.parametrize("name", KINDS)
def test_the_charts_are_drawn_and_fit(visit, name, width, tmp_path):
    page = visit(report_on(name, tmp_path), width)
    drawings = page.locator("svg").all()
    assert len(drawings) >= 4
    for drawing in drawings:
        assert drawing.bounding_box()["width"] > 250
        assert max(line.bounding_box()["width"] for line in drawing.locator(".series").all()) > 50
    assert page.evaluate(_CUT_OFF) == []


@pytest.mark.parametrize("width", [320, 1280])
def test_markup_in_names_stays_text(visit, width, tmp_path):
    page = visit(marked_up_report(tmp_path), width)
    assert page.locator("script, img, b").count() == 0
    assert page.title() == "<b>model · hivemix report"
    assert f"column{MARKUP}#value{MARKUP}" in page.locator("#features").inner_text()
    assert page.locator("#curves .legend li").first.inner_text() == f"class{MARKUP}"


def test_it_follows_the_dark_setting_but_prints_on_white(visit, tmp_path):
    page = visit(report_on(KINDS[0], tmp_path))
    for scheme, media, dark in (
        ("light", "screen", 0),
        ("dark", "screen", 1),
        ("dark", "print", 0),
    ):
        page.emulate_media(color_scheme=scheme, media=media)
        ink, paper = (int(colour[4:].split(",")[0]) for colour in page.evaluate(_COLOURS))
        assert (ink - paper if dark else paper - ink) > 180
