"""The relational plan on Pig: each epoch is `ipm_epoch.pig`, and makes a folder of text."""

import io
import shlex
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hivemix_core.features.row_text import without_stand_ins
from hivemix_core.features.terms import BIAS
from hivemix_core.model_file import SCHEMA
from orchestrator.engines.pig.engine import PigEngine
from orchestrator.plans.relational import Mixed
from orchestrator.state import Setup
from orchestrator.weights import relation_of
from orchestrator.workspace import Workspace

_COLUMNS = {
    "examples": ["shard", "row_id", "label", "weight", "features"],
    "shard_features": ["shard", "spelled"],
}
_SCRIPTS = ["ipm_epoch.pig", "epoch_counts.pig"]


def routes(work: Workspace, shards: int) -> list[int]:
    return list(range(shards))  # Pig's hash of a number is the number


def store(work: Workspace, kind: str, rows: int, database: list[str]) -> None:
    """Counting the rows would take a job, and the first epoch counts them anyway."""
    work.set(f"{kind} text", [_engine(work).store_text(work.relations[kind][0], _COLUMNS[kind])])


def start(work: Workspace, bias: float, database: list[str]) -> None:
    work.set(
        "model text", [_engine(work).new_text("model", lines=[f"{BIAS}\t{bias!r}\n".encode()])]
    )


def epoch(work: Workspace, step: str, options: list[str], shards: int) -> Mixed:
    engine = _engine(work)
    texts = {kind: work.relations[f"{kind} text"][0] for kind in _COLUMNS}
    texts["previous"] = work.relations["model text"][0]
    for kind in ("model", "counts"):
        texts[kind] = engine.new_text(kind, size=engine.size_of(texts["shard_features"]))
        work.set(f"{kind} text", [texts[kind]])
    places = {name: engine.place(text) for name, text in texts.items()}
    engine.submit(step, _SCRIPTS, shards=shards, options=" ".join(options), **places)
    rows = (line.decode().rstrip("\n").split("\t") for line in engine.text_lines(texts["counts"]))
    groups = {trailer: counts for trailer, *counts in rows}
    counts = groups.pop("", ["0"] * 3)
    return Mixed(list(groups), *map(int, counts))


def weights(work: Workspace) -> str:
    """A model on Pig ends as a file, which the client writes."""
    engine, text = _engine(work), io.BytesIO()
    text.write(b"feature\tweight\tshards\n")
    text.writelines(engine.text_lines(work.relations["model text"][0]))
    table = csv.read_csv(
        pa.py_buffer(text.getbuffer()),
        parse_options=csv.ParseOptions(delimiter="\t", quote_char=False),
        convert_options=csv.ConvertOptions(column_types=SCHEMA, include_columns=SCHEMA.names),
    )
    table = table.filter(pc.field("weight").is_valid())  # the others are the script's reports
    table = table.filter((pc.field("weight") != 0) | (pc.field("feature") == BIAS))
    return relation_of(table.set_column(0, SCHEMA[0], without_stand_ins(table[0])), engine)


def describe(work: Workspace, setup: Setup, epochs: dict[str, list[str]]) -> Iterator[str]:
    engine = _engine(work)
    yield f"-- The examples stage deals the rows to {setup.shards:,} shards, and stores the folders"
    yield f"-- examples and shard_features. model_0 holds a bias of {setup.bias!r}."
    for number, (title, options) in enumerate(epochs.items(), start=1):
        places = {kind: kind for kind in _COLUMNS} | {"previous": f"model_{number - 1}"}
        places |= {kind: f"{kind}_{number}" for kind in ("model", "counts")}
        parameters = {"shards": setup.shards, "options": " ".join(options), **places}
        yield f"-- {title}: pig {shlex.join(engine.arguments(parameters))}"
    yield "\n" + engine.text_of(_SCRIPTS)


def _engine(work: Workspace) -> PigEngine:
    assert isinstance(work.engine, PigEngine)
    return work.engine
