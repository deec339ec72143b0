"""From a model to a plain `(feature, weight)` relation, which Hivemall's scoring query reads."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import HivemixError
from hivemix_core.features.hivemall import ADDED_BIAS
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Target
from hivemix_core.features.terms import BIAS, TEXT
from hivemix_core.formats.source import listed
from orchestrator.importing import plain_sql
from orchestrator.tables import Destination
from orchestrator.weights import Weights, present, relation_of

_CATEGORIES = ("text", "flag", "code")


def bias_name(weights: Weights, settings: dict[str, Any], wanted: str | None) -> str:
    """The name under which the bias can be exported. Refuses a model that has no plain form."""
    if "labels" in settings:
        raise HivemixError(
            "this model has many labels, and Hivemall's (feature, weight) table holds one. Use "
            "`hivemix copy` for its (label, feature, weight) rows."
        )
    if settings.get("ensemble"):
        raise HivemixError(
            "this model combines its members' predictions, which no single table of weights can "
            "do. Train it with --mix avg or --mix vote."
        )
    if "factors" in settings:
        raise HivemixError(
            "this model has factors, and Hivemall's (feature, weight) table has no place for them. "
            "Use `hivemix copy` for its (feature, weight, factors) rows."
        )
    recipe = Recipe.from_plain(settings["recipe"])
    if recipe.texts:
        raise HivemixError(
            f"this model splits {listed([column.name for column in recipe.texts])} into words, "
            "which Hivemall's functions cannot do in the same way. Use predict."
        )
    columns = recipe.columns
    name = wanted or next((column.bias for column in columns if column.bias), ADDED_BIAS)
    if not name or ":" in name:
        raise HivemixError(f"--bias is a feature's name, with no colon; not {name!r}.")
    has_positions = settings["layout"] == "matrix" or "vector" in _array_types(settings).values()
    if name != BIAS and ((has_positions and name == ADDED_BIAS) or present(weights, [name])):
        raise HivemixError(
            f"{name!r} is an ordinary feature of this model, so it cannot also be the bias. Name "
            "another, as in --bias -1, and append that to each array in place of add_bias."
        )
    return name


def caveats(settings: dict[str, Any]) -> Iterator[str]:
    """Why Hivemall's query would not give our predictions from the training's columns."""
    recipe, types = Recipe.from_plain(settings["recipe"]), _array_types(settings)
    if (target := Target(**settings["target"])).is_number:
        prediction = "exp(sum) - 1, of the weights' sum" if target.log else "the weights' sum"
        yield f"This model predicts a number: {prediction}. Leave out the query's sigmoid."
    if recipe.hashing:
        yield f"Score feature_hashing(features, '-features {recipe.hashing}'), not the raw arrays."
    if fixed := settings.get("fixed"):
        values = ", ".join(f"{name}={value}" for name, value in fixed.items())
        yield f"The model scores as if {values}. Build the arrays with that in every row."
    categories = [column.name for column in recipe.columns if column.reading in _CATEGORIES]
    if categories:
        yield (
            f"The features of {listed(categories)} are named column#value. categorical_features "
            "builds those, but it drops missing values and misreads a colon, and does not tidy "
            "spellings such as 42.0 and YES. Rows with such values will score differently."
        )
    arrays = [name for name, kind in types.items() if kind in ("names", "ids")]
    others = [column.name for column in recipe.columns if column.name not in categories + arrays]
    if lost := others + [",".join(cross) for cross in recipe.crosses]:
        yield (
            f"Hivemall's functions cannot rebuild the features of {listed(lost)}, so its query "
            "will not give this model's predictions. `hivemix sql` prints one that does."
        )


def renamed(weights: Weights, bias: str) -> pa.Table:
    rows = weights if isinstance(weights, pa.Table) else weights.fetch()
    names = pc.if_else(pc.equal(rows["feature"], BIAS), pa.scalar(bias, TEXT), rows["feature"])
    return rows.set_column(0, "feature", names)


def export_table(weights: Weights, bias: str, into: Destination) -> None:
    engine = into.engine
    if isinstance(weights, pa.Table) or not weights.engine.shares_tables_with(engine):
        relation = relation_of(renamed(weights, bias), engine)
    else:
        (query,) = plain_sql("exported", engine, model=weights.table, bias=bias)
        relation = engine.read_weights("read model", query)
    try:
        into.write(relation, len(weights))
    finally:
        engine.drop(relation)


def _array_types(settings: dict[str, Any]) -> dict[str, str]:
    return settings.get("arrays", {})
