"""Which column a feature is from, going by its name."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.features.recipe import Recipe
from hivemix_core.features.terms import TEXT

_PARTS = ("word", "weekday", "hour", "day", "month")  # as in `at@hour#7`
_NO_NAMESPACE = "(no namespace)"


def has_columns(settings: dict[str, Any]) -> bool:
    return settings["layout"] in ("table", "vw")


def origins_of(names: pa.Array, settings: dict[str, Any]) -> pa.Array:
    """A column, a VW namespace or a cross for each name. A null stays null.

    An array's item such as `gender#M` counts for its field, and any other item for the array.
    """
    recipe, in_vw = Recipe.from_plain(settings["recipe"]), settings["layout"] == "vw"
    origins = _before("^", names, _NO_NAMESPACE) if in_vw else _columns_of(names, recipe)
    if not recipe.crosses:
        return origins
    joined = pc.match_substring(names, "&").fill_null(False)
    candidates, found = names.filter(joined), origins.filter(joined)
    for cross in sorted(recipe.crosses, key=len):  # a longer one also matches its own beginning
        pattern = "(?s)^" + "&".join(_pattern_for(name, recipe) for name in cross)
        title = pa.scalar(" & ".join(cross), TEXT)
        found = pc.if_else(pc.match_substring_regex(candidates, pattern), title, found)
    return pc.replace_with_mask(origins, joined, found)


def _columns_of(names: pa.Array, recipe: Recipe) -> pa.Array:
    arrays = ", ".join(column.name for column in recipe.columns if column.reading == "array")
    columns = [column for column in recipe.columns if column.reading != "array"]
    by_head = {f"{c.name}@{part}": c.name for c in columns for part in (*c.edges, *_PARTS)}
    by_head |= {column.name: column.name for column in columns}
    heads = _before("#", names, arrays or None)
    origins = pc.coalesce(_looked_up(heads, by_head), heads)
    for head in sorted((head for head in by_head if "#" in head), key=len):
        column = pa.scalar(by_head[head], TEXT)
        origins = pc.if_else(pc.starts_with(names, f"{head}#"), column, origins)
    scaled = {column.name: column.name for column in columns if column.reading == "decimal"}
    return pc.coalesce(_looked_up(names, scaled), origins) if scaled else origins


def _before(mark: str, names: pa.Array, otherwise: str | None) -> pa.Array:
    heads = pc.list_element(pc.split_pattern(names, mark, max_splits=1), 0)
    if otherwise is None:
        return heads
    return pc.if_else(pc.equal(heads, names), pa.scalar(otherwise, TEXT), heads)


def _looked_up(keys: pa.Array, table: dict[str, str]) -> pa.Array:
    places = pc.index_in(keys, pa.array(list(table), TEXT))
    return pa.array(list(table.values()), TEXT).take(places)


def _pattern_for(name: str, recipe: Recipe) -> str:
    """Of the features with which a column or a namespace takes part in a cross."""
    literal = re.sub(r"[!-/:-@\[-^`{-~]", r"\\\g<0>", name)  # RE2 refuses some of `re.escape`'s
    readings = {column.name: column.reading for column in recipe.columns}
    if name not in readings:
        return rf"{literal}\^.*"
    return ".*" if readings[name] == "array" else rf"{literal}(@\w+)?#.*"
