"""A recipe's columns as SQL. It must name features as `hivemix_core.features.executor` does."""

import sys
from collections.abc import Callable, Iterator

from hivemix_core.features import cells
from hivemix_core.features.executor import FLAGS, LARGEST_DECIMAL
from hivemix_core.features.recipe import Column
from orchestrator.sql.draft import Draft, Term, joined
from orchestrator.sql.names import Sql

Namer = Callable[[str], str | int]

_LONG_NUMBER = 1e18
_WHOLE_TYPES = ["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UINTEGER", "UBIGINT"]
_NUMBER_TYPES = [*_WHOLE_TYPES, "DOUBLE"]  # a FLOAT is the number that it prints as


def column_terms(sql: Draft, column: Column, source: Sql, is_crossed: bool) -> Iterator[Term]:
    """The first term stands for the column in a cross."""
    text = sql("as_text", x=source)
    sql.key_parts.append(text)
    t, prefix = sql.let("text", cell(sql, text)), f"{column.name}#"
    may_be_typed = sql.has("if_typed") and column.reading in ("code", "whole", "decimal")
    raw = sql.let("cell", source) if may_be_typed else None

    def category(value: Sql, *after: Sql) -> Term:
        feature = sql.let("feature", sql("concat", pieces=[prefix, value]), t, *after)
        return Term(feature, prefix=prefix)

    match column.reading:
        case "text":
            yield category(sql("word", t=t))
        case "flag":
            yes, no = (
                [word for word in FLAGS if FLAGS[word] == flag] for flag in ("true", "false")
            )
            yield category(sql("flag", t=t, yes=yes, no=no, word=sql("word", t=t)))
        case "code":
            x = sql.let("number", number(sql, t, raw), t)
            word = _if_typed(sql, raw, Sql("false"), sql("is_one_of", t=t, words=cells.INFINITIES))
            sql.refusals.append(sql("is_infinite", x=x, limit=sys.float_info.max, infinite=word))
            yield category(_number_name(sql, t, x, raw), x)
        case "whole":
            x = _quantity(sql, t, raw, sys.float_info.max)
            yield category(_number_name(sql, t, x, raw), x)
            for resolution in column.edges:
                yield Term(sql.let("feature", _bucket(sql, column, resolution, x, sql.known), x))
        case "decimal":
            x = _quantity(sql, t, raw, LARGEST_DECIMAL)
            yield from _decimal_terms(sql, column, x, is_crossed)
        case "date":
            yield from _date_terms(sql, column, t)


def cell(sql: Draft, text: Sql) -> Sql:
    """Trimmed, and empty if missing."""
    return sql("cell", text=sql("trimmed", text=text), null="\\N")


def number(sql: Draft, t: Sql, raw: Sql | None = None) -> Sql:
    """`raw` is the cell that `t` is the text of."""
    of_text = sql("number", t=t, double=sql("double", x=t))
    if not (raw and sql.has("if_typed")):
        return of_text
    return _if_typed(sql, raw, sql("typed_number", cell=raw), of_text)


def is_missing(sql: Draft, t: Sql, raw: Sql | None = None) -> Sql:
    """For a cell that holds no number."""
    of_text = sql("is_one_of", t=t, words=["", *cells.NOT_AVAILABLE])
    return _if_typed(sql, raw, Sql("true"), of_text)


def _if_typed(sql: Draft, raw: Sql | None, typed: Sql, otherwise: Sql) -> Sql:
    if not (raw and sql.has("if_typed")):
        return otherwise
    return sql("if_typed", cell=raw, types=_NUMBER_TYPES, typed=typed, otherwise=otherwise)


def _quantity(sql: Draft, t: Sql, raw: Sql | None, limit: float) -> Sql:
    x = sql.let("number", number(sql, t, raw), t)
    sql.refusals.append(sql("is_no_quantity", x=x, limit=limit, missing=is_missing(sql, t, raw)))
    return x


