"""SQLite, from 3.38, built with its maths functions."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from deciban.export.sql.dialect import DIGIT, Dialect, Sort, concatenated
from deciban.export.sql.stages import OWN, ROW, Stage, chained, joined
from deciban.export.texts import BLANKS

_TYPES = {"text": "text", "float": "real", "exact": "integer"}
_BRANCHES = 12


def _search(places: range, up_to: Callable[[int], str], value: Callable[[int], str]) -> str:
    """The value of the first place whose test `up_to` holds, or of the last, as a tree of CASEs."""
    if len(places) == 1:
        return value(places[0])
    step = math.ceil(len(places) / _BRANCHES)
    *groups, last = (places[at : at + step] for at in range(0, len(places), step))
    branches = (f"WHEN {up_to(group[-1])} THEN {_search(group, up_to, value)}" for group in groups)
    return f"CASE {' '.join(branches)} ELSE {_search(last, up_to, value)} END"


class SQLite(Dialect):
    title = "SQLite"
    double = "REAL"
    greatest, least = "max", "min"
    most_columns = 2000
    flags: ClassVar[Mapping[str, str]] = {"true": "1", "false": "0"}

    def cell(self, column: str) -> str:
        # Without the table, the name of a column that is not there would be read as a string.
        return f"{ROW}.{self.name(column)}"

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return repr(float(value))
        return "NULL" if math.isnan(value) else "9e999" if value > 0 else "-9e999"

    def exact(self, value: float) -> str:
        # SQLite may read a decimal one bit off, but never a whole number or a power of two.
        if not math.isfinite(value) or (value == int(value) and abs(value) < 2**53):
            return self.number(value)
        mantissa, exponent = math.frexp(value)
        power = max(exponent - 53, -1074)
        return f"({int(math.ldexp(mantissa, exponent - power))} * pow(2, {power}))"

    def shortest(self, cell: str) -> str:
        return cell

    def text(self, text: str) -> str:
        return concatenated(text, "char")

    def has_type(self, cell: str, sort: Sort) -> str:
        return f"typeof({cell}) = '{_TYPES[sort]}'" if sort in _TYPES else "FALSE"

    def fail(self, message: str) -> str:
        # Outside a trigger, a bad JSON path is the one error whose message can be chosen.
        return f"json_extract('{{}}', {message})"

    def has_digit(self, text: str) -> str:
        return f"{text} GLOB '*{DIGIT}*'"

    def is_numeral(self, text: str) -> str:
        # The comparison turns the text into a number only if all of it is one.
        return f"{self.as_double(text)} = {text}"

    def is_time(self, text: str) -> str:
        day = f"substr({text}, 1, 10)"
        return f"(date({day}, '+0 days') = {day} AND unixepoch({text}) IS NOT NULL)"

    def seconds(self, text: str) -> str:
        return f"unixepoch({text})"

    def duration(self, text: str) -> str:
        return "NULL"

    def trimmed(self, text: str) -> str:
        return f"trim({text}, char({','.join(str(ord(blank)) for blank in BLANKS)}))"

    def without_zero_fraction(self, text: str) -> str:
        whole = f"CAST({text} AS INTEGER)"
        return (
            f"CASE WHEN {text} GLOB '*0' AND rtrim({text}, '0') = {whole} || '.' "
            f"THEN {self.as_text(whole)} ELSE {text} END"
        )

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        branches = (f"WHEN {self.text(key)} THEN {number}" for key, number in numbers.items())
        return f"CASE {text} {' '.join(branches)} END"

    def element(self, values: Sequence[float], index: str) -> str:
        places = range(len(values))
        return _search(places, lambda at: f"{index} <= {at}", lambda at: self.number(values[at]))

    def count_below(self, edges: Sequence[float], x: str) -> str:
        return _search(range(len(edges) + 1), lambda at: f"{x} <= {self.exact(edges[at])}", str)

    def item(self, items: str, place: str) -> str:
        return f"json_extract({items}, '$[' || ({place} - 1) || ']')"

    def length(self, items: str) -> str:
        return f"json_array_length({items})"

    def select(
        self, table: str, stages: Sequence[Stage], results: Sequence[str]
    ) -> tuple[str, Sequence[str], str]:
        # SQLite has no LATERAL, but the argument of json_each may be a subquery on the row.
        packed = chained(stages, f"""'[[' || {joined(results, " || ',' || ")} || ']]'""")
        unpacked = [f"{OWN}scored.value ->> {place}" for place in range(len(results))]
        source = f"{table} AS {ROW} CROSS JOIN json_each({packed}) AS {OWN}scored"
        return f"{ROW}.*", unpacked, source
