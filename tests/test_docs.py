"""Every page agrees with the program, and its commands run. The tutorials have their own tests."""

import doctest
import inspect
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import hivemix
from examples.listings import write_listings
from hivemix.cli import app
from tests.manual import PAGES, ROOT, Page, hivemix_lines
from tests.samples import as_lists, label_problem, write_libsvm

COMMANDS = get_command(app).commands
REFERENCE = Page.at("docs/commands.md")
_RUN_ELSEWHERE = ("tutorial", "scheduling", "contributing")
every_page = pytest.mark.parametrize("page", PAGES, ids=str)


def options_of(command):
    names = (name for each in COMMANDS[command].params for name in each.opts + each.secondary_opts)
    return {name for name in names if name.startswith("--")}


def options_in(text):
    return set(re.findall(r"--[a-z][\w-]*", text))


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in page.links():
        assert path.exists()
        assert not anchor or anchor in Page.at(path).anchors(), f"{path.name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {path for path, _ in PAGES[0].section("Documentation").links()}
    assert [str(page) for page in PAGES[1:] if page.path not in listed] == []


@every_page
def test_every_command_and_program_parses(page):
    for _, block in page.blocks("sh"):
        for name, *arguments in hivemix_lines(block):
            if name != "--version":
                COMMANDS[name].make_context(name, arguments)
    for name, rest in re.findall(r"`hivemix ([a-z-]+)\b([^`]*)`", page.prose):
        assert name.startswith("--") or options_in(rest) <= options_of(name) | {"--help"}
    for _, block in page.blocks("py"):
        compile(block, str(page), "exec")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_every_option(command):
    """On the page that the command's row names, or among the shared options."""
    (row,) = re.findall(rf"^\| `hivemix {command} .*", REFERENCE.text, re.M)
    pages = [Page.at(path).text for path, _ in Page(REFERENCE.path, row).links()]
    text = " ".join([row, *pages, REFERENCE.section("Shared options").text])
    assert options_of(command) - options_in(text) == set()


def members(kind):
    return [name for name, _ in inspect.getmembers(kind) if not name.startswith("_")]


def extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return sorted(project["optional-dependencies"].keys() - {"dev", "bench", "browser"})


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ("python stacking", [name for name in hivemix.__all__ if name != "__version__"]),
        ("python", members(hivemix.Model)),
        ("stacking", members(hivemix.Stacker)),
        ("install", extras()),
    ],
    ids=["package", "Model", "Stacker", "extras"],
)
def test_the_reference_has_every_public_name(pages, names):
    text = " ".join(Page.at(f"docs/{page}.md").text for page in pages.split())
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []


def write_clicks(folder, random, rows=1500):
    log = pd.DataFrame({"id": range(rows), "site": random.choice(["news", "mail", "games"], rows)})
    for name, values in {"day": 9, "ad": 30, "position": 3, "gender": 2, "age": 6}.items():
        log[name] = 1 + random.integers(values, size=rows)
    clicked = (random.random(rows) < 0.5 / log.position).astype(int)
    (folder / "demo").mkdir()
    names = "clicks.csv clicks.csv.gz test.csv test.csv.gz demo/train.csv demo/test.csv"
    for name in names.split():
        log.assign(click=clicked).to_csv(folder / name, index=False)
    log.assign(clicked=clicked).to_csv(folder / "log.csv", index=False)
    for name in ("new.csv", "tomorrow.csv", "candidates.csv"):
        log.to_csv(folder / name, index=False)
    hivemix.train(folder / "clicks.csv", "click", ignore="id", out=folder / "model.parquet")
    return {"frame": log, "labels": clicked}


def write_prices(folder):
    write_listings(folder, 400, seed=1)
    train, test = (pd.read_csv(folder / f"{name}.tsv", sep="\t") for name in ("train", "test"))
    for name, rows in {
        "listings.tsv": train,
        "listings.tsv.gz": train,
        "test.tsv.gz": test,
    }.items():
        rows.to_csv(folder / name, sep="\t", index=False)


def write_labels(folder, random):
    x, marks, _ = label_problem(rows=300, labels=3)
    for name in ("train", "test"):
        write_libsvm(folder / f"{name}.libsvm", x, as_lists(marks))
    posts = pd.DataFrame(marks.astype(int), columns=["python", "java", "sql"])
    posts["topic"] = random.choice(["web", "data", "games"], len(posts))
    posts.rename_axis("id").to_csv(folder / "posts.csv")


def write_predictions(folder, random, rows=300):
    margins = random.normal(size=rows)
    columns = {"train.labels": (random.logistic(size=rows) < margins).astype(int)}
    for model in "ab":
        predicted = 1 / (1 + np.exp(random.normal(size=rows) - margins))
        columns |= {f"{part}.{model}": predicted for part in ("train", "test", "new")}
    for name, values in columns.items():
        pd.DataFrame({"y": values}).rename_axis("id").to_csv(folder / f"{name}.csv")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A folder of the files that the pages name, and the variables that they take as given."""
    folder, random = tmp_path_factory.mktemp("samples"), np.random.default_rng(0)
    write_prices(folder)
    write_labels(folder, random)
    write_predictions(folder, random)
    return folder, write_clicks(folder, random)


def runs_here(arguments):
    needs_more = r"--engine|^pack-env|--learner \S*(mlp|cnn|gru)"
    return not re.search(needs_more, " ".join(arguments))


def steps_of(page):
    """In order: each command, as a list, and each Python block."""
    for language, block in page.blocks("sh", "python"):
        yield from filter(runs_here, hivemix_lines(block)) if language == "sh" else [block]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(steps_of(page)) and not str(page).startswith(_RUN_ELSEWHERE)],
    ids=str,
)
def test_the_commands_and_python_blocks_run(page, samples, tmp_path, monkeypatch, own_places):
    folder, given = samples
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "work"))
    names = dict(given)
    for step in steps_of(page):
        if isinstance(step, list):
            result = CliRunner().invoke(app, step, catch_exceptions=False)
            assert result.exit_code == 0, result.output
        elif step.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(step, names, str(page), None, 0)
            assert doctest.DocTestRunner().run(session, clear_globs=False).failed == 0
            names = session.globs
        else:
            exec(compile(step, str(page), "exec"), names)
