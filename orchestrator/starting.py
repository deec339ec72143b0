"""`--start`: the model to go on from, and what a job must have in common with it."""

from typing import Any, NamedTuple

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Recipe, Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import folded, listed
from orchestrator.support import LINEAR
from orchestrator.weights import Weights


class Start(NamedTuple):
    """A model to start from."""

    weights: Weights
    settings: dict[str, Any]


def check_same_outcome(start: Start, target: dict[str, Any]) -> None:
    def kind(plain: dict[str, Any]) -> str:
        number = "the log of a number" if plain.get("log") else "a number"
        return number if plain.get("task") == "regression" else "a binary label"

    if (before := kind(start.settings["target"])) != kind(target):
        raise HivemixError(f"the --start model predicts {before}, and this one {kind(target)}.")


def inherited_columns(start: Start, roles: Roles, target: Target) -> list[str]:
    """Old weights mean something only under the old recipe, so roles may repeat it and no more."""
    if "ensemble" in start.settings:
        raise HivemixError(
            "--start needs one model, not an ensemble. Train with --mix avg or vote."
        )
    if start.settings["learner"] not in LINEAR:
        raise HivemixError(f"--start needs a linear model, not {start.settings['learner']}.")
    if "labels" in start.settings:
        raise HivemixError("--start needs a model of one binary label, and this one has many.")
    recipe = Recipe.from_plain(start.settings["recipe"])
    readings = {folded(column.name): column.reading for column in recipe.columns}
    crosses = [list(map(folded, cross)) for cross in recipe.crosses]
    unused = [*target.columns(), *roles.ignore]
    changed = [name for name in unused if folded(name) in readings]
    changed += [n for n in roles.categorical if readings.get(folded(n)) not in ("text", "code")]
    changed += [name for name in roles.numeric if readings.get(folded(name)) != "decimal"]
    changed += [name for name in roles.text if readings.get(folded(name)) != "words"]
    changed += [",".join(names) for names in roles.crosses if [*map(folded, names)] not in crosses]
    if start.settings["layout"] != "table":
        changed += [name for name in roles.ignore if name not in recipe.ignored_namespaces]
    if changed:
        raise HivemixError(
            f"--start keeps that model's features, and it does not use {listed(changed)} in the "
            "way given here. Leave out that option, or train afresh."
        )
    return [column.name for column in recipe.columns]
