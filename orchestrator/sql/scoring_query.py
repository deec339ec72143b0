"""`hivemix sql`: a model's recipe and weights as one query."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Recipe
from hivemix_core.features.targets import Target
from hivemix_core.features.terms import BIAS
from hivemix_core.formats.source import listed
from orchestrator.sql.arrays import array_term, carry_array, column_term
from orchestrator.sql.columns import column_terms
from orchestrator.sql.draft import Draft, Term, joined
from orchestrator.sql.names import Name, Sql, column
from orchestrator.sql.quoting import DIALECTS, Value, quote

_MOST_JOINS = 100  # each reads the model again
_MARGIN = Sql("hivemix_margin")


def scoring_query(
    settings: dict[str, Any],
    table: Name,
    model: Name | Path,
    keep: Sequence[str],
    dialect: str,
    features: str,
    fix: dict[str, str],
) -> str:
    """`features` is the column of arrays that stands for a LIBSVM or VW line, or a matrix's row.

    The columns of `fix` are not read from the table.
    """
    if dialect not in DIALECTS:
        raise HivemixError(f"--dialect is one of {', '.join(DIALECTS)}, not {dialect!r}.")
    if settings["recipe"].get("hashing"):
        raise HivemixError(
            "this model hashes its features' names, which plain SQL cannot do. Use predict, or "
            "import the model without --hash and score arrays that are already hashed."
        )
    if texts := Recipe.from_plain(settings["recipe"]).texts:
        raise HivemixError(
            f"this model splits {listed([column.name for column in texts])} into words, which "
            "plain SQL cannot do in the same way. Use predict."
        )
    sql = Draft(dialect, is_joined=True)
    weights = model if isinstance(model, Name) else _model_file(sql, model)
    kept = [_of_the_table(sql, name) for name in keep]
    if sql.has("joined_query") and _has_one_weight_a_cell(settings):
        terms = _terms(sql, settings, features, fix)
        if sum(term.prefix is not None for term in terms) <= _MOST_JOINS:
            return _joined_query(sql, terms, table, weights, kept, settings).text
    terms = _terms(sql := Draft(dialect), settings, features, fix)
    return _grouped_query(sql, terms, table, weights, kept, settings).text


def _has_one_weight_a_cell(settings: dict[str, Any]) -> bool:
    readings = {each["reading"] for each in settings["recipe"]["columns"]}
    is_linear = not any(map(settings.get, ("labels", "ensemble", "factors")))
    return is_linear and bool(readings) and "array" not in readings


def _joined_query(
    sql: Draft,
    terms: list[Term],
    table: Name,
    weights: Name | Sql,
    kept: list[Sql],
    settings: dict[str, Any],
) -> Sql:
    joins, added = [], [sql("listed_weight", place=sql.known(BIAS), amount=1)]
    for term in terms:
        if term.prefix is None:
            added.append(sql("listed_weight", place=term.feature, amount=term.amount or 1))
        else:
            alias = sql.fresh("weight")
            on: dict[str, Value] = {"prefix": term.prefix, "feature": term.feature}
            joins.append(sql("weights_join", model=weights, alias=alias, **on))
            added.append(sql("joined_weight", alias=alias))
    layers, source = sql.layers(table, Sql("s.*"))
    return sql(
        "joined_query",
        layers=layers,
        source=source,
        model=weights,
        listed=sql.listed,
        refusals=_refusals(sql),
        weights=joined(added, "\n+ ", 4),
        joins=joined(joins, "\n", 2),
        kept=kept or sql("all_but", names=[*sql.names(), _MARGIN]),
        predictions=_prediction(sql, settings, _MARGIN),
    )


def _grouped_query(
    sql: Draft,
    terms: list[Term],
    table: Name,
    weights: Name | Sql,
    kept: list[Sql],
    settings: dict[str, Any],
) -> Sql:
    rows: Name | Sql = table
    if sql.has("row_number"):
        rows, row_key = sql("numbered_rows"), sql("row_number")
        kept = kept or [sql("all_but", names=row_key)]
    else:
        row_key = sql("row_key", cells=[sql("key_part", text=text) for text in sql.key_parts])
    layers, source = sql.layers(rows, Sql(f"{row_key.text} AS row_key"))
    selects = [_single_terms(sql, [term for term in terms if not term.items], source)]
    selects += [_array_terms(sql, term, source) for term in terms if term.items]
    scores, predictions = _scores(sql, weights, settings)
    return sql(
        "query",
        layers=layers,
        terms=joined((Sql(f"  {select.text}") for select in selects), "\n  UNION ALL\n"),
        scores=scores,
        predictions=predictions,
        kept=kept or Sql("s.*"),
        rows=sql("rows", table=table),
        row_key=row_key,
    )


def _scores(sql: Draft, weights: Name | Sql, settings: dict[str, Any]) -> tuple[Sql, Sql]:
    """The table `hivemix_scores`, and the columns to take from it."""
    if "labels" in settings:
        return _label_scores(sql, weights, **settings["labels"])
    if ensemble := settings.get("ensemble"):
        mix = sql(f"mix_{ensemble['mix']}")
        return sql("ensemble_scores", model=weights, mix=mix), Sql("m.prediction")
    if "factors" in settings:
        scores = sql("factor_scores", model=sql("rows", table=weights), items=sql("factor_items"))
    else:
        scores = sql("scores", model=weights)
    return scores, _prediction(sql, settings, Sql("m.margin"))


def _prediction(sql: Draft, settings: dict[str, Any], margin: Sql) -> Sql:
    if not (target := Target(**settings["target"])).is_number:
        return sql("of_log_odds", margin=margin)
    return sql("of_logarithm" if target.log else "of_number", margin=margin)


def _label_scores(sql: Draft, weights: Name | Sql, task: str, names: list[str]) -> tuple[Sql, Sql]:
    aliases = {name: sql.fresh("chance") for name in names}
    columns = (sql(f"column_{task}", label=name, alias=alias) for name, alias in aliases.items())
    taken = (sql("label_prediction", alias=alias, name=column(n)) for n, alias in aliases.items())
    pieces = {"chance": sql(f"chance_{task}"), "columns": joined(columns, ",\n", 4)}
    return sql("label_scores", model=weights, **pieces), joined(taken, ", ")


def _terms(sql: Draft, settings: dict[str, Any], features: str, fix: dict[str, str]) -> list[Term]:
    recipe, terms = Recipe.from_plain(settings["recipe"]), []
    crossed = {name for names in recipe.crosses for name in names}
    in_a_cross: dict[str, Callable[[], Term]] = {}
    if settings["layout"] != "table":
        array = carry_array(sql, _of_the_table(sql, features), "names")
        terms.append(array_term(sql, array, "names"))
        for space in (space for names in recipe.crosses for space in names):
            in_a_cross[space] = partial(array_term, sql, array, "names", f"{space}^")
    for each in recipe.columns:
        is_fixed = each.name in fix
        source = (
            Sql(quote(fix[each.name], sql.dialect)) if is_fixed else _of_the_table(sql, each.name)
        )
        if each.reading != "array":
            leading, *others = column_terms(sql, each, source, each.name in crossed)
            in_a_cross[each.name] = leading._replace
            terms += [leading, *others]
        elif kind := settings.get("arrays", {}).get(each.name):
            array = carry_array(sql, source, kind)
            in_a_cross[each.name] = partial(column_term, sql, array, kind, each.bias)
            terms.append(in_a_cross[each.name]())
        else:
            raise HivemixError(
                f"this model does not say what the arrays in {each.name!r} hold. Train it again."
            )
    return terms + [_cross(sql, [in_a_cross[n]() for n in names]) for names in recipe.crosses]


def _cross(sql: Draft, terms: list[Term]) -> Term:
    pieces: list[Value] = [piece for term in terms for piece in ("&", term.feature)]
    amounts = [term.amount for term in terms if term.amount]
    return Term(
        sql("concat", pieces=pieces[1:]),
        joined(amounts, " * ") if amounts else None,
        tuple(items for term in terms for items in term.items),
        tuple(condition for term in terms for condition in term.conditions),
        terms[0].prefix,
    )


def _refusals(sql: Draft) -> Sql:
    return joined(sql.refusals or [Sql("false")], "\n  OR ")


def _single_terms(sql: Draft, terms: list[Term], source: Sql) -> Sql:
    features: list[Value] = [BIAS, *(term.feature for term in terms)]
    amounts: list[Value] = [sql("bias_amount", refusals=_refusals(sql), one=1.0)]
    amounts += [term.amount or 1.0 for term in terms]
    pairs = (Sql(quote(pair, sql.dialect)) for pair in zip(features, amounts, strict=True))
    return sql(
        "single_terms",
        source=source,
        count=len(features),
        pairs=joined(pairs, ",\n", 4),
        features=features,
        amounts=amounts,
    )


def _array_terms(sql: Draft, term: Term, source: Sql) -> Sql:
    for items in term.items:
        source = sql("with_items", source=source, items=items)
    return sql(
        "array_terms",
        source=source,
        feature=term.feature,
        amount=term.amount or 1.0,
        conditions=joined(term.conditions, " AND "),
    )


def _of_the_table(sql: Draft, name: str) -> Sql:
    return Sql(f"s.{quote(column(name), sql.dialect)}")


def _model_file(sql: Draft, path: Path) -> Sql:
    if not sql.has("model_file") or re.search(r"[*?[{\\]", str(path)):  # which would be a pattern
        raise HivemixError(
            f"a query in {sql.dialect} cannot read the file {path}. Put the model in a table with "
            "`hivemix copy`, and name that table with --weights."
        )
    return sql("model_file", path=str(path), url=column(f"file:{path}"))
