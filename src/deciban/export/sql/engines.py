"""How each engine differs: DuckDB 1.3, PostgreSQL 14, Spark 4.0 and SQLite 3.38, or later ones."""

import hashlib
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from deciban.errors import DecibanError
from deciban.export.sql import dialect
from deciban.export.sql.dialect import DIGIT, ITEM, PLACE, Dialect, Template, as_json, spelled
from deciban.export.sql.stages import OWN, ROW, Stages, joined
from deciban.export.texts import BLANKS, Packed

_BRANCHES = 12


class DuckDB(Dialect):
    title = "DuckDB"
    types: ClassVar = {
        "text": "VARCHAR|ENUM.*",
        "float": "FLOAT|DOUBLE",
        "exact": "[A-Z]*INT|U?INTEGER|DECIMAL.*",
        "boolean": "BOOLEAN",
        "time": "DATE|TIMESTAMP.*",
        "interval": "INTERVAL",
    }
    is_of = "typeof({}) SIMILAR TO '{}'".format
    iso = (
        "CASE WHEN typeof({0}) = 'TIMESTAMP WITH TIME ZONE' "
        "THEN CAST(make_timestamp(epoch_us(CAST({0} AS TIMESTAMPTZ))) AS TEXT) "
        "ELSE CAST({0} AS TEXT) END"
    ).format
    seconds = "epoch(CAST({} AS TIMESTAMP))".format
    fail = "CAST(error({}) AS DOUBLE)".format
    length = "len({})".format
    stored = "CREATE OR REPLACE MACRO {name}() AS {constant}", "{name}()"
    matches = "regexp_matches({}, {})".format
    all_matches = "regexp_extract_all({}, {})".format
    doubles = "CAST('[{}]' AS DOUBLE[])".format
    each = f"list_transform({{}}, lambda {ITEM}: {{}})".format
    filtered = f"list_filter({{}}, lambda {ITEM}: {{}})".format
    without = filtered("{}", f"{ITEM} <> {{}}").format
    distinct = "list_distinct({})".format
    total = f"coalesce(list_sum(list_select({{1}}, {each('{0}', f'{ITEM} + 1')})), 0)".format
    # nfc_normalize drops whatever follows a NUL.
    _parts = each("string_split({}, chr(0))", f"nfc_normalize({ITEM})")
    normalised = f"array_to_string({_parts}, chr(0))".format

    def text(self, text: str) -> str:
        return dialect.concatenated(text, "chr")

    def _maps(self, text: str, numbers: Mapping[str, int]) -> tuple[str, str]:
        """A list of small maps, and the place of a text's. A join would reorder the rows."""
        maps = dialect.hashed(
            numbers, lambda key: int(hashlib.md5(key, usedforsecurity=False).hexdigest()[:8], 16)
        )
        parsed = f"CAST(CAST({self.text(as_json(maps))} AS JSON) AS MAP(VARCHAR, INTEGER)[])"
        digest = f"CAST('0x' || left(md5({text}), 8) AS BIGINT)"
        return parsed, f"{digest} % {len(maps)} + 1" if len(maps) > 1 else "1"

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        maps, place = self._maps(text, numbers)
        return f"{maps}[{place}][{text}]"

    def find_each(self, texts: str, numbers: Mapping[str, int], default: int) -> str:
        # Inside a lambda, a large constant would be rebuilt for every 2,048 items.
        maps, place = self._maps(ITEM, numbers)
        pairs = f"list_zip(list_select({maps}, {self.each(texts, place)}), {texts})"
        return self.each(pairs, f"coalesce({ITEM}[1][{ITEM}[2]], {default})")

    def grams(self, items: str, order: int) -> str:
        # A list that a lambda reads from outside is copied for every item, so it is zipped.
        shifted = ", ".join(f"{items}[{k + 1}:]" for k in range(order))
        parts = ", ".join(f"{ITEM}[{k + 1}]" for k in range(order))
        return self.each(f"list_zip({shifted})", f"concat_ws(' ', {parts})")

    def packed_totals(self, stages: Stages, rows: str, packed: Packed) -> str:
        # The subquery is joined to its row by this value, and a text compares quicker than a list.
        listed = stages.let(f"array_to_string(list_append({rows}, {packed.n_rows}), ',')")
        sizes = np.diff(packed.firsts, append=len(packed.values))
        return f"""(SELECT list(total ORDER BY place) FROM (
  SELECT place, sum(amount) AS total
  FROM (SELECT CAST(unnest(string_split({listed}, ',')) AS INTEGER) AS line)
  JOIN (SELECT line, CAST(unnest(string_split(nullif(codes, ''), ',')) AS INTEGER) AS code
    FROM (SELECT unnest(range({packed.n_rows + 1})) AS line,
      unnest(string_split('{";".join(packed.lines())}', ';')) AS codes)) USING (line)
  JOIN (SELECT unnest(range({len(packed.values)})) AS code,
    unnest(flatten(list_transform([{spelled(sizes)}], lambda n, i: repeat([i], n)))) AS place,
    unnest({self.doubles(spelled(packed.values))}) AS amount) USING (code)
  GROUP BY place))"""

    def select(self, table: str, stages: Stages, results: list[str]) -> tuple[str, list[str], str]:
        passed, query = stages.nested(table, results, "EXCLUDE")
        return passed, results, query


