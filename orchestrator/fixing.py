"""Checking a model's fixed columns against what it has learned."""

from typing import Any

from hivemix_core.errors import HivemixError, quoted
from hivemix_core.features.fixed import checked_fix, fixed_features
from hivemix_core.features.recipe import Recipe
from orchestrator.weights import AnyWeights, present


def known_fix(weights: AnyWeights, settings: dict[str, Any], fix: dict[str, str]) -> dict[str, str]:
    """`checked_fix`, which also refuses a value that would add nothing to any prediction."""
    if not fix:
        return {}
    recipe, training = Recipe.from_plain(settings["recipe"]), settings["training"]
    fix = checked_fix(recipe, fix)
    if training.get("l1") or training.get("method") == "imported":
        return fix  # such a model may have seen the value, and given it no weight
    features = {name: fixed_features(recipe, name, value) for name, value in fix.items()}
    found = present(weights, [feature for some in features.values() for feature in some])
    for name, some in features.items():
        if found.isdisjoint(some):
            raise HivemixError(
                f"cannot fix the column {name!r} at {quoted(fix[name])}: the model has no weight "
                "for that value, since training saw it too rarely or never."
            )
    return fix