def _number_name(sql: Draft, t: Sql, x: Sql, raw: Sql | None) -> Sql:
    of_text = _plain_number(sql, t, x)
    if not raw:
        return of_text
    types = {"types": _NUMBER_TYPES, "wholes": _WHOLE_TYPES}
    return sql("typed_name", cell=raw, x=x, otherwise=of_text, **types)


def _plain_number(sql: Draft, t: Sql, x: Sql) -> Sql:
    zeros, exponent = cells.MOST_ZEROS, sql("exponent", t=t)
    return sql(
        "plain_number",
        t=t,
        x=x,
        missing=is_missing(sql, t),
        word=sql("word", t=t),
        zeros=zeros,
        exponent=exponent,
        digits=sql("digits", t=t, zeros=zeros),
        point=sql("point", t=t, zeros=zeros, exponent=exponent),
    )


def _bucket(sql: Draft, column: Column, resolution: str, x: Sql, named: Namer) -> Sql:
    *names, last = map(named, column.bucket_names[resolution])
    # The executor rounds a number of over 18 digits its own way, and an edge can be such an id.
    edges = [e - abs(e) * 1e-15 * (abs(e) >= _LONG_NUMBER) for e in column.edges[resolution]]
    tests = (sql("below", x=x, edge=e, name=name) for e, name in zip(edges, names, strict=True))
    return sql("bucket", x=x, below=joined([Sql(""), *tests], "\n  "), last=last)


def _decimal_terms(sql: Draft, column: Column, x: Sql, is_crossed: bool) -> Iterator[Term]:
    coarse, *finer = column.edges
    named: Namer = str if is_crossed else sql.known
    choices = _bucket(sql, column, coarse, x, named), named(f"{column.name}#")
    leading = sql.let("feature", sql("first_present", choices=choices), x)
    yield Term(leading, prefix=column.name if is_crossed else None)
    for resolution in finer:
        yield Term(sql.let("feature", _bucket(sql, column, resolution, x, sql.known), x))
    amount = sql("single", x=sql("standardised", x=x, **column.scaling))
    name = sql("if_present", x=x, name=sql.known(column.name))
    yield Term(sql.let("feature", name, x), sql.let("amount", amount, x))


def _date_terms(sql: Draft, column: Column, t: Sql) -> Iterator[Term]:
    fields = (sql.let("field", sql("date_field", t=t, group=group), t) for group in range(1, 5))
    first, mark, second, third = fields
    hour = sql.let("hour", sql("hour", t=t, clock=sql("clock_hour", t=t)), t)
    otherwise = {True: "dmy", False: "mdy", None: ""}[column.day_first]
    choice = sql("date_order", first=first, mark=mark, second=second, otherwise=otherwise)
    order = sql.let("order", choice, first)

    def part(ymd: Sql, dmy: Sql, mdy: Sql) -> dict[str, Sql]:
        text = sql("date_part", order=order, ymd=ymd, dmy=dmy, mdy=mdy)
        return {"text": text, "whole": sql("whole", text=text)}

    year = sql.let("year", sql("year", **part(first, third, third)), order)
    month = sql.let("month", sql("month", **part(second, second, first)), order)
    day = sql.let("day", part(third, first, second)["whole"], order)
    from_march = sql.let("year", sql("year_from_march", year=year, month=month), year)
    weekday = sql.let("weekday", sql("weekday", year=from_march, month=month, day=day), from_march)
    sql.refusals.append(sql("is_no_date", t=t, first=first, month=month, day=day, hour=hour))

    def named(name: str, x: Sql, when: Sql) -> Sql:
        return sql("numbered", prefix=f"{column.name}@{name}#", x=x, when=when)

    choices = named("weekday", weekday, day), named("hour", hour, hour), f"{column.name}#"
    others = named("hour", hour, day), named("day", day, day), named("month", month, day)
    for feature in (sql("first_present", choices=choices), *others):
        yield Term(sql.let("feature", feature, weekday), prefix=column.name)
