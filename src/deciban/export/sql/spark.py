"""Spark SQL, from 4.0."""

import zlib
from collections.abc import Mapping, Sequence

from deciban.errors import DecibanError
from deciban.export.sql.dialect import (
    ITEM,
    PLACE,
    ListDialect,
    Sort,
    as_json,
    escaped,
    hashed,
    spelled,
)
from deciban.export.sql.stages import OWN, Stage, Stages, nested
from deciban.export.texts import Packed

_TYPES = {
    "text": "string.*|(var)?char.*",
    "float": "float|double",
    "exact": "[a-z]*int|decimal.*",
    "boolean": "boolean",
    "time": "date|timestamp.*",
    "interval": "interval.*",
}


def _doubles(values: Sequence[float]) -> str:
    return f"CAST(split('{spelled(values)}', ',') AS ARRAY<DOUBLE>)"


class Spark(ListDialect):
    title = "Spark"
    string = "STRING"
    joiner = "array_join"
    first_group = "$1"
    # Java tries a class's ranges one by one, so ASCII is settled first. ++ needs no stack.
    run = r"(?:[0-9A-Za-z_]|(?=[^\x00-\x7f])[{}])++"

    def name(self, name: str) -> str:
        if "${" in name:
            raise DecibanError(f"Spark would take part of {name!r} for a variable. Rename it.")
        return "`" + name.replace("`", "``") + "`"

    def identity(self, name: str) -> str:
        return name.lower()

    def text(self, text: str) -> str:
        # Spark fills in ${variables} before it parses, even inside a literal.
        return "'" + escaped(text, also="'$") + "'"

    def stored(self, name: str, constant: str, kind: str | None) -> tuple[str, str]:
        return f"DECLARE OR REPLACE VARIABLE {name} STRING DEFAULT {constant}", name

    def has_type(self, cell: str, sort: Sort) -> str:
        return f"typeof({cell}) RLIKE '^({_TYPES[sort]})$'"

    def fail(self, message: str) -> str:
        return self.as_double(f"raise_error({message})")

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} RLIKE {self.text(pattern)}"

    def replaced(self, text: str, pattern: str, by: str) -> str:
        return f"regexp_replace({text}, {self.text(pattern)}, {self.text(by)})"

    def typed_number(self, cell: str) -> str:
        text = self.as_text(cell)
        single = self.as_double(f"CAST({text} AS FLOAT)")
        return f"CASE WHEN typeof({cell}) = 'float' THEN {single} ELSE {self.as_double(text)} END"

    def iso(self, cell: str) -> str:
        in_utc = "map('timeZone', 'UTC', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
        text = f"""btrim(to_json(array({cell}), {in_utc}), '["nul]')"""
        return f"CASE WHEN typeof({cell}) = 'timestamp' THEN {text} ELSE {self.as_text(cell)} END"

    def duration(self, text: str) -> str:
        return self.as_double(f"CAST(CAST({text} AS INTERVAL DAY TO SECOND) AS DECIMAL(38, 6))")

    def seconds(self, text: str) -> str:
        return f"unix_seconds(CAST(CAST({text} AS TIMESTAMP_NTZ) || 'Z' AS TIMESTAMP_LTZ))"

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        maps = hashed(numbers, zlib.crc32)
        table = self.text(as_json(maps))
        parsed = f"from_json({table}, 'ARRAY<MAP<STRING, INT>>', map('mode', 'FAILFAST'))"
        bucket = f"CAST(crc32(CAST({text} AS BINARY)) % {len(maps)} AS INT)"
        return f"try_element_at({parsed}[{bucket}], {text})"

    def element(self, values: Sequence[float], index: str) -> str:
        return f"{_doubles(values)}[{index}]"

    def count_below(self, edges: Sequence[float], x: str) -> str:
        return f"size(filter({_doubles(edges)}, {ITEM} -> {ITEM} < {x}))"

    def item(self, items: str, place: str) -> str:
        return f"try_element_at({items}, {place})"

    def length(self, items: str) -> str:
        return f"array_size({items})"

    def all_matches(self, text: str, pattern: str) -> str:
        return f"regexp_extract_all({text}, {self.text(pattern)}, 0)"

    def each(self, items: str, value: str) -> str:
        return f"transform({items}, {ITEM} -> {value})"

    def grams(self, items: str, order: int) -> str:
        run = f"CAST(slice({items}, {PLACE} + 1, {order}) AS ARRAY<STRING>)"
        return f"transform({items}, ({ITEM}, {PLACE}) -> array_join({run}, ' '))"

    def distinct(self, items: str) -> str:
        return f"array_distinct({items})"

    def total(self, rows: str, values: Sequence[float]) -> str:
        so_far = f"{OWN}sum"
        return (
            f"aggregate({rows}, 0e0, ({so_far}, {ITEM}) -> {so_far} + {self.element(values, ITEM)})"
        )

    def packed_totals(self, stages: Stages, rows: str, packed: Packed) -> list[str]:
        line = f"nullif(split('{';'.join(packed.lines())}', ';')[{ITEM}], '')"
        codes = f"array_join({self.each(f'array_append({rows}, {packed.n_rows})', line)}, ',')"
        # Sorting puts each column's values together, after its zero.
        codes = f"sort_array(CAST(split({codes}, ',') AS ARRAY<INT>))"
        values = stages.let(self.each(codes, self.element(packed.values.tolist(), ITEM)))
        place = f"({ITEM}, {PLACE}) -> if({ITEM} = 0, {PLACE} + 1, 0)"
        starts = stages.let(self.without(f"transform({values} || array(0e0), {place})", 0))
        own = f"slice({values}, {starts}[{PLACE}], {starts}[{PLACE} + 1] - {starts}[{PLACE}])"
        total = f"aggregate({own}, 0e0, ({OWN}sum, {ITEM}) -> {OWN}sum + {ITEM})"
        totals = stages.let(f"transform(sequence(0, {len(packed.firsts) - 1}), {PLACE} -> {total})")
        return [f"{totals}[{c}]" for c in range(len(packed.firsts))]

    def select(
        self, table: str, stages: Sequence[Stage], results: Sequence[str]
    ) -> tuple[str, Sequence[str], str]:
        passed, _, query = nested(table, stages, results, "EXCEPT")
        # A filter on the answers would be pushed down with each stage copied into the next, and
        # take minutes to plan. It cannot pass a generator, so they come from one of one row.
        answers = [f"{OWN}answer{place}" for place in range(len(results))]
        names = ", ".join(answers)
        fence = f"inline(array(struct({', '.join(results)}))) AS ({names})"
        return f"* EXCEPT ({names})", answers, f"(SELECT {passed}, {fence}\nFROM {query})"
