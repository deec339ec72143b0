"""What the commands print for people."""

from collections.abc import Iterator
from typing import Any

from hivemix.model import Model

_UNSEEN = {"held-out": "on held-out rows", "progressive": "progressive, during epoch 1"}
_L2_SOURCES = {"searched": "chosen from the data", "given": "as given", "default": "a default"}
_PHASES = {
    "sgd": "SGD; each row's loss before learning from it",
    "search": "held out; best l2 so far",
    "lbfgs": "L-BFGS; on the training rows, with the penalty",
}


def epoch_lines(model: Model) -> Iterator[str]:
    if model.summary["method"] == "ipm":
        losses = (f"{entry['logloss']:.5f}" for entry in model.settings["history"][-10:])
        gap = "..., " if len(model.settings["history"]) > 10 else ""
        yield f"Training log loss by epoch: {gap}{', '.join(losses)}."


def training_lines(summary: dict[str, Any]) -> Iterator[str]:
    yield (
        f"Trained on {summary['rows']:,} rows ({_percent(summary['positive_rate'])} positive) "
        f"with {summary['features']:,} features."
    )
    facts = [f"Method {summary['method']}", _count(summary["epochs"], "epoch")]
    if summary["epochs"] > 1:
        facts.append("converged" if summary["converged"] else "stopped before converging")
    if summary["l2"] is not None:
        facts.append(f"l2 {summary['l2']:g} ({_L2_SOURCES[summary['l2_source']]})")
    yield ", ".join(facts) + "."
    validation = summary["validation"]
    unseen = _UNSEEN[validation["kind"]]
    if validation["kind"] == "progressive" and summary["epochs"] > 1:
        unseen += ", so an upper estimate"
    yield f"Log loss {validation['logloss']:.5f} ({unseen}); {_versus(validation)}."


def evaluation_lines(result: dict[str, Any]) -> Iterator[str]:
    weight = "" if result["weight"] == result["rows"] else f", weighing {result['weight']:,.10g}"
    yield f"rows      {result['rows']:,}{weight} ({_percent(result['positive_rate'])} positive)"
    yield f"log loss  {result['logloss']:.5f}; {_versus(result)}"
    yield "AUC       " + ("none: one class" if result["auc"] is None else f"{result['auc']:.5f}")


def inspection_lines(model: Model, top: int) -> Iterator[str]:
    settings, summary = model.settings, model.summary
    yield from training_lines(summary)
    sizes = f"{_count(summary['shards'], 'shard')}, {_count(summary['owners'], 'owner')}"
    yield f"{settings['learner']} on {settings['layout']} data, {sizes}, seed {summary['seed']}."

    columns = [(name, role) for role, name in settings["target"].items() if name]
    columns += [(column["name"], column["reading"]) for column in settings["recipe"]["columns"]]
    columns += [(",".join(cross), "cross") for cross in settings["recipe"]["crosses"]]
    columns += [(name, "ignored") for name in settings["ignore"]]
    if columns:
        yield "\nColumns"
        yield from (f"  {role:<12} {_printable(name)}" for name, role in columns)

    yield "\nLoss by epoch"
    history = settings["history"]
    phases = [None, *(entry["phase"] for entry in history), None]
    for i, entry in enumerate(history):
        first, last = phases[i] != entry["phase"], phases[i + 2] != entry["phase"]
        if first or last or i % (len(history) // 20 + 1) == 0:
            note = f"  {_PHASES[entry['phase']]}" if first else ""
            yield f"  {entry['epoch']:>4}  {entry.get('objective', entry['logloss']):.5f}{note}"

    yield f"\nStrongest features (bias {model.bias:+.4f})"
    for row in model.strongest(top).to_pylist():
        yield f"  {row['weight']:+9.4f}  {_printable(row['feature'])}"


def _versus(scores: dict[str, Any]) -> str:
    return f"a constant prediction gets {scores['constant_logloss']:.5f}"


def _percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _printable(text: str) -> str:
    """Names come from the data, and must not send control codes to a terminal."""
    return text if text.isprintable() else repr(text)
