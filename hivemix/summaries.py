"""What the commands print for people."""

from collections.abc import Iterator
from typing import Any

from hivemix.model import Model
from hivemix.tensor_model import TensorModel
from hivemix.terminal import printable
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import listed
from orchestrator.support import OWN_METHODS

_UNSEEN = {
    "held-out": "on held-out rows",
    "single held-out": "of a single net, on held-out rows",
    "out-of-fold": "out of fold",
    "validation": "on the validation rows",
    "progressive": "progressive, during epoch 1",
    "out-of-bag": "of the single models, out of bag, so an upper estimate",
    "training": "on the training rows, so a lower estimate",
}
_LOSSES = {"logloss": "Log loss", "rmse": "RMSE", "rmsle": "RMSLE"}
_L2_SOURCES = {"searched": "chosen from the data", "given": "as given", "default": "a default"}
PHASES = {
    "sgd": "SGD; each row's loss before learning from it",
    "search": "on rows that it does not learn from; best l2 so far",
    "factor search": "the factors, on rows that they do not learn from",
    "factors": "the factors, on all rows; each row's loss before learning from it",
    "adam": "Adam; on the training rows",
    "bagging": "the single models; out of bag",
    "lbfgs": "L-BFGS; on the training rows; a log loss includes the penalty",
}


def epoch_lines(model: Model) -> Iterator[str]:
    if model.summary["method"] == "ipm":
        losses = (f"{entry['logloss']:.5f}" for entry in model.settings["history"][-10:])
        gap = "..., " if len(model.settings["history"]) > 10 else ""
        yield f"Training log loss by epoch: {gap}{', '.join(losses)}."


def training_lines(summary: dict[str, Any]) -> Iterator[str]:
    if summary["method"] == "imported":
        yield f"Imported from Hivemall, with {summary['features']:,} features."
        return
    rows = f"{summary['rows']:,} rows ({_outcome(summary)})"
    yield f"Trained on {rows} with {summary['features']:,} features."
    yield _blend_line(summary) if "members" in summary else _method_line(summary)
    validation = summary["validation"]
    unseen = _UNSEEN[validation["kind"]]
    if validation["kind"] == "progressive" and summary["epochs"] > 1:
        unseen += ", so an upper estimate"
    if "sample_negatives" in summary and validation["kind"] != "validation":
        unseen += "; with the negatives sampled"
    if "epoch" in validation:
        unseen += f", at epoch {validation['epoch']}"
    name = next(name for name in _LOSSES if name in validation)
    constant = f"a constant prediction gets {validation[f'constant_{name}']:.5f}"
    yield f"{_LOSSES[name]} {validation[name]:.5f} ({unseen}); {constant}."
    if held := summary.get("out_of_fold"):
        yield f"{_LOSSES[name]} {held[name]:.5f} out of fold, with {held['folds']} folds."


def inspection_lines(model: Model, top: int) -> Iterator[str]:
    settings, summary = model.settings, model.summary
    yield from training_lines(summary)
    if "shards" in summary:
        sizes = f"{_count(summary['shards'], 'shard')}, {_count(summary['owners'], 'owner')}"
        data = f"{settings['learner']} on {settings['layout']} data"
        yield f"{data}, {sizes}, seed {summary['seed']}."

    target = Target(**settings["target"])
    columns = [(name, "label") for name in target.labels]
    roles = ("label", "clicks", "impressions", "weight")
    columns += [(name, role) for role in roles if (name := getattr(target, role))]
    columns += [(column["name"], column["reading"]) for column in settings["recipe"]["columns"]]
    columns += [(",".join(cross), "cross") for cross in settings["recipe"]["crosses"]]
    columns += [(name, "ignored") for name in settings["ignore"]]
    columns += [
        (f"{name}={value}", "scored as") for name, value in settings.get("fixed", {}).items()
    ]
    if columns:
        yield "\nColumns"
        yield from (f"  {role:<12} {printable(name)}" for name, role in columns)

    if history := settings.get("history", []):
        yield "\nLoss by epoch"
    phases = [None, *(entry["phase"] for entry in history), None]
    for i, entry in enumerate(history):
        first, last = phases[i] != entry["phase"], phases[i + 2] != entry["phase"]
        if first or last or i % (len(history) // 20 + 1) == 0:
            note = f"  {PHASES.get(entry['phase'], entry['phase'])}" if first else ""
            for judged in (entry[name] for name in entry if name.startswith("validation_")):
                note = f"  {judged:.5f} on validation{note}"
            yield f"  {entry['epoch']:>4}  {entry[loss_name(entry)]:.5f}{note}"

    if "nets" in settings:
        yield "\nSizes"
        yield from (f"  {name:<14} {value}" for name, value in settings["nets"]["sizes"].items())
    if isinstance(model, TensorModel):
        return
    if model.labels:
        yield f"\nLabels\n  {listed(model.labels)}\n\nStrongest features"
    else:
        yield f"\nStrongest features (bias {model.bias:+.4f})"
    for row in model.strongest(top).to_pylist():
        label = f"  for {printable(row['label'])}" if model.labels else ""
        yield f"  {row['weight']:+9.4f}  {printable(row['feature'])}{label}"


def loss_name(entry: dict[str, Any]) -> str:
    """Which figure stands for an epoch of the history."""
    return next(name for name in ("rmse", "rmsle", "objective", "logloss", "loss") if name in entry)


def _method_line(summary: dict[str, Any]) -> str:
    facts = [f"Method {summary['method']}", _count(summary["epochs"], "epoch")]
    if "models" in summary:
        facts.insert(1, f"{_count(summary['models'], 'model')} mixed by {summary['mix']}")
    if summary.get("learner") in OWN_METHODS:
        facts[0] = f"Learner {summary['learner']}"
        facts[1:1] = [f"the mean of {summary['seeds']} seeds"] * (summary.get("seeds", 1) > 1)
        if factored := summary.get("features_with_factors"):
            facts.insert(1, f"rank {summary['rank']} for {_count(factored, 'feature')}")
        elif "rank" in summary:
            facts.insert(1, "with no factors, since none helped")
    elif summary.get("learner", "logistic") != "logistic":
        facts.insert(1, f"learner {summary['learner']}")
    if summary.get("stopped_early"):
        facts.append("stopped early")
    elif summary["epochs"] > 1:
        facts.append("converged" if summary["converged"] else "stopped before converging")
    if summary["l2"] is not None:
        facts.append(f"l2 {summary['l2']:g} ({_L2_SOURCES[summary['l2_source']]})")
    if "l1" in summary:
        left = f"{summary['weights'] - summary.get('labels', 1):,} "
        left += "weights" if "labels" in summary else "features"
        facts.append(f"l1 {summary['l1']:g}, which leaves {left}")
    return ", ".join(facts) + "."


def _blend_line(summary: dict[str, Any]) -> str:
    loss = next(name for name in _LOSSES if name in summary["validation"])
    members = ", ".join(f"{each['name']} ({each[loss]:.5f})" for each in summary["members"])
    return f"A blend of {members}, stacked by {' and '.join(summary['stackers'])}."


def _outcome(summary: dict[str, Any]) -> str:
    if summary.get("task") == "regression":
        return "regression"
    if "labels" not in summary:
        return f"{_percent(summary['positive_rate'])} positive"
    if summary["task"] == "multiclass":
        return f"{summary['labels']:,} classes"
    said = f"{_count(summary['labels'], 'label')}, {sum(summary['positive_rates']):.3g} to a row"
    constant = sum(not 0 < rate < 1 for rate in summary["positive_rates"])
    return f"{said}, {constant:,} the same in every row" if constant else said


def _percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