class PostgreSQL(Dialect):
    title, most_columns, longest_name = "PostgreSQL", 1664, 63
    checks_range, row = True, f"{ROW}."
    types: ClassVar = {
        "text": "text,varchar,bpchar",
        "float": "float4,float8",
        "exact": "int2,int4,int8,numeric",
        "boolean": "bool",
        "time": "date,timestamp,timestamptz",
        "interval": "interval",
    }
    # Beside a NULL, a domain takes the type that it is built on.
    is_of = "pg_typeof(coalesce({}, NULL)) = ANY('{{{}}}'::regtype[])".format
    as_text = '(CAST({} AS text) COLLATE "C")'.format
    as_double = fail = "CAST({} AS float8)".format
    seconds = "extract(epoch FROM CAST({} AS timestamp))".format
    normalised = "normalize({}, NFC)".format
    listed = "ARRAY(SELECT unnest({}))".format
    length = "cardinality({})".format
    _function = "FUNCTION {name}() RETURNS {kind} IMMUTABLE PARALLEL SAFE"
    stored = f"CREATE OR REPLACE {_function} RETURN {{constant}}", "{name}()"
    escape = staticmethod(dialect.unicode_escape)
    matches = "{} ~ {}".format
    all_matches = "ARRAY(SELECT (regexp_matches({}, {}, 'g'))[1])".format
    doubles = "('{{{}}}'::float8[])".format
    _rows = f"unnest({{0}}) WITH ORDINALITY AS {OWN}list({ITEM}, {PLACE})"
    each = f"ARRAY(SELECT {{1}} FROM {_rows} ORDER BY {PLACE})".format
    distinct = "ARRAY(SELECT DISTINCT unnest({}))".format
    total = f"(SELECT coalesce(sum({{1}}[{ITEM} + 1]), 0) FROM {_rows})".format

    def identity(self, name: str) -> str:
        return name.encode()[: self.longest_name].decode(errors="ignore")

    def number(self, value: float) -> str:
        return f"'{spelled([value])}'::float8"

    def text(self, text: str) -> str:
        if "\0" in text:
            raise DecibanError(f"PostgreSQL cannot hold {text!r}, which has a NUL. Rename it.")
        # An E literal means the same whatever standard_conforming_strings is.
        return "E" + dialect.escaped(text, also="'")

    def typed_number(self, cell: str) -> str:
        text = self.as_text(cell)
        return f"CASE WHEN {self.is_of(cell, 'float4')} THEN {text}::float4 ELSE {text}::float8 END"

    def iso(self, cell: str) -> str:
        # JSON is the one spelling of a time that DateStyle leaves alone.
        text, is_zoned = f"(to_jsonb({cell}) #>> '{{}}')", self.is_of(cell, "timestamptz")
        in_utc = f"to_jsonb({text}::timestamptz AT TIME ZONE 'UTC') #>> '{{}}'"
        return self.as_text(f"CASE WHEN {is_zoned} THEN {in_utc} ELSE {text} END")

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        # A jsonb object is searched by halving. No cell can hold a NUL, so no key needs one.
        keys = {key: number for key, number in numbers.items() if "\0" not in key}
        return f"CAST({self.text(as_json(keys))}::jsonb -> ({text}) AS integer)"

    def count_below(self, edges: Sequence[float], x: str) -> str:
        # width_bucket counts the edges up to and including a value, so everything is mirrored.
        mirrored = self.doubles(spelled(-edge for edge in reversed(edges)))
        return f"({len(edges)} - width_bucket(-({x}), {mirrored}))"

    def grams(self, items: str, order: int) -> str:
        return self.each(items, f"array_to_string({items}[{PLACE} : {PLACE} + {order - 1}], ' ')")

    def packed_totals(self, stages: Stages, rows: str, packed: Packed) -> str:
        # An array of texts would be searched from its start.
        line = f"{self.text(as_json(packed.lines()))}::jsonb ->> {PLACE}"
        column = f"width_bucket({ITEM}, '{{{spelled(packed.firsts)}}}'::integer[])"
        return (
            f"ARRAY(SELECT sum({self.element(packed.values.tolist(), ITEM)}) "
            f"FROM unnest({rows} || {packed.n_rows}) AS {PLACE}, "
            f"unnest(string_to_array({line}, ',')::integer[]) AS {ITEM} "
            f"GROUP BY {column} ORDER BY {column})"
        )

    def select(self, table: str, stages: Stages, results: list[str]) -> tuple[str, list[str], str]:
        scored = stages.chained(results, ", ".join(results))
        return f"{ROW}.*", results, f"{table} AS {ROW} CROSS JOIN LATERAL {scored} AS {OWN}scored"


