"""The formulas' values as SQL expressions, and the sums over a text's tokens."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.errors import DecibanError
from deciban.export import texts
from deciban.export.cells import with_decomposed
from deciban.export.sql.dialect import ITEM, Dialect, case, spelled
from deciban.export.sql.stages import Stages, joined
from deciban.export.texts import STOPPED, UNKNOWN, Text, members, ranges
from deciban.export.writers import OPERATORS, Value, Writer, where
from deciban.kernels.arrays import Floats
from deciban.kernels.tokens import INVISIBLE, SPACE, VERSIONS
from deciban.model import Scorer

# Where a subquery's columns are limited, the terms are added up after about this many names.
_NAMES_AT_ONCE = 400


@dataclass(eq=False)
class Expressions(Value):
    """An expression on a row for each column."""

    query: "Query"
    parts: list[str]

    def apply(self, operator: str, *inputs: Any) -> Any:
        return self.query.each(OPERATORS[operator][1], *inputs)

    def __matmul__(self, matrix: Floats) -> Any:
        number, sums = self.query.sql.number, []
        for factors in matrix.T.tolist():
            each = zip(self.parts, factors, strict=True)
            terms = [x if n == 1 else f"{x} * {number(n)}" for x, n in each if n]
            sums.append(joined(terms or [number(0)]))
        return self.query.of(*sums)

    def __getitem__(self, at: Any) -> Any:
        return self.query.of(*np.array(self.parts, object)[at])

    def astype(self, dtype: type) -> Any:
        return where(self, 1, 0)

    def sum(self) -> Any:
        return self.query.of(joined(self.parts or ["0"]))

    def all(self) -> Any:
        return self.query.of(joined(self.parts, " AND "))

    def max(self) -> Any:
        return self.query.of(joined(self.parts, ", ", f"{self.query.sql.greatest}("))

    def argmax(self) -> Any:
        return self.query.of(case(self.max(), ((x, at) for at, x in enumerate(self.parts))))

    def rows_of(self, table: Floats) -> Any:
        return self.query.of(*(self.query.sql.element(x, str(self)) for x in table.T.tolist()))

    def edges_below(self, edges: Sequence[float]) -> Any:
        return self.query.of(self.query.sql.count_below(edges, str(self)) if len(edges) else "0")

    def __str__(self) -> str:
        (only,) = self.parts
        return only


class Query(Writer):
    def __init__(self, sql: Dialect, scorer: Scorer) -> None:
        super().__init__(scorer)
        self.sql, self.stages = sql, Stages()
        self.let = self.stages.let

    def of(self, *parts: str) -> Any:
        return Expressions(self, list(parts))

    def each(self, template: str, *inputs: Any) -> Any:
        """The template for each column of some values and constants, which are broadcast."""
        columns = np.broadcast(*(np.array(self._spelled(x), object) for x in inputs))
        return self.of(*(template.format(*column, sql=self.sql) for column in columns))

    def _spelled(self, value: Any) -> list[str]:
        if isinstance(value, Expressions):
            return value.parts
        short = {0: "0", 1: "1", 2: "2"}
        number = str if isinstance(value, int) else self.sql.number
        return ["NULL" if x != x else short.get(x) or number(x) for x in np.ravel(value).tolist()]

    def named(self, value: Any) -> Any:
        return self.of(*map(self.let, value.parts))

    def exact(self, constants: Any) -> Any:
        return self.of(*map(self.sql.exact, np.ravel(constants).tolist()))

    def add_up(self, constants: Floats, terms: Iterable[Any]) -> Any:
        sums = [[self.sql.number(constant)] for constant in constants]
        for term in terms:
            for so_far, part in zip(sums, term.parts, strict=True):
                so_far.append(part)
            if self.sql.most_columns and self.stages.width > _NAMES_AT_ONCE:
                sums = [[self.let(joined(so_far))] for so_far in sums]
                self.stages.flush()
                self.known.clear()
        return self.named(self.of(*map(joined, sums)))

    def parabola(self, d: Any, constant: Floats, slope: Floats, scale: Floats) -> Any:
        value = super().parabola(d, constant, slope, scale)
        if not (self.sql.checks_range and (slope.any() or scale.any())):
            return value
        # The library lets a term fade to 0 or grow to infinity, where this engine would stop.
        with np.errstate(all="ignore"):
            near, largest = 1e-100 / np.maximum(abs(slope), abs(scale)), sys.float_info.max
            far = np.where(scale, largest**0.5 / abs(scale), largest / abs(slope))
        beyond = -np.inf if scale.all() else d * np.copysign(np.inf, slope)
        if scale.any() and not scale.all():
            beyond = where(self.exact(scale) == 0, beyond, -np.inf)
        return where(abs(d) < near, constant, where(abs(d) >= far, beyond, value))

    def totals(self, text: Text) -> Iterator[Any]:
        sql, let = self.sql, self.let
        if not sql.has_patterns:
            raise DecibanError(
                f"{sql.title} has no regular expressions, so it cannot cut the text column "
                f"{text.column!r} into words. Export to another engine, or train with "
                f"--column {text.column + '=ignore'!r} (columns= in Python)."
            )
        words = self._words(self.read(text.column), text)
        for summed in text.sums:
            rows, order = words, summed.form.measure.order
            if order > 1:
                rows = let(sql.find_each(let(sql.grams(words, order)), summed.grams, UNKNOWN))
            if texts.counts_once(summed.form):
                rows = let(sql.distinct(rows))
            if (packed := summed.packed()) is None:
                columns = texts.token_table(summed.form, summed.ids).T.tolist()
                yield self.of(*(sql.total(rows, sql.doubles(spelled(x))) for x in columns))
                continue
            listed, width = let(sql.packed_totals(self.stages, rows, packed)), packed.right.shape[1]
            totals = self.of(*(sql.nth(listed, at) for at in range(len(packed.firsts))))
            yield totals[:width] + totals[width:] @ packed.right

    def _words(self, cell: str, text: Text) -> str:
        """The name of the list of the numbers of a cell's words."""
        sql, tokeniser, normalised = self.sql, text.tokeniser, self.sql.normalised
        if VERSIONS[tokeniser.version].compatible:
            cell = self._plain(cell)
        words = text.words if normalised else with_decomposed(text.words)
        # lower() depends on the engine's locale, and on its reading of Σ and İ.
        upper, lower = map(sql.text, texts.capitals(words))
        cell = f"translate({normalised(cell) if normalised else cell}, {upper}, {lower})"
        if tokeniser.mode == "characters":
            cell = sql.replaced(cell, f"[{ranges(members(SPACE), sql.escape)}]+", " ")
        token = texts.token_pattern(tokeniser, sql.escape, normalised=bool(normalised), run=sql.run)
        numbers = sql.find_each(self.let(sql.all_matches(cell, sql.text(token))), words, UNKNOWN)
        return self.let(sql.without(numbers, STOPPED) if tokeniser.stop_words else numbers)

    def _plain(self, cell: str) -> str:
        """The text without invisible characters, and with compatibility forms made plain."""
        sql, forms = self.sql, texts.plain_forms()
        odd = ranges("".join(forms), sql.escape)
        cell = sql.replaced(cell, f"[{ranges(members(INVISIBLE), sql.escape)}]", "")
        pieces = self.let(sql.all_matches(cell, sql.text(f"[ -~]+|[{odd}]|[^{odd}]+")))
        place = f"position({ITEM} IN {sql.text(''.join(forms))})"
        plain = f"split_part({sql.text('§'.join(forms.values()))}, '§', CAST({place} AS INTEGER))"
        piece = f"CASE WHEN {sql.matches(ITEM, sql.text(f'^[{odd}]'))} THEN {plain} ELSE {ITEM} END"
        return self.let(f"coalesce({sql.end_to_end(sql.each(pieces, piece))}, '')")
