"""A scorer as one SELECT."""

import hashlib
import os
import re
from collections.abc import Sequence
from typing import Any

from deciban.errors import DecibanError, suggestion
from deciban.export.cells import refuse_unwritable
from deciban.export.sql.dialect import Dialect, case
from deciban.export.sql.engines import DuckDB, PostgreSQL, Spark, SQLite
from deciban.export.sql.query import Query
from deciban.export.sql.related import with_summaries
from deciban.export.sql.stages import joined
from deciban.export.writers import FORMS, check_writers, where
from deciban.model.answers import AmountAnswers, Answers, TagAnswers, label_array, refuse_collisions
from deciban.tables.atomic import atomic_write

# A name is matched only so that a quote within it starts no literal.
_CONSTANT = re.compile(r""""[^"]*"|`[^`]*`|(?P<literal>E?(?:'[^']*')+)(?:::(?P<type>[\w\[\]]+))?""")
_LONG_CONSTANT = 1000

DIALECTS = {sql.title.lower(): sql for sql in (DuckDB(), PostgreSQL(), Spark(), SQLite())}
ALIASES = {"postgres": "postgresql"}


def _dialect(name: str) -> Dialect:
    key = str(name).lower()
    key = ALIASES.get(key, key)
    if key not in DIALECTS:
        raise DecibanError(f"The SQL dialect {name!r} is unknown. {suggestion(name, DIALECTS)}")
    return DIALECTS[key]


def to_sql(answers: Answers, table: str | Sequence[str], dialect: str, prefix: str) -> str:
    """The query that adds the prediction and the probabilities to every row of a table."""
    sql, scorer, schema = _dialect(dialect), answers.scorer, answers.scorer.schema
    inputs = schema.input_names if schema.spread else [column.name for column in schema.used]
    outputs = answers.names(prefix)
    refuse_collisions(outputs, [*schema.input_names, *schema.order])
    parts = table.split(".") if isinstance(table, str) else table
    is_list = isinstance(parts, list | tuple) and parts
    if not (is_list and all(isinstance(part, str) and part for part in parts)):
        raise DecibanError(
            f"The table is {table!r}. Give its name, such as 'tickets' or 'support.tickets', "
            "or a list of the name's parts."
        )
    refuse_unwritable([*parts, *inputs, *outputs])
    _check_names(sql, inputs, outputs)
    source = ".".join(map(sql.name, parts))
    if schema.related:
        source = with_summaries(sql, parts, schema.related)
    check_writers(scorer, FORMS, vars(Query), sql.title)
    passed, values, rest = _answered(Query(sql, scorer), source, answers)
    added = [f"{value} AS {sql.name(name)}" for value, name in zip(values, outputs, strict=True)]
    return "SELECT " + ",\n  ".join([passed, *added]) + f"\nFROM {rest}"


def _answered(query: Query, source: str, answers: Answers) -> tuple[str, list[str], str]:
    """`Dialect.select`, with the output columns. Only numbers come out of the stages."""
    sql, (prediction, p, interval) = query.sql, query.outputs(answers)
    results, labels = [prediction, p], dict[int, Sequence[Any]]()
    if isinstance(answers, TagAnswers):
        results = [p]
    elif isinstance(answers, AmountAnswers):
        results, means = [*map(query.named, [prediction, *interval])], answers.steps.means
        if answers.grades:
            labels = {at + 1: answers.grades for at in range(len(results))}
            nearest = [amount.edges_below((means[1:] + means[:-1]) / 2) for amount in results]
            results = [results[0], *nearest, p]
    else:
        labels = {0: answers.scorer.classes}
    names = [name for result in results for name in query.named(result).parts]
    passed, found, rest = sql.select(source, query.stages, names)
    values = [_label(sql, x, labels[at]) if at in labels else x for at, x in enumerate(found)]
    if isinstance(answers, TagAnswers):
        tags = query.of(*(sql.text(f"{answers.separator}{tag}") for tag in answers.tags))
        given = where(query.of(*found) >= answers.thresholds, tags, query.of(sql.text("")))
        values.insert(0, f"substr({joined(given.parts, ' || ')}, {len(answers.separator) + 1})")
    return passed, values, rest


def _label(sql: Dialect, position: str, classes: Sequence[Any]) -> str:
    """The label at a position, of the type that `deciban predict` writes."""
    labels = label_array(classes).to_pylist()
    literal: Any = {str: sql.text, float: sql.exact}.get(type(labels[0]), str)
    return case(position, enumerate(map(literal, labels)))


def without_tables(query: str, dialect: str, path: str | os.PathLike[str]) -> str:
    """Write the statements that store the long constants, and return a query that uses them.

    A constant is named after its content, so a query can never read another model's tables.
    """
    sql, statements = _dialect(dialect), {}

    def replaced(match: re.Match[str]) -> str:
        if len(match["literal"] or "") < _LONG_CONSTANT:
            return match[0]
        if sql.stored is None:
            raise DecibanError(
                f"{sql.title} cannot store a model's tables. Export the whole query."
            )
        name = f"deciban_{hashlib.sha256(match[0].encode()).hexdigest()[:16]}"
        parts = {"name": name, "constant": match[0], "kind": match["type"] or "text"}
        statements[name], use = (template.format(**parts) for template in sql.stored)
        return use

    query = _CONSTANT.sub(replaced, query)
    with atomic_write(path) as file:
        file.writelines(f"{statement};\n".encode() for statement in statements.values())
    return query


def _check_names(sql: Dialect, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if sql.most_columns and len(inputs) + len(outputs) > sql.most_columns:
        raise DecibanError(
            f"The query would give {len(inputs) + len(outputs):,} columns, and {sql.title} allows "
            f"{sql.most_columns:,}. Ignore some columns, or export to DuckDB, Spark or ONNX."
        )
    for name in outputs:
        if sql.longest_name and len(name.encode()) > sql.longest_name:
            raise DecibanError(
                f"The output column {name!r} is longer than the {sql.longest_name} bytes that "
                f"{sql.title} allows. Shorten the label, or the --prefix (prefix= in Python)."
            )
    seen: dict[str, str] = {}
    for name in [*inputs, *outputs]:
        if (other := seen.get(sql.identity(name))) is not None:
            raise DecibanError(
                f"{sql.title} cannot tell the columns {other!r} and {name!r} apart, whatever the "
                "prefix. Rename one of those columns or labels, and train again."
            )
        seen[sql.identity(name)] = name
