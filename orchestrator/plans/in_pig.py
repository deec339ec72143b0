"""The relational plan on Pig: the files in `pig_scripts`, which make folders of text."""

import itertools
import shlex
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hivemix_core.features.row_text import without_stand_ins
from hivemix_core.features.terms import BIAS
from orchestrator.engines.pig.engine import PigEngine
from orchestrator.plans.relational import Learning, Mixed
from orchestrator.state import Setup
from orchestrator.weights import relation_of
from orchestrator.workspace import Workspace

_COLUMNS = {
    "examples": ["shard", "row_id", "label", "weight", "features"],
    "shard_features": ["shard", "spelled"],
}
_LINES_AT_ONCE = 1 << 18
_HEADERS = {"model": b"feature\tweight\tshards\n", "members": b"modelid\tfeature\tweight\n"}
_EPOCH = ["ipm_epoch.pig", "epoch_counts.pig"]
_BAGGING = ["bagging.pig", "mix_members.pig", "epoch_counts.pig"]


def routes(work: Workspace, shards: int) -> list[int]:
    return list(range(shards))  # Pig's hash of a number is the number


def store(work: Workspace, kind: str, rows: int, database: list[str]) -> None:
    """Counting the rows would take a job, and the first script counts them anyway."""
    work.set(f"{kind} text", [_engine(work).store_text(work.relations[kind][0], _COLUMNS[kind])])


def start(work: Workspace, bias: float, database: list[str]) -> None:
    work.set(
        "model text", [_engine(work).new_text("model", lines=[f"{BIAS}\t{bias!r}\n".encode()])]
    )


def epoch(work: Workspace, step: str, learning: Learning) -> Mixed:
    texts = {kind: _text(work, kind) for kind in _COLUMNS} | {"previous": _text(work, "model")}
    texts |= _new_texts(work, ["model", "counts"], like=texts["shard_features"])
    return _submit(work, step, _EPOCH, learning, texts)


def bag(work: Workspace, step: str, learning: Learning) -> Mixed:
    texts = {"examples": _text(work, "examples")}
    texts |= _new_texts(work, ["members", "model", "counts"], like=texts["examples"])
    return _submit(work, step, _BAGGING, learning, texts)


def weights(work: Workspace, kind: str, schema: pa.Schema) -> str:
    """A model on Pig ends as a file, which the client writes."""
    engine, parts = _engine(work), []
    lines = engine.text_lines(_text(work, kind))
    while some := b"".join(itertools.islice(lines, _LINES_AT_ONCE)):
        parts.append(engine.for_the_client(_weights_in(_HEADERS[kind] + some, schema)))
    return relation_of(pa.concat_tables(parts), engine)


def describe_epochs(work: Workspace, setup: Setup, epochs: dict[str, Learning]) -> Iterator[str]:
    engine = _engine(work)
    yield f"-- The examples stage deals the rows to {setup.shards:,} shards, and stores the folders"
    yield f"-- examples and shard_features. model_0 holds a bias of {setup.bias!r}."
    for number, (title, learning) in enumerate(epochs.items(), start=1):
        places = {kind: kind for kind in _COLUMNS} | {"previous": f"model_{number - 1}"}
        places |= {kind: f"{kind}_{number}" for kind in ("model", "counts")}
        yield f"-- {title}: pig {shlex.join(engine.arguments(_parameters(learning, places)))}"
    yield "\n" + engine.text_of(_EPOCH)


def describe_bagging(work: Workspace, setup: Setup, learning: Learning) -> Iterator[str]:
    engine = _engine(work)
    places = {kind: kind for kind in ("examples", "members", "model", "counts")}
    yield f"-- The examples stage deals the rows to {setup.shards:,} shards, and stores the folder"
    yield f"-- examples. Then: pig {shlex.join(engine.arguments(_parameters(learning, places)))}"
    yield "\n" + engine.text_of(_BAGGING)


def _submit(
    work: Workspace, step: str, scripts: list[str], learning: Learning, texts: dict[str, str]
) -> Mixed:
    engine = _engine(work)
    places = {name: engine.place(text) for name, text in texts.items()}
    engine.submit(step, scripts, None, **_parameters(learning, places))
    rows = (line.decode().rstrip("\n").split("\t") for line in engine.text_lines(texts["counts"]))
    groups = {trailer: counts for trailer, *counts in rows}
    counts = groups.pop("", ["0"] * 3)
    return Mixed(list(groups), *map(int, counts))


def _parameters(learning: Learning, places: dict[str, str]) -> dict[str, object]:
    sizes = dict.fromkeys(["shards", "tasks"], learning.shards)
    return {**sizes, "options": " ".join(learning.options), "mix": learning.rule, **places}


def _new_texts(work: Workspace, kinds: list[str], like: str) -> dict[str, str]:
    """Each is taken to be the size of the text `like`."""
    engine = _engine(work)
    for kind in kinds:
        work.set(f"{kind} text", [engine.new_text(kind, size=engine.size_of(like))])
    return {kind: _text(work, kind) for kind in kinds}


def _text(work: Workspace, kind: str) -> str:
    return work.relations[f"{kind} text"][0]


def _engine(work: Workspace) -> PigEngine:
    assert isinstance(work.engine, PigEngine)
    return work.engine


def _weights_in(text: bytes, schema: pa.Schema) -> pa.Table:
    table = csv.read_csv(
        pa.py_buffer(text),
        parse_options=csv.ParseOptions(delimiter="\t", quote_char=False),
        convert_options=csv.ConvertOptions(column_types=schema, include_columns=schema.names),
    )
    table = table.filter(pc.field("weight").is_valid())  # the others are only for the counts
    table = table.filter((pc.field("weight") != 0) | (pc.field("feature") == BIAS))
    names = without_stand_ins(table["feature"])
    return table.set_column(schema.names.index("feature"), "feature", names)
