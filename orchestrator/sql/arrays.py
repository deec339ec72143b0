"""Columns of feature arrays as SQL. It must read them as `features.feature_arrays` does."""

from hivemix_core.errors import HivemixError
from hivemix_core.features.terms import LARGEST_VALUE
from orchestrator.sql.columns import cell, is_missing, number
from orchestrator.sql.draft import Draft, Term
from orchestrator.sql.names import Sql
from orchestrator.sql.quoting import Value


def carry_array(sql: Draft, source: Sql, kind: str) -> Sql:
    if not sql.has("row_number"):
        piece = "array_text" if sql.has("array_text") else f"{kind}_text"
        if not sql.has(piece):
            raise HivemixError(f"{sql.dialect} cannot score an array of structs. Make it a map.")
        sql.key_parts.append(sql(piece, array=source))
    return sql.let("array", source)


def array_term(sql: Draft, array: Sql, kind: str, prefix: str = "") -> Term:
    """Each item whose name begins with `prefix`. Every call goes through the array anew."""
    key, value, alias = sql.fresh("key"), sql.fresh("value"), sql.fresh("items")
    piece = "names_items" if kind == "ids" else f"{kind}_items"
    items = sql(piece, array=array, alias=alias, key=key, value=value)
    name, conditions = sql("as_text", x=key), [sql("is_present", x=key)]
    if prefix:
        conditions.append(sql("starts_with", text=name, prefix=prefix))
    if kind == "ids":
        return Term(name, None, (items,), tuple(conditions))
    if kind == "names":
        item = name  # as text, since an imported model does not know which type its arrays have
        text = sql("trimmed", text=sql("item_value", item=item))
        name = sql("item_name", item=item)
        amount = sql("item_amount", item=item, number=_bounded(sql, number(sql, text)))
    else:
        text = cell(sql, sql("as_text", x=value))
        x = number(sql, text, value)
        amount = _bounded(sql, sql("pair_amount", x=x, missing=is_missing(sql, text, value)))
    return Term(name, amount, (items,), tuple(conditions))


def _bounded(sql: Draft, amount: Sql) -> Sql:
    return sql("bounded", x=amount, limit=LARGEST_VALUE, single=sql("single", x=amount))


def column_term(sql: Draft, array: Sql, kind: str, bias: str | None) -> Term:
    """The item that stands for the `bias` is dropped, and is a fault unless its value is 1."""
    term = array_term(sql, array, kind)
    if bias is None:
        return term
    item: dict[str, Value] = {"name": term.feature, "bias": bias, "amount": term.amount or 1.0}
    conditions = (*term.conditions, sql("is_not_the_bias", **item))
    return term._replace(amount=sql("unless_named", **item), conditions=conditions)
