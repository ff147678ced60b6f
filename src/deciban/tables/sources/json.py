"""JSON Lines and JSON arrays. Nested objects become columns with dotted names."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import pyarrow as pa

from deciban.errors import DecibanError, listing
from deciban.tables.arrays import regex
from deciban.tables.limits import MAX_CELL_CHARACTERS, MAX_JSON_DEPTH, cell_too_long
from deciban.tables.names import check_width
from deciban.tables.notes import quote
from deciban.tables.source import Options, table
from deciban.tables.sources.file import BLOCK, File
from deciban.tables.sources.spool import SpooledSource, groups
from deciban.tables.values import fold, from_values

_BETWEEN = regex(r"[\s,\x1e\ufeff]*")
_NESTED = {dict, list}
_REMEDY = (
    "Give one object for each row, on its own line or in an array. "
    'In pandas, that is to_json(orient="records").'
)


class JsonSource(SpooledSource):
    """Parsed once, since a key may first appear in the last row."""

    textual = True
    _length: int

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        rows = groups(self._rows(file), lambda _: self._length + 24 * len(self.names) + 100)
        self._keep(map(self._table, rows))
        if not self.names:
            raise file.empty()
        spellings: dict[str, str] = {}
        if odd := [name for name in self.names if spellings.setdefault(fold(name), name) != name]:
            self.notes.add(
                f"In {self.name}, {listing(odd)} and an earlier key differ only in letter case or "
                "spaces, but are separate columns. If they are one, spell them alike.",
                lost=True,
            )

    def _unwrapped(self, file: File) -> Iterator[tuple[Any, int, int]]:
        """The rows, also of a file that is one object, such as {"data": [...]}."""
        first = list(islice(values := _values(file), 2))
        alone = len(first) == 1 and file.head(1 << 16).lstrip().startswith("{")
        if not alone or re.search(r"\.(jsonl|ndjson)\b", file.name.lower()):
            return chain(first, values)
        only, line, size = first[0]
        tables = [k for k, v in only.items() if isinstance(v, list) and v and type(v[0]) is dict]
        if len(tables) == 1:
            self.notes.add(f"Read the rows of {self.name} from under {tables[0]!r}.")
            return ((row, line, size // len(only[tables[0]])) for row in only[tables[0]])
        if len(only) > 1 and all(isinstance(item, list | dict) for item in only.values()):
            raise DecibanError(f"The file {self.name} is one object, not rows. {_REMEDY}")
        return iter(first)

    def _rows(self, file: File) -> Iterator[dict[str, Any]]:
        """Each row, flattened."""
        sort = None
        for value, line, length in self._unwrapped(file):
            self._length = length
            if type(value) is not (sort := sort or type(value)) or sort not in (str, dict):
                shown = f"{quote(value, 30)} on {file.place(line)}"
                raise DecibanError(f"The value {shown} is not a row. {_REMEDY}")
            if sort is str:
                self.bare_text, value = True, {"text": value}
            elif not _NESTED.isdisjoint(map(type, value.values())):
                if _depth(value) > MAX_JSON_DEPTH:
                    raise _too_deep(file.place(line))
                value = dict(_flatten(value))
            yield value

    def _table(self, rows: list[dict[str, Any]]) -> pa.Table:
        names = dict.fromkeys(chain(self.names[:1], chain.from_iterable(rows)))
        check_width(len(names), self.name)
        cells = (list(map(dict.get, rows, repeat(name))) for name in names)
        columns = [from_values(column, self.options.decimal) for column in cells]
        return table(columns, [name.encode(errors="replace").decode() for name in names])


def _values(file: File) -> Iterator[tuple[Any, int, int]]:
    """Each value, with its line and length, whether they stand in a row or in an array.

    msgspec and Arrow would hold a whole array in memory, and refuse the NaN that Python writes.
    """
    decode, buffer, line, in_array = json.JSONDecoder().raw_decode, "", 1, False
    with file.text() as (text, _):
        while True:
            buffer += (more := text.read(max(BLOCK, len(buffer))))
            at = counted = 0
            while (at := _BETWEEN.match(buffer, at).end()) < len(buffer):  # type: ignore[union-attr]
                line, counted = line + buffer.count("\n", counted, at), at
                if buffer[at] == "[]"[in_array]:
                    in_array, at = not in_array, at + 1
                    continue
                try:
                    value, at = decode(buffer, at)
                except RecursionError as error:
                    raise _too_deep(file.place(line)) from error
                except json.JSONDecodeError as error:
                    cut = error.msg.startswith("Unterminated") or len(buffer) - error.pos < 16
                    if more and cut:
                        break
                    raise _invalid(file, line, error.msg.removesuffix(" at").lower()) from error
                except ValueError as error:
                    raise _invalid(file, line, "a number has too many digits") from error
                if at - counted > MAX_CELL_CHARACTERS:
                    raise cell_too_long(file.place(line))
                yield value, line, at - counted
            line, buffer = line + buffer.count("\n", counted, at), buffer[at:]
            if len(buffer) > MAX_CELL_CHARACTERS:
                raise cell_too_long(file.place(line))
            if not more:
                break
    if in_array:
        raise _invalid(file, line, "the array is never closed")


def _flatten(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _flatten(item, f"{prefix}{key}.")
        else:
            yield prefix + key, item


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        depth, level = depth + 1, list(chain.from_iterable(inner))
    return depth


def _too_deep(place: str) -> DecibanError:
    return DecibanError(
        f"The JSON on {place} is nested more than {MAX_JSON_DEPTH} deep, which is the limit. "
        "Flatten it."
    )


def _invalid(file: File, line: int, cause: str) -> DecibanError:
    return DecibanError(
        f"The row that begins on {file.place(line)} is not valid JSON: {cause}. "
        "Mend it, or check that the file is not cut short."
    )
