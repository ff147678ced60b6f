"""DuckDB, from 1.3."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from deciban.export.sql.dialect import (
    ITEM,
    ListDialect,
    Sort,
    as_json,
    concatenated,
    hashed,
    spelled,
)
from deciban.export.sql.stages import Stage, Stages, nested
from deciban.export.texts import Packed

_TYPES = {
    "text": "VARCHAR|ENUM.*",
    "float": "FLOAT|DOUBLE",
    "exact": "[A-Z]*INT|U?INTEGER|DECIMAL.*",
    "boolean": "BOOLEAN",
    "time": "DATE|TIMESTAMP.*",
    "interval": "INTERVAL",
}


def _doubles(values: Sequence[float]) -> str:
    return f"CAST('[{spelled(values)}]' AS DOUBLE[])"


def _md5(key: bytes) -> int:
    return int(hashlib.md5(key, usedforsecurity=False).hexdigest()[:8], 16)


class DuckDB(ListDialect):
    title = "DuckDB"
    # nfc_normalize drops whatever follows a NUL.
    normaliser = (
        "array_to_string(list_transform(string_split({}, chr(0)), "
        f"lambda {ITEM}: nfc_normalize({ITEM})), chr(0))"
    )

    def text(self, text: str) -> str:
        return concatenated(text, "chr")

    def stored(self, name: str, constant: str, kind: str | None) -> tuple[str, str]:
        return f"CREATE OR REPLACE MACRO {name}() AS {constant}", f"{name}()"

    def has_type(self, cell: str, sort: Sort) -> str:
        return f"typeof({cell}) SIMILAR TO '{_TYPES[sort]}'"

    def fail(self, message: str) -> str:
        return self.as_double(f"error({message})")

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"

    def iso(self, cell: str) -> str:
        is_zoned = f"typeof({cell}) = 'TIMESTAMP WITH TIME ZONE'"
        in_utc = self.as_text(f"make_timestamp(epoch_us(CAST({cell} AS TIMESTAMPTZ)))")
        return f"CASE WHEN {is_zoned} THEN {in_utc} ELSE {self.as_text(cell)} END"

    def seconds(self, text: str) -> str:
        return f"epoch(CAST({text} AS TIMESTAMP))"

    def _maps(self, text: str, numbers: Mapping[str, int]) -> tuple[str, str]:
        """A list of small maps, and the place of a text's. A join would reorder the rows."""
        maps = hashed(numbers, _md5)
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

    def element(self, values: Sequence[float], index: str) -> str:
        return f"{_doubles(values)}[{index} + 1]"

    def count_below(self, edges: Sequence[float], x: str) -> str:
        return f"len(list_filter({_doubles(edges)}, lambda {ITEM}: {ITEM} < {x}))"

    def length(self, items: str) -> str:
        return f"len({items})"

    def all_matches(self, text: str, pattern: str) -> str:
        return f"regexp_extract_all({text}, {self.text(pattern)})"

    def each(self, items: str, value: str) -> str:
        return f"list_transform({items}, lambda {ITEM}: {value})"

    def grams(self, items: str, order: int) -> str:
        # A list that a lambda reads from outside is copied for every item, so it is zipped.
        shifted = ", ".join(f"{items}[{k + 1}:]" for k in range(order))
        parts = ", ".join(f"{ITEM}[{k + 1}]" for k in range(order))
        return self.each(f"list_zip({shifted})", f"concat_ws(' ', {parts})")

    def without(self, items: str, number: int) -> str:
        return f"list_filter({items}, lambda {ITEM}: {ITEM} <> {number})"

    def distinct(self, items: str) -> str:
        return f"list_distinct({items})"

    def total(self, rows: str, values: Sequence[float]) -> str:
        chosen = f"list_select({_doubles(values)}, {self.each(rows, f'{ITEM} + 1')})"
        return f"coalesce(list_sum({chosen}), 0)"

    def packed_totals(self, stages: Stages, rows: str, packed: Packed) -> list[str]:
        # The subquery is joined to its row by this value, and a text compares quicker than a list.
        listed = stages.let(f"array_to_string(list_append({rows}, {packed.n_rows}), ',')")
        sizes = np.diff(packed.firsts, append=len(packed.values))
        totals = stages.let(f"""(SELECT list(total ORDER BY place) FROM (
  SELECT place, sum(amount) AS total
  FROM (SELECT CAST(unnest(string_split({listed}, ',')) AS INTEGER) AS line)
  JOIN (SELECT line, CAST(unnest(string_split(nullif(codes, ''), ',')) AS INTEGER) AS code
    FROM (SELECT unnest(range({packed.n_rows + 1})) AS line,
      unnest(string_split('{";".join(packed.lines())}', ';')) AS codes)) USING (line)
  JOIN (SELECT unnest(range({len(packed.values)})) AS code,
    unnest(flatten(list_transform([{spelled(sizes)}], lambda n, i: repeat([i], n)))) AS place,
    unnest({_doubles(packed.values.tolist())}) AS amount) USING (code)
  GROUP BY place))""")
        return [f"{totals}[{c + 1}]" for c in range(len(sizes))]

    def select(
        self, table: str, stages: Sequence[Stage], results: Sequence[str]
    ) -> tuple[str, Sequence[str], str]:
        return nested(table, stages, results, "EXCLUDE")
