"""Writing a query: the formulas' values as SQL expressions, and cells read as the library does.

The types of the columns are not known until the query runs, so it asks for them. Text that only
the library could read, such as $1,200 or 3/4/24, stops the query.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts.axes import Levels
from deciban.errors import DecibanError
from deciban.export import cells, texts
from deciban.export.sql.dialect import ITEM, Dialect, case, spelled
from deciban.export.sql.stages import Stages, joined
from deciban.export.texts import STOPPED, UNKNOWN, Text, members, ranges
from deciban.export.writers import OPERATORS, Value, Writer, where
from deciban.kernels.arrays import Floats
from deciban.kernels.tokens import INVISIBLE, SPACE, VERSIONS
from deciban.model import Scorer
from deciban.tables import Column
from deciban.tables.kinds.date import DAY
from deciban.tables.kinds.text import DIGITS, JOINER
from deciban.tables.values import BOOLEANS, spell

# Where a subquery's columns are limited, the terms are added up after about this many names.
_NAMES_AT_ONCE = 400
# Each entry is a column of a subquery, and PostgreSQL allows few more.
_WIDEST_VECTOR = 1500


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
        words = text.words if normalised else cells.with_decomposed(text.words)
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

    def _cell(self, column: Column) -> tuple[str, str]:
        """The cell, and the same as text."""
        cell = self.sql.row + self.sql.name(column.name)
        return cell, self.sql.as_text(cell)

    def _refusal(self, column: str, cell: str, remedy: str) -> str:
        sql = self.sql
        start, end = sql.text(f"deciban: column {column} holds "), sql.text(f". {remedy}")
        return sql.fail(f"{start} || {sql.as_text(cell)} || {end}")

    def _or_refused(self, column: Column, branches: str, remedy: str) -> str:
        """A CASE of these branches. Any other text is missing, unless it has a digit."""
        cell, text = self._cell(column)
        refusal = self._refusal(column.name, cell, remedy)
        return f"CASE {branches} WHEN {self.sql.has_digit(text)} THEN {refusal} END"

    def _parsed(self, column: Column) -> str:
        plain = self.sql.is_numeral(text := self._cell(column)[1])
        if column.spelling == "comma":  # There, 1.234 may be over a thousand.
            plain += f" AND {text} NOT LIKE '%.%'"
        branch = f"WHEN {plain} THEN {self.sql.as_double(text)}"
        return self._or_refused(column, branch, "Cast it to a number.")

    def _raw_number(self, column: Column) -> str:
        sql, (cell, text) = self.sql, self._cell(column)
        return self.let(
            f"CASE WHEN {sql.has_type(cell, 'text')} THEN {self._parsed(column)} "
            f"WHEN {sql.has_type(cell, 'interval')} THEN {sql.duration(text)} "
            f"WHEN {sql.has_type(cell, 'boolean')} "
            f"THEN CASE {text} WHEN 'true' THEN 1 WHEN 'false' THEN 0 END "
            f"ELSE {sql.typed_number(cell)} END"
        )

    def number(self, column: Column) -> Any:
        # Every engine either sorts NaN above infinity or has NULL for it.
        x = self.of(self._raw_number(column))
        return self.named(where(abs(x) < np.inf, x, np.nan))

    def boolean(self, column: Column) -> Any:
        sql, let, one = self.sql, self.let, self.sql.number(1)
        word = let(f"lower({sql.trimmed(self._cell(column)[1])})")
        no, yes = (", ".join(f"'{w}'" for w, v in BOOLEANS.items() if v == side) for side in (0, 1))
        x = let(
            f"CASE WHEN {word} IN ({yes}) THEN {one} WHEN {word} IN ({no}) THEN 0 "
            f"ELSE {self._parsed(column)} END"
        )
        if column.declared:
            return self.of(let(f"CASE WHEN {x} > 0 THEN {one} WHEN {x} <= 0 THEN 0 END"))
        return self.of(let(f"CASE WHEN {x} IN (0, 1) THEN {x} END"))

    def date(self, column: Column) -> Any:
        ticks = self._microseconds(self.sql.iso(self._cell(column)[0]))
        branch = f"WHEN {ticks} IS NOT NULL THEN {ticks} / {self.sql.number(1e6)}"
        remedy = "Cast it to a timestamp, or write it in ISO 8601."
        return self.of(self.let(self._or_refused(column, branch, remedy)))

    def _microseconds(self, iso: str) -> str:
        """Since 1970, or NULL. Zones and fractions are read here, since no two engines agree."""
        sql, let = self.sql, self.let
        text = let(sql.trimmed(iso))
        clock = f"replace(substr({text}, 12), '-', '+')"
        zones = (f"WHEN {clock} LIKE '%{z}' THEN {len(z)}" for z in ("Z", "+__", "+____", "+__:__"))
        end = let(f"length({text}) - CASE {' '.join(zones)} ELSE 0 END")
        wall = let(f"substr({text}, 1, {end})")
        zone = let(f"replace(substr({text}, {end} + 1), ':', '')")
        hhmm = sql.as_double(f"substr({zone} || '00', 2, 4)")
        east = (
            f"CASE WHEN {zone} IN ('', 'Z') THEN 0 WHEN {sql.is_numeral(zone)} "
            f"THEN ({hhmm} - 40 * floor({hhmm} / 100)) "
            f"* CASE WHEN {zone} LIKE '-%' THEN -60 ELSE 60 END END"
        )
        seconds = sql.as_double(sql.seconds(f"substr({wall}, 1, 19)"))
        fraction = sql.as_double(f"'0' || substr({wall}, 20, 7)")
        return let(
            f"CASE WHEN {sql.is_time(wall)} "
            f"THEN ({seconds} - {east}) * 1000000 + round({fraction} * 1000000) END"
        )

    def text(self, column: Column) -> str:
        return self.let(f"coalesce({self._cell(column)[1]}, '')")

    def is_empty(self, column: str) -> Any:
        return self.of(f"{self.text(self.schema[column])} = ''")

    def time(self, column: Column) -> Any:
        """Seconds since midnight, from a typed time or from text such as 14:30:05 and 2:30 pm."""
        sql, let = self.sql, self.let
        text = let(f"lower({sql.trimmed(self._cell(column)[1])})")
        half = let(f"CASE WHEN {text} LIKE '%am' THEN 0 WHEN {text} LIKE '%pm' THEN {DAY // 2} END")
        bare = sql.trimmed(f"substr({text}, 1, length({text}) - 2)")
        bare = let(
            f"CASE WHEN {half} IS NULL THEN {text} WHEN {text} LIKE '%:%' THEN {bare} "
            f"ELSE {bare} || ':00' END"
        )
        clock = f"CASE WHEN {bare} LIKE '_:%' THEN '0' || {bare} WHEN {bare} <> '' THEN {bare} END"
        x = let(self._microseconds(f"'1970-01-01 ' || {clock} || 'Z'") + f" / {sql.number(1e6)}")
        branches = (
            f"WHEN {text} IN ('24:00', '24:00:00') THEN 0 WHEN {half} IS NULL AND {x} < {DAY} "
            f"THEN {x} WHEN {x} < {DAY // 2} THEN {x} + {half} "
            f"WHEN {x} < {DAY // 2 + 3600} THEN {x} - {DAY // 2} + {half}"
        )
        remedy = "Cast it to a time, or write it as 14:30."
        return self.of(let(self._or_refused(column, branches, remedy)))

    def address(self, column: Column) -> str:
        spaced = self.sql.replaced(self.text(column), DIGITS, f" {self.sql.first_group} ")
        return self.let(f"replace({spaced}, '{JOINER}', ' ')")

    def embedding(self, column: Column) -> Any:
        """Each entry, which may be NULL."""
        sql, let, width = self.sql, self.let, column.width or 0
        if width > _WIDEST_VECTOR:
            raise DecibanError(
                f"The vector {column.name!r} has {width:,} entries, and a query can hold "
                f"{_WIDEST_VECTOR:,}. Export to ONNX, or train on a shorter one."
            )
        if column.spread:
            entries = [Column(name, "number") for name in self.schema.input_names]
            return self.of(*map(self._raw_number, entries))
        cell = let(sql.listed(self._cell(column)[0]))
        refusal = self._refusal(column.name, cell, f"Give every list {width} entries.")
        is_whole = f"coalesce({sql.length(cell)}, 0) IN (0, {width})"
        wrong = let(f"CASE WHEN {is_whole} THEN 0 ELSE {refusal} END")
        items = (sql.as_double(sql.item(cell, place + 1)) for place in range(width))
        return self.of(*(let(f"{wrong} + {item}") for item in items))

    def vector(self, column: Column) -> Any:
        """Each entry, with 0 for what is missing or not finite."""
        x, why = self.embedding(column), "Counts cannot be negative."
        names = self.schema.input_names if column.spread else [column.name] * len(x.parts)
        refusals = [self._refusal(*pair, why) for pair in zip(names, x.parts, strict=True)]
        return self.named(where(abs(x) < np.inf, where(x >= 0, x, self.of(*refusals)), 0))

    def category(self, column: Column) -> str:
        sql, let = self.sql, self.let
        text = let(f"replace({sql.trimmed(self._cell(column)[1])}, {sql.text(chr(0xA0))}, ' ')")
        inside = f"substr({text}, 3, length({text}) - 3)"
        text = (
            f"""CASE WHEN {text} LIKE '="%"' THEN {inside} WHEN {text} = '="' THEN '' """
            f"ELSE coalesce({text}, '') END"
        )
        return let(sql.normalised(text) if sql.normalised else text)

    def level(self, axis: Levels) -> Any:
        """A cell is the level of its text or, if it has a type, the level of its value."""
        sql, let, column = self.sql, self.let, self.schema[axis.column]
        cell, text = self._cell(column)[0], self.read(axis.column)
        slots, values = cells.level_slots(axis, column), cells.value_slots(axis, column)
        values = {mark: values[flag] for flag, mark in sql.flags.items() if flag in values} | values
        text = let(sql.without_zero_fraction(text)) if values else text
        value = self._value(column, text, values)
        by_value = sql.find(value, values | {"": axis.slot(None)})
        by_text = sql.find(text, slots if sql.normalised else cells.with_decomposed(slots))
        unread = ""
        if column.spelling == "numbers":
            refusal = self._refusal(column.name, cell, "Cast it to an interval, or to seconds.")
            unread = f"WHEN {text} LIKE '%:__:__%' THEN CAST({refusal} AS INTEGER) "
        is_text = f"{value} IS NULL OR {sql.has_type(cell, 'text')}"
        by_text = f"CASE {unread}WHEN {is_text} THEN {by_text} END"
        return self.of(let(f"coalesce({by_value}, {by_text}, {len(axis.levels)})"))

    def _value(self, column: Column, text: str, known: dict[str, int]) -> str:
        """A typed cell as a key of `value_slots`, empty if it is missing, or else NULL.

        Each engine writes fractions in its own way, so they are compared as numbers.
        """
        sql, let, cell, branches = self.sql, self.let, self._cell(column)[0], ""
        is_exact, is_float = sql.has_type(cell, "exact"), sql.has_type(cell, "float")
        duration = f"WHEN {sql.has_type(cell, 'interval')} THEN {sql.duration(sql.as_text(cell))}"
        numbers = f"WHEN {is_exact} OR {is_float} THEN {sql.shortest(cell)} {duration}"
        if column.spelling == "numbers":
            # Plain whole numbers are left to their text, since a double may not hold them.
            marks = ("%.%", "%e+%", "%e-%", "0%", "-0%", "+%")
            is_odd = " OR ".join(f"lower({text}) LIKE '{mark}'" for mark in marks)
            numbers += f" WHEN {sql.is_numeral(text)} AND ({is_odd}) THEN {sql.as_double(text)}"
        x = let(f"CASE {numbers} END")
        for key in known:
            with suppress(ValueError):
                if spell(value := float(key)) == key and (value % 1 or abs(value) >= 1e18):
                    branches += f"WHEN {x} = {sql.exact(value)} THEN '{key}' "
        if any(key.startswith("@") for key in known):
            ticks = self._microseconds(sql.iso(cell))
            is_typed = sql.has_type(cell, "time")
            is_time = f"{ticks} IS NOT NULL" if cells.reads_times(column) else is_typed
            branches += f"WHEN {is_time} THEN '@' || {sql.as_text(f'CAST({ticks} AS BIGINT)')} "
        is_whole = f"{sql.has_digit(text)} AND {text} NOT LIKE '%.%' AND {text} NOT LIKE '%E%'"
        return let(
            f"CASE WHEN {cell} IS NULL THEN '' "
            f"WHEN {sql.has_type(cell, 'boolean')} OR {is_exact} AND {is_whole} THEN {text} "
            f"{branches}WHEN abs({x}) < 1e18 AND {x} = floor({x}) "
            f"THEN {sql.as_text(f'CAST({x} AS BIGINT)')} "
            f"WHEN abs({x}) <= {sql.number(math.inf)} THEN ' ' WHEN {x} IS NOT NULL THEN '' END"
        )
