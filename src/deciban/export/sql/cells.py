"""Reading a table's cells in SQL as the library reads them.

The types of the columns are not known until the query runs, so it asks for them. Text that only
the library could read, such as $1,200 or 3/4/24, stops the query.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

from deciban.counts.axes import Axis, Bins, Levels, Part
from deciban.export.cells import DATE_STEPS, has_whole_levels, level_slots, with_decomposed
from deciban.export.sql.dialect import Dialect
from deciban.export.sql.stages import Stages
from deciban.tables import Column, Schema
from deciban.tables.strings import BOOLEANS, spell


@dataclass(frozen=True)
class Cells:
    sql: Dialect
    stages: Stages
    schema: Schema

    def number(self, name: str) -> str:
        """A number, a boolean or a date as a finite number, or NULL."""
        column = self.schema[name]
        if column.kind == "boolean":
            return self._boolean(column)
        read = self._date if column.kind == "date" else self.raw_number
        x = self.stages.let(read(column))
        return self.stages.let(f"CASE WHEN {self.is_finite(x)} THEN {x} END")

    def is_finite(self, x: str) -> str:
        # Every engine either sorts NaN above infinity or has NULL for it.
        return f"abs({x}) < {self.sql.number(math.inf)}"

    def refusal(self, column: str, cell: str, remedy: str) -> str:
        sql = self.sql
        start, end = sql.text(f"deciban: column {column} holds "), sql.text(f". {remedy}")
        return sql.fail(f"{start} || {sql.as_text(cell)} || {end}")

    def raw_number(self, column: Column) -> str:
        """A cell as a number, which may not be finite."""
        sql, cell = self.sql, self.sql.cell(column.name)
        return (
            f"CASE WHEN {sql.has_type(cell, 'text')} THEN {self._parsed(column)} "
            f"ELSE {sql.as_double(cell)} END"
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

    def _boolean(self, column: Column) -> str:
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

    def _date(self, column: Column) -> str:
        sql, cell = self.sql, self.sql.cell(column.name)
        refusal = self.refusal(
            column.name, cell, "Cast it to a timestamp, or write it in ISO 8601."
        )
        return (
            f"CASE WHEN {sql.is_time(cell)} THEN {sql.as_double(sql.microseconds(cell))} "
            f"/ {sql.number(1e6)} WHEN {sql.has_digit(sql.as_text(cell))} THEN {refusal} END"
        )

    def slot(self, axis: Axis) -> str:
        return self._bin(axis) if isinstance(axis, Bins) else self._level(axis)

    def _bin(self, axis: Bins) -> str:
        x = self.number(axis.column)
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

    def _level(self, axis: Levels) -> str:
        sql, let, cell = self.sql, self.stages.let, self.sql.cell(axis.column)
        slots = level_slots(axis, self.schema[axis.column])
        slots = {mark: slots[flag] for flag, mark in sql.flags.items() if flag in slots} | slots
        text = let(f"replace({sql.trimmed(sql.as_text(cell))}, {sql.text(chr(0xA0))}, ' ')")
        inside = f"substr({text}, 3, length({text}) - 3)"
        text = (
            f"""CASE WHEN {text} LIKE '="%"' THEN {inside} WHEN {text} = '="' THEN '' """
            f"ELSE {text} END"
        )
        if sql.normaliser:
            text = sql.normaliser.format(text)
        else:
            slots = with_decomposed(slots)
        if has_whole_levels(axis):
            text = sql.without_zero_fraction(let(text))
        is_fractional = sql.has_type(cell, "fractional")
        x = let(f"CASE WHEN {is_fractional} THEN {sql.shortest(cell)} END")
        text = let(
            f"CASE WHEN {cell} IS NULL THEN '' WHEN {is_fractional} "
            f"THEN {self._spelled(x, axis)} ELSE {text} END"
        )
        return let(f"coalesce({sql.find(text, slots)}, {len(axis.levels)})")

    def _spelled(self, x: str, axis: Levels) -> str:
        """The level that a number stands for, or a space, which is no level.

        Each engine writes numbers in its own way, so they are compared as numbers.
        """
        sql, branches = self.sql, ""
        for level in axis.levels:
            with suppress(ValueError):
                value = float(level)
                if spell(value) == level and not (value.is_integer() and abs(value) < 1e18):
                    branches += f"WHEN {x} = {sql.exact(value)} THEN '{level}' "
        return (
            f"CASE {branches}WHEN abs({x}) < 1e18 AND {x} = floor({x}) "
            f"THEN {sql.as_text(f'CAST({x} AS BIGINT)')} "
            f"WHEN abs({x}) <= {sql.number(math.inf)} THEN ' ' ELSE '' END"
        )
