"""JSON Lines and JSON arrays. Nested objects become columns with dotted names."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from deciban.errors import DecibanError, listing
from deciban.tables.limits import MAX_CELL_CHARACTERS, MAX_JSON_DEPTH, cell_too_long
from deciban.tables.names import check_width
from deciban.tables.notes import quote
from deciban.tables.source import Options
from deciban.tables.sources.file import BLOCK, File, Text, not_text
from deciban.tables.sources.objects import from_values
from deciban.tables.sources.spooled import CHUNK_CELLS, SpooledSource
from deciban.tables.strings import fold

_BETWEEN = re.compile(r"[\s,\x1e\ufeff]*")
_REMEDY = (
    "Give one object for each row, on its own line or in an array. "
    'In pandas, that is to_json(orient="records").'
)


class JsonSource(SpooledSource):
    """Parsed once, since a key may first appear in the last row."""

    textual = True

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        with file.text(options.encoding) as text:
            self._scanner = _Scanner(text, self.name, options.encoding)
            rows, cells, read = [], 0, 0
            for value in self._unwrapped(iter(self._scanner), file):
                rows.append(row := self._row(value))
                cells += max(len(row), len(self._names), 10)
                if cells > CHUNK_CELLS or self._scanner.read > read + 4 * BLOCK:
                    self._keep_rows(rows)
                    rows, cells, read = [], 0, self._scanner.read
            self._keep_rows(rows)
        del self._scanner
        if not self._names:
            raise file.empty()
        spellings: dict[str, str] = {}
        if odd := [name for name in self._names if spellings.setdefault(fold(name), name) != name]:
            self.notes.add(
                f"In {self.name}, {listing(odd)} and an earlier key differ only in letter case or "
                "spaces, but are separate columns. If they are one, spell them alike.",
                lost=True,
            )

    def _unwrapped(self, values: Iterator[Any], file: File) -> Iterator[Any]:
        """The rows of a file that is one object, such as {"data": [...]}."""
        first = list(islice(values, 2))
        only = first[0] if len(first) == 1 and not self._scanner.saw_array else None
        if not isinstance(only, dict) or re.search(r"\.(jsonl|ndjson)\b", file.name.lower()):
            return chain(first, values)
        lists = {key: item for key, item in only.items() if isinstance(item, list) and item}
        tables = [key for key, item in lists.items() if isinstance(item[0], dict)]
        if len(tables) == 1:
            self.notes.add(f"Read the rows of {self.name} from under {tables[0]!r}.")
            return iter(lists[tables[0]])
        if len(only) > 1 and all(isinstance(item, list | dict) for item in only.values()):
            raise DecibanError(f"The file {self.name} is one object, not rows. {_REMEDY}")
        return iter(first)

    def _row(self, value: Any) -> dict[str, Any]:
        if isinstance(value, str) and (self.bare_text or not self._names):
            self.bare_text, self._names = True, {"text": None}
            return {"text": value}
        if not isinstance(value, dict) or self.bare_text:
            raise DecibanError(
                f"The value {quote(value, 30)} on {self._scanner.place} is not a row. {_REMEDY}"
            )
        if {dict, list}.isdisjoint(map(type, value.values())):
            return value
        if _depth(value) > MAX_JSON_DEPTH:
            raise _too_deep(self._scanner.place)
        return dict(_flatten(value))

    def _keep_rows(self, rows: list[dict[str, Any]]) -> None:
        names = dict.fromkeys(chain.from_iterable(rows))
        check_width(len(self._names | names), self.name)
        columns = [from_values([row.get(name) for row in rows]) for name in names]
        self._keep(columns, [name.encode(errors="replace").decode() for name in names], len(rows))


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


class _Scanner:
    """The values of a file one by one, whether they stand in a row or in an array."""

    def __init__(self, text: Text, name: str, encoding: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._at, self._line, self._final = "", 0, 1, False
        self.read, self.saw_array = 0, False
        self._fill()
        if "\0" in self._buffer[:4]:
            raise not_text(name, encoding)

    @property
    def place(self) -> str:
        line = self._line + self._buffer.count("\n", 0, self._at)
        return f"line {line:,} of {self._name}"

    def _fill(self) -> None:
        self._line += self._buffer.count("\n", 0, self._at)
        self._buffer, self._at = self._buffer[self._at :], 0
        if len(self._buffer) > MAX_CELL_CHARACTERS:
            raise cell_too_long(self.place)
        wanted = min(max(BLOCK, len(self._buffer)), MAX_CELL_CHARACTERS + 1 - len(self._buffer))
        block = self._text.read(wanted)
        self._buffer += block
        self._final, self.read = len(block) < wanted, self.read + len(block)

    def __iter__(self) -> Iterator[Any]:
        decode, in_array = json.JSONDecoder().raw_decode, False
        while True:
            self._at = _BETWEEN.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at == len(self._buffer):
                if not self._final:
                    self._fill()
                    continue
                if in_array:
                    raise self._invalid("the array is never closed")
                return
            if self._buffer[self._at] == "[]"[in_array]:
                in_array, self.saw_array, self._at = not in_array, True, self._at + 1
                continue
            try:
                value, self._at = decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos < 16
                if self._final or not cut:
                    raise self._invalid(error.msg.removesuffix(" at").lower()) from error
                self._fill()
            except RecursionError as error:
                raise _too_deep(self.place) from error
            except ValueError as error:
                raise self._invalid("a number has too many digits") from error
            else:
                yield value

    def _invalid(self, cause: str) -> DecibanError:
        return DecibanError(
            f"The row that begins on {self.place} is not valid JSON: {cause}. "
            "Mend it, or check that the file is not cut short."
        )
