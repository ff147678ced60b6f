"""DuckDB, from 1.3."""

import hashlib
from collections.abc import Mapping, Sequence

from deciban.export.sql.dialect import ITEM, ListDialect
from deciban.export.sql.literals import as_json, concatenated, hashed, spelled
from deciban.export.sql.stages import Stage, nested

_TYPES = {
    "text": "= 'VARCHAR'",
    "fractional": r"SIMILAR TO 'FLOAT|DOUBLE|DECIMAL.*'",
    "zoned": "= 'TIMESTAMP WITH TIME ZONE'",
}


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

    def has_type(self, cell: str, sort: str) -> str:
        return f"typeof({cell}) {_TYPES[sort]}"

    def fail(self, message: str) -> str:
        return self.as_double(f"error({message})")

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"

    def instant(self, cell: str) -> str:
        return f"epoch_us(CAST({cell} AS TIMESTAMPTZ))"

    def wall_clock(self, cell: str) -> str:
        return f"epoch_us(CAST({cell} AS TIMESTAMP))"

    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        # Unlike a join, this keeps the rows in order.
        maps = hashed(numbers, _md5)
        parsed = f"CAST(CAST({self.text(as_json(maps))} AS JSON) AS MAP(VARCHAR, INTEGER)[])"
        bucket = f"CAST('0x' || left(md5({text}), 8) AS BIGINT) % {len(maps)}" if maps[1:] else 0
        return f"{parsed}[{bucket} + 1][{text}]"

    def element(self, values: Sequence[float], index: str) -> str:
        return f"CAST('[{spelled(values)}]' AS DOUBLE[])[{index} + 1]"

    def count_below(self, edges: Sequence[float], x: str) -> str:
        return (
            f"len(list_filter(CAST('[{spelled(edges)}]' AS DOUBLE[]), lambda {ITEM}: {ITEM} < {x}))"
        )

    def item(self, items: str, place: str) -> str:
        return f"{items}[{place}]"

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

    def total(self, items: str, value: str) -> str:
        return f"coalesce(list_sum({self.each(items, value)}), 0)"

    def select(
        self, table: str, stages: Sequence[Stage], results: Sequence[str]
    ) -> tuple[str, Sequence[str], str]:
        return nested(table, stages, results, "EXCLUDE")