class Spark(Dialect):
    title = "Spark"
    types: ClassVar = {
        "text": "string.*|(var)?char.*",
        "float": "float|double",
        "exact": "[a-z]*int|decimal.*",
        "boolean": "boolean",
        "time": "date|timestamp.*",
        "interval": "interval.*",
    }
    is_of = "typeof({}) RLIKE '^({})$'".format
    as_text = "CAST({} AS STRING)".format
    seconds = "unix_seconds(CAST(CAST({} AS TIMESTAMP_NTZ) || 'Z' AS TIMESTAMP_LTZ))".format
    duration = "CAST(CAST(CAST({} AS INTERVAL DAY TO SECOND) AS DECIMAL(38, 6)) AS DOUBLE)".format
    fail = "CAST(raise_error({}) AS DOUBLE)".format
    item = "try_element_at({}, {})".format
    length = "array_size({})".format
    stored = "DECLARE OR REPLACE VARIABLE {name} STRING DEFAULT {constant}", "{name}"
    first_group = "$1"
    # Java tries a class's ranges one by one, so ASCII is settled first. ++ needs no stack.
    run = r"(?:[0-9A-Za-z_]|(?=[^\x00-\x7f])[{}])++"
    matches = "{} RLIKE {}".format
    all_matches = "regexp_extract_all({}, {}, 0)".format
    replace_all = "regexp_replace({}, {}, {})".format
    doubles = "CAST(split('{}', ',') AS ARRAY<DOUBLE>)".format
    nth = "{}[{}]".format
    each = f"transform({{}}, {ITEM} -> {{}})".format
    filtered = f"filter({{}}, {ITEM} -> {{}})".format
    distinct = "array_distinct({})".format
    end_to_end = "array_join({}, '')".format
    _sum: Template = f"aggregate({{}}, 0e0, ({OWN}sum, {ITEM}) -> {OWN}sum + {{}})".format
    total = _sum("{}", nth("{}", ITEM)).format

    def name(self, name: str) -> str:
        if "${" in name:
            raise DecibanError(f"Spark would take part of {name!r} for a variable. Rename it.")
        return "`" + name.replace("`", "``") + "`"

    def identity(self, name: str) -> str:
        return name.lower()

    def text(self, text: str) -> str:
        # Spark fills in ${variables} before it parses, even inside a literal.
        return dialect.escaped(text, also="'$")

    def typed_number(self, cell: str) -> str:
        text = self.as_text(cell)
        single = self.as_double(f"CAST({text} AS FLOAT)")
        return f"CASE WHEN typeof({cell}) = 'float' THEN {single} ELSE {self.as_double(text)} END"

    def iso(self, cell: str) -> str:
        in_utc = "map('timeZone', 'UTC', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
        text = f"""btrim(to_json(array({cell}), {in_utc}), '["nul]')"""
        return f"CASE WHEN typeof({cell}) = 'timestamp' THEN {text} ELSE {self.as_text(cell)} END"

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        table = self.text(as_json(maps := dialect.hashed(numbers, zlib.crc32)))
        parsed = f"from_json({table}, 'ARRAY<MAP<STRING, INT>>', map('mode', 'FAILFAST'))"
        return self.item(
            f"{parsed}[CAST(crc32(CAST({text} AS BINARY)) % {len(maps)} AS INT)]", text
        )

    def grams(self, items: str, order: int) -> str:
        run = f"CAST(slice({items}, {PLACE} + 1, {order}) AS ARRAY<STRING>)"
        return f"transform({items}, ({ITEM}, {PLACE}) -> array_join({run}, ' '))"

    def packed_totals(self, stages: Stages, rows: str, packed: Packed) -> str:
        line = f"nullif(split('{';'.join(packed.lines())}', ';')[{ITEM}], '')"
        codes = f"array_join({self.each(f'array_append({rows}, {packed.n_rows})', line)}, ',')"
        # Sorting puts each column's values together, after its zero.
        codes = f"sort_array(CAST(split({codes}, ',') AS ARRAY<INT>))"
        values = stages.let(self.each(codes, self.element(packed.values.tolist(), ITEM)))
        place = f"({ITEM}, {PLACE}) -> if({ITEM} = 0, {PLACE} + 1, 0)"
        starts = stages.let(self.without(f"transform({values} || array(0e0), {place})", 0))
        own = f"slice({values}, {starts}[{PLACE}], {starts}[{PLACE} + 1] - {starts}[{PLACE}])"
        return (
            f"transform(sequence(0, {len(packed.firsts) - 1}), {PLACE} -> {self._sum(own, ITEM)})"
        )

    def select(self, table: str, stages: Stages, results: list[str]) -> tuple[str, list[str], str]:
        passed, query = stages.nested(table, results, "EXCEPT")
        # A filter on the answers would be pushed down with each stage copied into the next, and
        # take minutes to plan. It cannot pass a generator, so they come from one of one row.
        names = ", ".join(answers := [f"{OWN}answer{place}" for place in range(len(results))])
        fence = f"inline(array(struct({', '.join(results)}))) AS ({names})"
        return f"* EXCEPT ({names})", answers, f"(SELECT {passed}, {fence}\nFROM {query})"


