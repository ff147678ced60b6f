"""The joins that add a model's summaries of related tables to the main table."""

import math
from collections.abc import Sequence

from deciban.errors import DecibanError
from deciban.export.sql.dialect import Dialect, case
from deciban.tables.related_schema import MOST_TEXTS, EventColumn, Relation, Summary
from deciban.tables.values import BOOLEANS

_AGGREGATES = {"sum": "sum", "mean": "avg", "least": "min", "greatest": "max"}
_OF_NO_EVENTS = {"count": "0", "days": "0", "sum": "0", "words": "''"}


def with_summaries(sql: Dialect, table: Sequence[str], relations: Sequence[Relation]) -> str:
    """The main table as a subquery. Each related table is the one of its name, in that schema."""
    if sql.title not in ("DuckDB", "PostgreSQL"):
        raise DecibanError(
            f"The model has related tables, which a query for {sql.title} cannot join. "
            "Export to DuckDB or PostgreSQL."
        )
    main = ".".join(map(sql.name, table))
    columns, joins = ["m.*"], []
    for number, relation in enumerate(relations):
        events = ".".join(map(sql.name, [*table[:-1], relation.name]))
        key = _key(sql, f"m.{sql.name(relation.on[0])}", relation)
        cut_off = _time(sql, "m", relation.until, relation)
        rows = f"SELECT DISTINCT {key} AS k, {cut_off} AS cut FROM {main} AS m"
        own = f"r{number}"
        joins.append(
            f"LEFT JOIN ({_grouped(sql, rows, events, relation)}) AS {own} "
            f"ON {own}.k = {key} AND {own}.cut = {cut_off}"
        )
        for at, summary in enumerate(relation.summaries):
            empty = _OF_NO_EVENTS.get(summary.statistic, "NULL")
            columns.append(f"coalesce({own}.s{at}, {empty}) AS {sql.name(summary.name)}")
    return "(SELECT " + ",\n  ".join(columns) + f"\nFROM {main} AS m\n" + "\n".join(joins) + ")"


def _grouped(sql: Dialect, rows: str, events: str, relation: Relation) -> str:
    """The summaries for each key and cut-off among the `rows`."""
    unit, time = sql.number(relation.unit), _time(sql, "e", relation.time, relation)
    age = f"(r.cut - {time}) / {unit}" if relation.time else sql.number(1)
    names = {column.name: f"c{at}" for at, column in enumerate(relation.columns)}
    cells = [f"{_cell(sql, column)} AS {names[column.name]}" for column in relation.columns]
    key = _key(sql, f"e.{sql.name(relation.on[1])}", relation)
    summaries = [
        f"{_summary(sql, summary, names, relation.decimals(summary))} AS s{at}"
        for at, summary in enumerate(relation.summaries)
    ]
    pairs = ",\n  ".join(["r.k", "r.cut", f"{age} AS age", *cells])
    # The OFFSET stops the engine from reading a cell again for each summary that uses it.
    return (
        "SELECT " + ",\n  ".join(["k", "cut", *summaries]) + f"\nFROM (SELECT {pairs}"
        f"\nFROM ({rows}) AS r JOIN {events} AS e ON r.k = {key} WHERE {age} > 0 OFFSET 0) AS p"
        "\nGROUP BY k, cut"
    )


def _summary(sql: Dialect, summary: Summary, names: dict[str, str], decimals: int) -> str:
    statistic, x = summary.statistic, names[summary.column] if summary.column else "age"
    tests = [f"{x} IS NOT NULL"]
    if summary.where is not None:
        tests.append(f"{names[summary.where[0]]} = {sql.text(summary.where[1])}")
    if summary.window is not None:
        tests.append(f"age <= {sql.exact(summary.window)}")
    only = f"FILTER (WHERE {' AND '.join(tests)})"
    if statistic == "count":
        return f"count(*) {only}"
    if statistic == "days":
        return "count(DISTINCT ceil(age))"
    if statistic == "last":
        return f"(array_agg({x} ORDER BY age, {x} DESC) {only})[1]"
    if statistic == "words":
        latest = f"(array_agg({x} ORDER BY age, {x}) {only})[1:{MOST_TEXTS}]"
        return f"array_to_string({latest}, chr(10))"
    value = f"{_AGGREGATES[statistic]}({x}) {only}"
    if statistic in ("sum", "mean"):
        scale = sql.number(10.0**decimals)
        return f"round({value} * {scale}) / {scale}"
    return value


def _level(sql: Dialect, cell: str) -> str:
    text = sql.without_zero_fraction(sql.trimmed(sql.as_text(cell)))
    return f"nullif({text}, '')"


def _key(sql: Dialect, cell: str, relation: Relation) -> str:
    text = _level(sql, cell)
    unpadded = f"regexp_replace({text}, '^0+([0-9]+)$', {sql.text(sql.first_group)})"
    return unpadded if relation.numeric_keys else text


def _time(sql: Dialect, table: str, column: str | None, relation: Relation) -> str:
    if column is None:
        return sql.number(0)
    cell = f"{table}.{sql.name(column)}"
    if not relation.dated:
        return sql.typed_number(cell)
    # A time without a zone is in UTC, whatever the session's zone is.
    text = sql.iso(cell)
    zoned = f"extract(epoch FROM CAST({text} AS timestamptz))"
    has_zone = f"{text} LIKE '%Z' OR replace(substr({text}, 12), '-', '+') LIKE '%+%'"
    return sql.as_double(f"CASE WHEN {has_zone} THEN {zoned} ELSE {sql.seconds(text)} END")


def _cell(sql: Dialect, column: EventColumn) -> str:
    cell = f"e.{sql.name(column.name)}"
    if column.kind == "number":
        x = sql.shortest(cell)
        return f"CASE WHEN abs({x}) < {sql.number(math.inf)} THEN {x} END"
    level = _level(sql, cell)
    if column.kind == "boolean":
        words = {**BOOLEANS, "0": 0.0, "1": 1.0}.items()
        return case(f"lower({level})", ((f"'{word}'", sql.number(value)) for word, value in words))
    cases = " ".join(f"WHEN '{w}' THEN '{w.lower()}'" for w in ("True", "TRUE", "False", "FALSE"))
    return f"CASE {level} {cases} ELSE {level} END"
