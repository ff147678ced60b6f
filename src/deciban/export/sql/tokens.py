"""Sums over the tokens of a text, or the entries of a vector, in SQL."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from deciban.counts.tokens import PROPORTION_SLACK
from deciban.errors import DecibanError
from deciban.export.sql.cells import Cells
from deciban.export.sql.dialect import ITEM, ListDialect, expected
from deciban.export.sql.stages import Stages, joined
from deciban.export.texts import (
    STOPPED,
    UNKNOWN,
    Sum,
    Text,
    capitals,
    counts_once,
    members,
    plain_forms,
    ranges,
    required_counts,
    texts_of,
    token_pattern,
    token_table,
)
from deciban.export.writers import with_decomposed
from deciban.forms import TokenSum
from deciban.kernels.tokens import INVISIBLE, SPACE, VERSIONS


def token_sums(cells: Cells, forms: list[TokenSum]) -> Iterator[list[str]]:
    for text in texts_of(forms):
        yield from _text_terms(cells, text)
    yield from (_vector_terms(cells, form) for form in forms if form.measure.width)


def _text_terms(cells: Cells, text: Text) -> Iterator[list[str]]:
    """For each sum over one column's text, an expression per class."""
    sql, let = cells.sql, cells.stages.let
    if not isinstance(sql, ListDialect):
        raise DecibanError(
            f"{sql.title} has no regular expressions, so it cannot cut the text column "
            f"{text.column!r} into words. Export to another engine, or train with "
            f"--column {text.column + '=ignore'!r} (columns= in Python)."
        )
    cell = cells.read(text.column)
    words = _words(sql, cells.stages, cell, text)
    for summed in text.sums:
        rows, order = words, summed.form.measure.order
        if order > 1:
            rows = let(sql.find_each(let(sql.grams(words, order)), summed.grams, UNKNOWN))
        if counts_once(summed.form):
            rows = let(sql.distinct(rows))
        yield _terms(cells, summed.form, _totals(sql, cells.stages, rows, summed), f"{cell} <> ''")


def _totals(sql: ListDialect, stages: Stages, rows: str, summed: Sum) -> list[str]:
    """Each column of the table, summed over a list of its rows."""
    if (packed := summed.packed()) is None:
        return [sql.total(rows, values) for values in summed.table().T.tolist()]
    totals = sql.packed_totals(stages, rows, packed)
    width = packed.right.shape[1]
    return [
        joined([total, expected(sql, totals[width:], factors)]) if factors.any() else total
        for total, factors in zip(totals, packed.right.T, strict=False)
    ]


def _words(sql: ListDialect, stages: Stages, cell: str, text: Text) -> str:
    """The name of the list of the numbers of a cell's words."""
    words, mode = text.words, text.tokeniser.mode
    if VERSIONS[text.tokeniser.version].compatible:
        cell = _plain(sql, stages, cell)
    if sql.normaliser:
        cell = sql.normaliser.format(cell)
    else:
        words = with_decomposed(words)
    # lower() depends on the engine's locale, and on its reading of Σ and İ.
    upper, lower = capitals(words)
    cell = f"translate({cell}, {sql.text(upper)}, {sql.text(lower)})"
    if mode == "characters":
        cell = sql.replaced(cell, f"[{ranges(members(SPACE), sql.escape)}]+", " ")
    pattern = token_pattern(
        text.tokeniser, sql.escape, normalised=bool(sql.normaliser), run=sql.run
    )
    numbers = sql.find_each(stages.let(sql.all_matches(cell, pattern)), words, UNKNOWN)
    return stages.let(sql.without(numbers, STOPPED) if text.tokeniser.stop_words else numbers)


def _plain(sql: ListDialect, stages: Stages, cell: str) -> str:
    """The text without invisible characters, and with compatibility forms made plain."""
    forms = plain_forms()
    odd = ranges("".join(forms), sql.escape)
    cell = sql.replaced(cell, f"[{ranges(members(INVISIBLE), sql.escape)}]", "")
    pieces = stages.let(sql.all_matches(cell, f"[ -~]+|[{odd}]|[^{odd}]+"))
    place = f"position({ITEM} IN {sql.text(''.join(forms))})"
    plain = f"split_part({sql.text('§'.join(forms.values()))}, '§', CAST({place} AS INTEGER))"
    piece = f"CASE WHEN {sql.matches(ITEM, f'^[{odd}]')} THEN {plain} ELSE {ITEM} END"
    return stages.let(f"coalesce({sql.joiner}({sql.each(pieces, piece)}, ''), '')")


def _vector_terms(cells: Cells, form: TokenSum) -> list[str]:
    """An expression per class for a list column, or for a whole table of counts."""
    sql, let, width = cells.sql, cells.stages.let, form.measure.width or 0
    entries, present = cells.read(form.measure.column), "1 = 1"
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

    columns = token_table(form, np.arange(width)).T.tolist()
    return _terms(cells, form, list(map(total, columns)), present)


def _terms(cells: Cells, form: TokenSum, totals: list[str], present: str) -> list[str]:
    """The form's formula, given the sums of its table's columns over a row's tokens."""
    sql, n_classes = cells.sql, len(form.counted.rows)
    terms = totals[:n_classes]
    if form.power:
        known = f"{sql.greatest}({totals[n_classes]}, 1)"
        divisor = cells.stages.let(f"power({known}, {sql.number(form.power)})")
        terms = [f"{term} / {divisor}" for term in terms]
    if form.constant is not None:
        terms = [
            f"({term} + CASE WHEN {present} THEN {sql.number(constant)} ELSE 0 END)"
            for term, constant in zip(terms, form.constant, strict=True)
        ]
    for c, wanted in enumerate(required_counts(form)):
        terms[c] = (
            f"CASE WHEN {present} AND {totals[n_classes + 1 + c]} < {wanted} "
            f"THEN {sql.number(-math.inf)} ELSE {terms[c]} END"
        )
    return terms
