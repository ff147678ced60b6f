"""PostgreSQL, from 14, in a UTF-8 database."""

from collections.abc import Mapping, Sequence

from deciban.errors import DecibanError
from deciban.export.sql.dialect import ITEM, PLACE, ListDialect, Sort, as_json, escaped, spelled
from deciban.export.sql.stages import OWN, ROW, Stage, Stages, chained
from deciban.export.texts import Packed

_TYPES = {
    "text": "text,varchar,bpchar",
    "float": "float4,float8",
    "exact": "int2,int4,int8,numeric",
    "boolean": "bool",
    "time": "date,timestamp,timestamptz",
    "interval": "interval",
}


def _is_of(cell: str, types: str) -> str:
    # Beside a NULL, a domain takes the type that it is built on.
    return f"pg_typeof(coalesce({cell}, NULL)) = ANY('{{{types}}}'::regtype[])"


def _rows(items: str) -> str:
    return f"unnest({items}) WITH ORDINALITY AS {OWN}list({ITEM}, {PLACE})"


class PostgreSQL(ListDialect):
    title = "PostgreSQL"
    double = "float8"
    most_columns = 1664
    longest_name = 63
    normaliser = "normalize({}, NFC)"
    checks_range = True

    def identity(self, name: str) -> str:
        return name.encode()[: self.longest_name].decode(errors="ignore")

    def cell(self, column: str) -> str:
        return f"{ROW}.{self.name(column)}"

    def number(self, value: float) -> str:
        return f"'{spelled([value])}'::float8"

    def as_text(self, value: str) -> str:
        return f'(CAST({value} AS text) COLLATE "C")'

    def text(self, text: str) -> str:
        if "\0" in text:
            raise DecibanError(f"PostgreSQL cannot hold {text!r}, which has a NUL. Rename it.")
        # An E literal means the same whatever standard_conforming_strings is.
        return "E'" + escaped(text, also="'") + "'"

    def stored(self, name: str, constant: str, kind: str | None) -> tuple[str, str]:
        function = f"FUNCTION {name}() RETURNS {kind or 'text'} IMMUTABLE PARALLEL SAFE"
        return f"CREATE OR REPLACE {function} RETURN {constant}", f"{name}()"

    def escape(self, point: int) -> str:
        return rf"\u{point:04x}" if point < 65536 else rf"\U{point:08x}"

    def has_type(self, cell: str, sort: Sort) -> str:
        return _is_of(cell, _TYPES[sort])

    def fail(self, message: str) -> str:
        return self.as_double(message)

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.text(pattern)}"

    def typed_number(self, cell: str) -> str:
        text = self.as_text(cell)
        return f"CASE WHEN {_is_of(cell, 'float4')} THEN {text}::float4 ELSE {text}::float8 END"

    def iso(self, cell: str) -> str:
        # JSON is the one spelling of a time that DateStyle leaves alone.
        text = f"(to_jsonb({cell}) #>> '{{}}')"
        in_utc = f"to_jsonb({text}::timestamptz AT TIME ZONE 'UTC') #>> '{{}}'"
        return self.as_text(
            f"CASE WHEN {_is_of(cell, 'timestamptz')} THEN {in_utc} ELSE {text} END"
        )

    def seconds(self, text: str) -> str:
        return f"extract(epoch FROM CAST({text} AS timestamp))"

    def listed(self, cell: str) -> str:
        return f"ARRAY(SELECT unnest({cell}))"

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        # A jsonb object is searched by halving. No cell can hold a NUL, so no key needs one.
        keys = {key: number for key, number in numbers.items() if "\0" not in key}
        return f"CAST({self.text(as_json(keys))}::jsonb -> ({text}) AS integer)"

    def element(self, values: Sequence[float], index: str) -> str:
        return f"('{{{spelled(values)}}}'::float8[])[{index} + 1]"

    def count_below(self, edges: Sequence[float], x: str) -> str:
        # width_bucket counts the edges up to and including a value, so everything is mirrored.
        mirrored = spelled(-edge for edge in reversed(edges))
        return f"({len(edges)} - width_bucket(-({x}), '{{{mirrored}}}'::float8[]))"

    def length(self, items: str) -> str:
        return f"cardinality({items})"

    def all_matches(self, text: str, pattern: str) -> str:
        return f"ARRAY(SELECT (regexp_matches({text}, {self.text(pattern)}, 'g'))[1])"

    def each(self, items: str, value: str) -> str:
        return f"ARRAY(SELECT {value} FROM {_rows(items)} ORDER BY {PLACE})"

    def grams(self, items: str, order: int) -> str:
        return self.each(items, f"array_to_string({items}[{PLACE} : {PLACE} + {order - 1}], ' ')")

    def distinct(self, items: str) -> str:
        return f"ARRAY(SELECT DISTINCT unnest({items}))"

    def total(self, rows: str, values: Sequence[float]) -> str:
        return f"(SELECT coalesce(sum({self.element(values, ITEM)}), 0) FROM {_rows(rows)})"

    def packed_totals(self, stages: Stages, rows: str, packed: Packed) -> list[str]:
        # An array of texts would be searched from its start.
        line = f"{self.text(as_json(packed.lines()))}::jsonb ->> {PLACE}"
        column = f"width_bucket({ITEM}, '{{{spelled(packed.firsts)}}}'::integer[])"
        totals = stages.let(
            f"ARRAY(SELECT sum({self.element(packed.values.tolist(), ITEM)}) "
            f"FROM unnest({rows} || {packed.n_rows}) AS {PLACE}, "
            f"unnest(string_to_array({line}, ',')::integer[]) AS {ITEM} "
            f"GROUP BY {column} ORDER BY {column})"
        )
        return [f"{totals}[{c + 1}]" for c in range(len(packed.firsts))]

    def select(
        self, table: str, stages: Sequence[Stage], results: Sequence[str]
    ) -> tuple[str, Sequence[str], str]:
        scored = chained(stages, ", ".join(results))
        return f"{ROW}.*", results, f"{table} AS {ROW} CROSS JOIN LATERAL {scored} AS {OWN}scored"
