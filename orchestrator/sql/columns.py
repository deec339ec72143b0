"""A recipe's columns as SQL. It must name features as `hivemix_core.features.executor` does."""

import sys
from collections.abc import Iterator

from hivemix_core.features import cells
from hivemix_core.features.executor import FLAGS, LARGEST_DECIMAL, bucket_names
from hivemix_core.features.recipe import Column
from orchestrator.sql.draft import Draft, Term, joined
from orchestrator.sql.names import Sql

_LONG_NUMBER = 1e18


def column_terms(sql: Draft, column: Column, source: Sql) -> Iterator[Term]:
    """The first term stands for the column in a cross."""
    text = sql("as_text", x=source)
    sql.key_parts.append(text)
    t, prefix = sql.let("text", cell(sql, text)), f"{column.name}#"

    def category(value: Sql, *after: Sql) -> Term:
        return Term(sql.let("feature", sql("concat", pieces=[prefix, value]), t, *after))

    match column.reading:
        case "text":
            yield category(sql("word", t=t))
        case "flag":
            yes, no = (
                [word for word in FLAGS if FLAGS[word] == flag] for flag in ("true", "false")
            )
            yield category(sql("flag", t=t, yes=yes, no=no, word=sql("word", t=t)))
        case "code":
            x, infinite = sql.let("number", number(sql, t), t), cells.INFINITIES
            word = sql("is_one_of", t=t, words=infinite)
            sql.refusals.append(sql("is_infinite", x=x, limit=sys.float_info.max, infinite=word))
            yield category(_plain_number(sql, t, x), x)
        case "whole":
            x = _quantity(sql, t, sys.float_info.max)
            yield category(_plain_number(sql, t, x), x)
            for resolution in column.edges:
                yield Term(sql.let("feature", _bucket(sql, column, resolution, x), x))
        case "decimal":
            yield from _decimal_terms(sql, column, _quantity(sql, t, LARGEST_DECIMAL))
        case "date":
            yield from _date_terms(sql, column, t)


def cell(sql: Draft, text: Sql) -> Sql:
    """Trimmed, and empty if missing."""
    return sql("cell", text=sql("trimmed", text=text), null="\\N")


def number(sql: Draft, t: Sql) -> Sql:
    return sql("number", t=t, double=sql("double", x=t))


def is_missing(sql: Draft, t: Sql) -> Sql:
    return sql("is_one_of", t=t, words=["", *cells.NOT_AVAILABLE])


def _quantity(sql: Draft, t: Sql, limit: float) -> Sql:
    x = sql.let("number", number(sql, t), t)
    sql.refusals.append(sql("is_no_quantity", x=x, limit=limit, missing=is_missing(sql, t)))
    return x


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


def _bucket(sql: Draft, column: Column, resolution: str, x: Sql) -> Sql:
    *names, last = bucket_names(column, resolution)
    # The executor rounds a number of over 18 digits its own way, and an edge can be such an id.
    edges = [e - abs(e) * 1e-15 * (abs(e) >= _LONG_NUMBER) for e in column.edges[resolution]]
    tests = (sql("below", x=x, edge=e, name=name) for e, name in zip(edges, names, strict=True))
    return sql("bucket", x=x, below=joined([Sql(""), *tests], "\n  "), last=last)


def _decimal_terms(sql: Draft, column: Column, x: Sql) -> Iterator[Term]:
    coarse, *finer = (_bucket(sql, column, resolution, x) for resolution in column.edges)
    for bucket in (sql("first_present", choices=[coarse, f"{column.name}#"]), *finer):
        yield Term(sql.let("feature", bucket, x))
    amount = sql("single", x=sql("standardised", x=x, **column.scaling))
    name = sql("if_present", x=x, name=column.name)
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
        yield Term(sql.let("feature", feature, weekday))