class SQLite(Dialect):
    title, most_columns, has_patterns = "SQLite", 2000, False
    greatest, least = "max", "min"
    # Without the table, the name of a column that is not there would be read as a string.
    row = f"{ROW}."
    flags: ClassVar = {"true": "1", "false": "0"}
    types: ClassVar = {"text": "text", "float": "real", "exact": "integer"}
    is_of = "typeof({}) = '{}'".format
    as_double = typed_number = "CAST({} AS REAL)".format
    shortest = "{}".format
    seconds = "unixepoch({})".format
    duration = "NULL".format
    # Outside a trigger, a bad JSON path is the one error whose message can be chosen.
    fail = "json_extract('{{}}', {})".format
    item = "json_extract({}, '$[' || ({} - 1) || ']')".format
    length = "json_array_length({})".format
    has_digit = f"{{}} GLOB '*{DIGIT}*'".format
    # The comparison turns the text into a number only if all of it is one.
    is_numeral = "CAST({0} AS REAL) = {0}".format
    is_time = (
        "(date(substr({0}, 1, 10), '+0 days') = substr({0}, 1, 10) AND unixepoch({0}) IS NOT NULL "
        "AND substr({0}, 12) NOT GLOB '*[^0-9:.]*')"
    ).format
    trimmed = f"trim({{}}, char({','.join(str(ord(blank)) for blank in BLANKS)}))".format
    without_zero_fraction = (
        "CASE WHEN {0} GLOB '*0' AND rtrim({0}, '0') = CAST({0} AS INTEGER) || '.' "
        "THEN CAST(CAST({0} AS INTEGER) AS TEXT) ELSE {0} END"
    ).format

    def number(self, value: float) -> str:
        return repr(float(value)).replace("inf", "9e999").replace("nan", "NULL")

    def exact(self, value: float) -> str:
        # SQLite may read a decimal one bit off, but never a whole number or a power of two.
        if not math.isfinite(value) or (value == int(value) and abs(value) < 2**53):
            return self.number(value)
        mantissa, exponent = math.frexp(value)
        power = max(exponent - 53, -1074)
        return f"({int(math.ldexp(mantissa, exponent - power))} * pow(2, {power}))"

    def text(self, text: str) -> str:
        return dialect.concatenated(text, "char")

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        return dialect.case(text, ((self.text(key), number) for key, number in numbers.items()))

    def element(self, values: Sequence[float], index: str) -> str:
        places = range(len(values))
        return _search(places, lambda at: f"{index} <= {at}", lambda at: self.number(values[at]))

    def count_below(self, edges: Sequence[float], x: str) -> str:
        return _search(range(len(edges) + 1), lambda at: f"{x} <= {self.exact(edges[at])}", str)

    def select(self, table: str, stages: Stages, results: list[str]) -> tuple[str, list[str], str]:
        # SQLite has no LATERAL, but the argument of json_each may be a subquery on the row.
        packed = stages.chained(results, f"""'[[' || {joined(results, " || ',' || ")} || ']]'""")
        unpacked = [f"{OWN}scored.value ->> {place}" for place in range(len(results))]
        source = f"{table} AS {ROW} CROSS JOIN json_each({packed}) AS {OWN}scored"
        return f"{ROW}.*", unpacked, source


def _search(places: range, up_to: Callable[[int], str], value: Callable[[int], str]) -> str:
    """The value of the first place whose test `up_to` holds, or of the last, as a tree of CASEs."""
    if len(places) == 1:
        return value(places[0])
    step = math.ceil(len(places) / _BRANCHES)
    *groups, last = (places[at : at + step] for at in range(0, len(places), step))
    branches = (f"WHEN {up_to(group[-1])} THEN {_search(group, up_to, value)}" for group in groups)
    return f"CASE {' '.join(branches)} ELSE {_search(last, up_to, value)} END"
