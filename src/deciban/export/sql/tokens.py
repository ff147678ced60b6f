"""Sums over the tokens of a text, or the entries of a vector, in SQL."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from deciban.counts.tokens import PROPORTION_SLACK
from deciban.errors import DecibanError
from deciban.export.cells import entry_columns, with_decomposed
from deciban.export.characters import members, ranges
from deciban.export.sql.cells import Cells
from deciban.export.sql.dialect import ListDialect
from deciban.export.sql.stages import Stages, joined
from deciban.export.texts import (
    STOPPED,
    UNKNOWN,
    Text,
    capitals,
    counts_once,
    token_pattern,
    token_table,
)
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats
from deciban.kernels.tokens import SPACE

# Each entry is a column of a subquery, and PostgreSQL allows few more.
_WIDEST_VECTOR = 1500


def text_terms(cells: Cells, text: Text) -> Iterator[list[str]]:
    """For each sum over one column's text, an expression per class."""
    sql, let = cells.sql, cells.stages.let
    if not isinstance(sql, ListDialect):
        raise DecibanError(
            f"{sql.title} has no regular expressions, so it cannot cut the text column "
            f"{text.column!r} into words. Export to another engine, or train with "
            f"--column {text.column + '=ignore'!r} (columns= in Python)."
        )
    cell = let(f"coalesce({sql.as_text(sql.cell(text.column))}, '')")
    words = _words(sql, cells.stages, cell, text)
    for summed in text.sums:
        rows, order = words, summed.form.measure.order
        if order > 1:
            rows = let(sql.find_each(let(sql.grams(words, order)), summed.grams, UNKNOWN))
        if counts_once(summed.form):
            rows = let(sql.distinct(rows))
        yield _terms(cells, summed.form, summed.table, partial(sql.total, rows), f"{cell} <> ''")


def _words(sql: ListDialect, stages: Stages, cell: str, text: Text) -> str:
    """The name of the list of the numbers of a cell's words."""
    words, mode = text.words, text.tokeniser.mode
    if sql.normaliser:
        cell = sql.normaliser.format(cell)
    else:
        words = with_decomposed(words)
    # lower() depends on the engine's locale, and on its reading of Σ and İ.
    upper, lower = capitals(words)
    cell = f"translate({cell}, {sql.text(upper)}, {sql.text(lower)})"
    if mode == "characters":
        cell = sql.replaced(cell, f"[{ranges(members(SPACE), sql.escape)}]+", " ")
    pattern = token_pattern(mode, sql.escape, normalised=bool(sql.normaliser), run=sql.run)
    numbers = sql.find_each(stages.let(sql.all_matches(cell, pattern)), words, UNKNOWN)
    return stages.let(sql.without(numbers, STOPPED) if text.tokeniser.stop_words else numbers)


def vector_terms(cells: Cells, form: TokenSum) -> list[str]:
    """An expression per class for a list column, or for a whole table of counts."""
    sql, let, width = cells.sql, cells.stages.let, form.measure.width or 0
    if width > _WIDEST_VECTOR:
        raise DecibanError(
            f"The vector {form.measure.column!r} has {width:,} entries, and a query can hold "
            f"{_WIDEST_VECTOR:,}. Export to ONNX, or train on the text that was counted."
        )
    entries, present = _entries(cells, form.measure.column, width), "1 = 1"
    amounts = [sql.number(1)] * width if counts_once(form) else entries
    used = [f"{entry} > 0" for entry in entries]
    if form.measure.weighting == "log":
        whole = let(joined(entries))
        present = let(f"{joined(used, ' AND ')} AND abs({whole} - 1) <= {PROPORTION_SLACK}")
        amounts, used = [f"ln({whole} / {entry})" for entry in entries], [present] * width

    def total(values: Sequence[float]) -> str:
        terms = [
            f"CASE WHEN {use} THEN {amount} * {sql.number(value)} ELSE 0 END"
            for use, amount, value in zip(used, amounts, values, strict=True)
        ]
        return joined(terms)

    return _terms(cells, form, token_table(form, np.arange(width)), total, present)


def _entries(cells: Cells, name: str, width: int) -> list[str]:
    """Each entry of a vector, with 0 for what is missing or not finite."""
    sql, stages = cells.sql, cells.stages
    if cells.schema.spread:
        columns = entry_columns(cells.schema)
        values = [(column.name, stages.let(cells.raw_number(column))) for column in columns]
    else:
        cell = sql.cell(name)
        length = f"coalesce({sql.length(cell)}, 0)"
        refusal = cells.refusal(name, cell, f"Give every list {width} entries.")
        wrong = stages.let(f"CASE WHEN {length} IN (0, {width}) THEN 0 ELSE {refusal} END")
        items = [sql.as_double(sql.item(cell, str(place + 1))) for place in range(width)]
        values = [(name, stages.let(f"{wrong} + coalesce({item}, 0)")) for item in items]
    return [
        stages.let(
            f"CASE WHEN {x} >= 0 AND {cells.is_finite(x)} THEN {x} WHEN {cells.is_finite(x)} "
            f"THEN {cells.refusal(column, x, 'Counts cannot be negative.')} ELSE 0 END"
        )
        for column, x in values
    ]


def _terms(
    cells: Cells,
    form: TokenSum,
    table: Floats,
    total: Callable[[Sequence[float]], str],
    present: str,
) -> list[str]:
    """The form's formula, given how to sum a column of its table over a row's tokens."""
    sql, n_classes, columns = cells.sql, len(form.counted.rows), table.T.tolist()
    terms = [total(values) for values in columns[:n_classes]]
    if form.power:
        known = f"{sql.greatest}({total(columns[n_classes])}, 1)"
        divisor = cells.stages.let(f"power({known}, {sql.number(form.power)})")
        terms = [f"{term} / {divisor}" for term in terms]
    if form.constant is not None:
        terms = [
            f"({term} + CASE WHEN {present} THEN {sql.number(constant)} ELSE 0 END)"
            for term, constant in zip(terms, form.constant, strict=True)
        ]
    for c, required in enumerate(columns[n_classes + 1 :]):
        terms[c] = (
            f"CASE WHEN {present} AND {total(required)} < {sum(required)} "
            f"THEN {sql.number(-math.inf)} ELSE {terms[c]} END"
        )
    return terms
