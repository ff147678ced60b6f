"""A scorer as one SELECT."""

import hashlib
import os
import re
from collections.abc import Sequence

from deciban.errors import DecibanError, suggestion
from deciban.export.sql.answers import ANSWERS
from deciban.export.sql.dialect import Dialect
from deciban.export.sql.duckdb import DuckDB
from deciban.export.sql.forms import scores
from deciban.export.sql.postgresql import PostgreSQL
from deciban.export.sql.related import with_summaries
from deciban.export.sql.spark import Spark
from deciban.export.sql.sqlite import SQLite
from deciban.export.sql.stages import Stages
from deciban.export.writers import entry_columns, refuse_unwritable
from deciban.model.answers import Answers
from deciban.model.outputs import refuse_collisions
from deciban.tables import atomic_write

# A name is matched only so that a quote within it starts no literal.
_CONSTANT = re.compile(r""""[^"]*"|`[^`]*`|(?P<literal>E?(?:'[^']*')+)(?:::(?P<type>[\w\[\]]+))?""")
_LONG_CONSTANT = 1000

DIALECTS: dict[str, Dialect] = {
    "duckdb": DuckDB(),
    "postgresql": PostgreSQL(),
    "spark": Spark(),
    "sqlite": SQLite(),
}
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
    inputs = [column.name for column in entry_columns(schema)]
    outputs = answers.names(prefix)
    refuse_collisions(outputs, [*schema.input_names, *schema.order])
    parts = _parts(table)
    refuse_unwritable([*parts, *inputs, *outputs])
    _check_names(sql, inputs, outputs)
    source = ".".join(map(sql.name, parts))
    if schema.related:
        source = with_summaries(sql, parts, schema.related)

    stages = Stages()
    results, finish = ANSWERS[type(answers)](sql, stages, scores(sql, stages, scorer), answers)
    passed, found, rest = sql.select(source, stages.leading_to(results), results)
    values = finish(found)
    added = [f"{value} AS {sql.name(name)}" for value, name in zip(values, outputs, strict=True)]
    return "SELECT " + ",\n  ".join([passed, *added]) + f"\nFROM {rest}"


def without_tables(query: str, dialect: str, path: str | os.PathLike[str]) -> str:
    """Write the statements that store the long constants, and return a query that uses them.

    A constant is named after its content, so a query can never read another model's tables.
    """
    sql, statements = _dialect(dialect), {}

    def replaced(match: re.Match[str]) -> str:
        if len(match["literal"] or "") < _LONG_CONSTANT:
            return match[0]
        name = f"deciban_{hashlib.sha256(match[0].encode()).hexdigest()[:16]}"
        statements[name], use = sql.stored(name, match[0], match["type"])
        return use

    query = _CONSTANT.sub(replaced, query)
    with atomic_write(path) as file:
        file.writelines(f"{statement};\n".encode() for statement in statements.values())
    return query


def _is_name(part: object) -> bool:
    return isinstance(part, str) and part != ""


def _parts(table: str | Sequence[str]) -> Sequence[str]:
    parts = table.split(".") if isinstance(table, str) else table
    if not (isinstance(parts, list | tuple) and parts and all(map(_is_name, parts))):
        raise DecibanError(
            f"The table is {table!r}. Give its name, such as 'tickets' or 'support.tickets', "
            "or a list of the name's parts."
        )
    return parts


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
