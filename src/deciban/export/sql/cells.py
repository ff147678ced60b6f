"""Reading a table's cells in SQL as the library reads them.

The types of the columns are not known until the query runs, so it asks for them. Text that only
the library could read, such as $1,200 or 3/4/24, stops the query.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from deciban.counts.axes import Axis, Bins, Levels, Part
from deciban.errors import DecibanError
from deciban.export.sql.dialect import Dialect, ListDialect
from deciban.export.sql.stages import Stages
from deciban.export.writers import (
    DATE_STEPS,
    entry_columns,
    level_slots,
    reads_times,
    value_slots,
    with_decomposed,
)
from deciban.tables import Column, Schema
from deciban.tables.kinds.date import DAY
from deciban.tables.kinds.text import DIGITS, JOINER
from deciban.tables.values import BOOLEANS, spell

# Each entry is a column of a subquery, and PostgreSQL allows few more.
_WIDEST_VECTOR = 1500


@dataclass(frozen=True)
class Cells:
    sql: Dialect
    stages: Stages
    schema: Schema

    def read(self, name: str) -> Any:
        """The name of a cell's value, which for a number is finite or NULL. A vector has a list."""
        return KINDS[self.schema[name].kind](self, self.schema[name])

    def number(self, column: Column) -> str:
        x = self._raw_number(column)
        return self.stages.let(f"CASE WHEN {self.is_finite(x)} THEN {x} END")

    def is_finite(self, x: str) -> str:
        # Every engine either sorts NaN above infinity or has NULL for it.
        return f"abs({x}) < {self.sql.number(math.inf)}"

    def refusal(self, column: str, cell: str, remedy: str) -> str:
        sql = self.sql
        start, end = sql.text(f"deciban: column {column} holds "), sql.text(f". {remedy}")
        return sql.fail(f"{start} || {sql.as_text(cell)} || {end}")

    def _raw_number(self, column: Column) -> str:
        sql, cell = self.sql, self.sql.cell(column.name)
        text = sql.as_text(cell)
        return self.stages.let(
            f"CASE WHEN {sql.has_type(cell, 'text')} THEN {self._parsed(column)} "
            f"WHEN {sql.has_type(cell, 'interval')} THEN {sql.duration(text)} "
            f"WHEN {sql.has_type(cell, 'boolean')} "
            f"THEN CASE {text} WHEN 'true' THEN 1 WHEN 'false' THEN 0 END "
            f"ELSE {sql.typed_number(cell)} END"
        )

    def _parsed(self, column: Column) -> str:
        sql, cell = self.sql, self.sql.cell(column.name)
        text = sql.as_text(cell)
        plain = sql.is_numeral(text)
        if column.spelling == "comma":  # There, 1.234 may be over a thousand.
            plain += f" AND {text} NOT LIKE '%.%'"
        refusal = self.refusal(column.name, cell, "Cast it to a number.")
        return (
            f"CASE WHEN {plain} THEN {sql.as_double(text)} "
            f"WHEN {sql.has_digit(text)} THEN {refusal} END"
        )

    def boolean(self, column: Column) -> str:
        sql, let = self.sql, self.stages.let
        word = let(f"lower({sql.trimmed(sql.as_text(sql.cell(column.name)))})")
        no, yes = (", ".join(f"'{w}'" for w, v in BOOLEANS.items() if v == side) for side in (0, 1))
        x = let(
            f"CASE WHEN {word} IN ({yes}) THEN {sql.number(1)} WHEN {word} IN ({no}) "
            f"THEN {sql.number(0)} ELSE {self._parsed(column)} END"
        )
        if column.declared:
            return let(f"CASE WHEN {x} > 0 THEN {sql.number(1)} WHEN {x} <= 0 THEN 0 END")
        return let(f"CASE WHEN {x} IN (0, 1) THEN {x} END")

    def date(self, column: Column) -> str:
        sql, cell = self.sql, self.sql.cell(column.name)
        refusal = self.refusal(
            column.name, cell, "Cast it to a timestamp, or write it in ISO 8601."
        )
        ticks = self._microseconds(cell)
        return self.stages.let(
            f"CASE WHEN {ticks} IS NOT NULL THEN {ticks} / {sql.number(1e6)} "
            f"WHEN {sql.has_digit(sql.as_text(cell))} THEN {refusal} END"
        )

    def _microseconds(self, cell: str) -> str:
        """Since 1970, or NULL. Zones and fractions are read here, since no two engines agree."""
        sql, let = self.sql, self.stages.let
        text = let(sql.trimmed(sql.iso(cell)))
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
        return self.stages.let(f"coalesce({self.sql.as_text(self.sql.cell(column.name))}, '')")

    def time(self, column: Column) -> str:
        """Seconds since midnight, from a typed time or from text such as 14:30:05 and 2:30 pm."""
        sql, let, cell = self.sql, self.stages.let, self.sql.cell(column.name)
        text = let(f"lower({sql.trimmed(sql.as_text(cell))})")
        half = let(f"CASE WHEN {text} LIKE '%am' THEN 0 WHEN {text} LIKE '%pm' THEN 12 END")
        bare = sql.trimmed(f"substr({text}, 1, length({text}) - 2)")
        bare = let(
            f"CASE WHEN {half} IS NULL THEN {text} WHEN {text} LIKE '%:%' THEN {bare} "
            f"ELSE {bare} || ':00' END"
        )
        clock = let(f"CASE WHEN {bare} LIKE '_:%' THEN '0' || {bare} ELSE {bare} END")
        seconds = f"'0' || substr({clock}, 7)"
        sound = let(
            f"""{sql.is_time(f"('1970-01-01 ' || {clock})")} AND {sql.is_numeral(f"({seconds})")}"""
            f" AND ({clock} LIKE '__:__' OR {clock} LIKE '__:__:__%')"
        )
        hour, minute, second = (
            let(f"CASE WHEN {sound} THEN {sql.as_double(part)} END")
            for part in (f"substr({clock}, 1, 2)", f"substr({clock}, 4, 2)", seconds)
        )
        hour = let(
            f"CASE WHEN {half} IS NULL THEN {hour} WHEN {hour} = 12 THEN {half} "
            f"WHEN {hour} < 12 THEN {hour} + {half} END"
        )
        total = f"3600 * {hour} + 60 * {minute} + {second}"
        x = let(f"CASE WHEN {minute} < 60 AND {second} < 60 THEN {total} END")
        refusal = self.refusal(column.name, cell, "Cast it to a time, or write it as 14:30.")
        return let(
            f"CASE WHEN {x} < {DAY} THEN {x} WHEN {x} = {DAY} THEN 0 "
            f"WHEN {sql.has_digit(text)} THEN {refusal} END"
        )

    def address(self, column: Column) -> str:
        sql = self.sql
        assert isinstance(sql, ListDialect)  # No other engine gets as far as reading a text.
        spaced = sql.replaced(self.text(column), DIGITS, f" {sql.first_group} ")
        return self.stages.let(f"replace({spaced}, '{JOINER}', ' ')")

    def _entries(self, column: Column) -> list[tuple[str, str]]:
        """The column that holds each entry of a vector, and the entry, which may be NULL."""
        sql, let, width = self.sql, self.stages.let, column.width or 0
        if width > _WIDEST_VECTOR:
            raise DecibanError(
                f"The vector {column.name!r} has {width:,} entries, and a query can hold "
                f"{_WIDEST_VECTOR:,}. Export to ONNX, or train on a shorter one."
            )
        if column.spread:
            return [(entry.name, self._raw_number(entry)) for entry in entry_columns(self.schema)]
        cell = let(sql.listed(sql.cell(column.name)))
        length = f"coalesce({sql.length(cell)}, 0)"
        refusal = self.refusal(column.name, cell, f"Give every list {width} entries.")
        wrong = let(f"CASE WHEN {length} IN (0, {width}) THEN 0 ELSE {refusal} END")
        items = [sql.as_double(sql.item(cell, str(place + 1))) for place in range(width)]
        return [(column.name, let(f"{wrong} + {item}")) for item in items]

    def embedding(self, column: Column) -> list[str]:
        return [x for _, x in self._entries(column)]

    def vector(self, column: Column) -> list[str]:
        """Each entry, with 0 for what is missing or not finite."""
        return [
            self.stages.let(
                f"CASE WHEN {x} >= 0 AND {self.is_finite(x)} THEN {x} WHEN {self.is_finite(x)} "
                f"THEN {self.refusal(name, x, 'Counts cannot be negative.')} ELSE 0 END"
            )
            for name, x in self._entries(column)
        ]

    def slot(self, axis: Axis) -> str:
        return self._bin(axis) if isinstance(axis, Bins) else self._level(axis)

    def _bin(self, axis: Bins) -> str:
        x = self.read(axis.column)
        if axis.part:
            x = self.stages.let(self._part(x, axis.part))
        found = self.sql.count_below(axis.edges, x) if axis.edges else 0
        return self.stages.let(f"CASE WHEN {x} IS NULL THEN {axis.slot(None)} ELSE {found} END")

    def _part(self, x: str, part: Part) -> str:
        number = self.sql.number
        for times, plus, over, modulus in DATE_STEPS[part]:
            x = f"floor(({times} * {x} + {plus}) / {number(over)})"
            if modulus:
                x = f"({x} - {modulus} * floor({x} / {number(modulus)}))"
        return x

    def category(self, column: Column) -> str:
        sql, let, cell = self.sql, self.stages.let, self.sql.cell(column.name)
        text = let(f"replace({sql.trimmed(sql.as_text(cell))}, {sql.text(chr(0xA0))}, ' ')")
        inside = f"substr({text}, 3, length({text}) - 3)"
        text = (
            f"""CASE WHEN {text} LIKE '="%"' THEN {inside} WHEN {text} = '="' THEN '' """
            f"ELSE coalesce({text}, '') END"
        )
        return let(sql.normaliser.format(text) if sql.normaliser else text)

    def _level(self, axis: Levels) -> str:
        """A cell is the level of its text or, if it has a type, the level of its value."""
        sql, let, cell = self.sql, self.stages.let, self.sql.cell(axis.column)
        column, text = self.schema[axis.column], self.read(axis.column)
        slots, values = level_slots(axis, column), value_slots(axis, column)
        values = {mark: values[flag] for flag, mark in sql.flags.items() if flag in values} | values
        text = let(sql.without_zero_fraction(text)) if values else text
        value = self._value(column, text, values)
        by_value = sql.find(value, values | {"": axis.slot(None)})
        by_text = sql.find(text, slots if sql.normaliser else with_decomposed(slots))
        unread = ""
        if column.spelling == "numbers":
            refusal = self.refusal(column.name, cell, "Cast it to an interval, or to seconds.")
            unread = f"WHEN {text} LIKE '%:__:__%' THEN CAST({refusal} AS INTEGER) "
        is_text = f"{value} IS NULL OR {sql.has_type(cell, 'text')}"
        by_text = f"CASE {unread}WHEN {is_text} THEN {by_text} END"
        return let(f"coalesce({by_value}, {by_text}, {len(axis.levels)})")

    def _value(self, column: Column, text: str, known: dict[str, int]) -> str:
        """A typed cell as a key of `value_slots`, empty if it is missing, or else NULL.

        Each engine writes fractions in its own way, so they are compared as numbers.
        """
        sql, let, cell, branches = self.sql, self.stages.let, self.sql.cell(column.name), ""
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
                if spell(value := float(key)) == key and not (
                    value.is_integer() and abs(value) < 1e18
                ):
                    branches += f"WHEN {x} = {sql.exact(value)} THEN '{key}' "
        if any(key.startswith("@") for key in known):
            ticks = self._microseconds(cell)
            is_time = f"{ticks} IS NOT NULL" if reads_times(column) else sql.has_type(cell, "time")
            branches += f"WHEN {is_time} THEN '@' || {sql.as_text(f'CAST({ticks} AS BIGINT)')} "
        is_whole = f"{sql.has_digit(text)} AND {text} NOT LIKE '%.%' AND {text} NOT LIKE '%E%'"
        return let(
            f"CASE WHEN {cell} IS NULL THEN '' "
            f"WHEN {sql.has_type(cell, 'boolean')} OR {is_exact} AND {is_whole} THEN {text} "
            f"{branches}WHEN abs({x}) < 1e18 AND {x} = floor({x}) "
            f"THEN {sql.as_text(f'CAST({x} AS BIGINT)')} "
            f"WHEN abs({x}) <= {sql.number(math.inf)} THEN ' ' WHEN {x} IS NOT NULL THEN '' END"
        )


#: How each kind is read.
KINDS: dict[str, Callable[[Cells, Column], Any]] = {
    "number": Cells.number,
    "boolean": Cells.boolean,
    "date": Cells.date,
    "time": Cells.time,
    "address": Cells.address,
    "category": Cells.category,
    "text": Cells.text,
    "vector": Cells.vector,
    "embedding": Cells.embedding,
}
