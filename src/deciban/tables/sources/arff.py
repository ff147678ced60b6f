"""Weka's ARFF, dense and sparse."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from deciban.tables.names import distinct_names
from deciban.tables.notes import quote
from deciban.tables.source import Options
from deciban.tables.sources.file import BLOCK, File, Text
from deciban.tables.sources.spooled import CHUNK_CELLS, SpooledSource

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
# Commas and white space both separate values. What is none of these is a quote left open.
_TOKEN = re.compile(rf"""{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%'"][^\s,{{}}%]*|['"]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_JAVA_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "'": "",
}  # fmt: skip


@dataclass(frozen=True)
class _Attribute:
    """`zero` is the token that a sparse row leaves out, and `pattern` is a date's format."""

    name: str
    sort: str
    zero: str = "0"
    pattern: str = ""


class ArffSource(SpooledSource):
    """Nominal attributes come out dictionary-encoded, and so are categories even if numeric."""

    untyped = True

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        self._line = self._read = 0
        with file.text(options.encoding) as text:
            lines = self._lines(text)
            attributes = list(self._attributes(lines))
            if not attributes:
                raise self._invalid("no @attribute comes before the data")
            names = distinct_names([a.name for a in attributes], self.name, self.notes)
            zeros, rows = [attribute.zero for attribute in attributes], []
            for tokens in lines:
                rows.append(self._row(tokens, zeros))
                full = len(rows) * len(names) > CHUNK_CELLS and len(rows) >= 1000
                if full or self._read > 4 * BLOCK:
                    self._keep(map(_column, attributes, zip(*rows, strict=True)), names, len(rows))
                    rows, self._read = [], 0
            self._keep(map(_column, attributes, zip(*rows, strict=True)), names, len(rows))

    def _lines(self, text: Text) -> Iterator[list[str]]:
        while line := text.readline(MAX_CELL_CHARACTERS + 1):
            self._line, self._read = self._line + 1, self._read + len(line)
            if len(line) > MAX_CELL_CHARACTERS:
                raise cell_too_long(f"line {self._line:,} of {self.name}")
            tokens = _TOKEN.findall(line)
            if tokens and tokens[-1].startswith("%"):
                tokens.pop()
            if "'" in tokens or '"' in tokens:
                raise self._invalid("a quote is not closed")
            if tokens:
                yield tokens

    def _attributes(self, lines: Iterator[list[str]]) -> Iterator[_Attribute]:
        for keyword, *rest in lines:
            if keyword.lower() == "@data":
                return
            if keyword.lower() == "@relation":
                continue
            if keyword.lower() != "@attribute" or len(rest) < 2:
                raise self._invalid(f"@attribute or @data is expected, not {quote(keyword)}")
            name, sort = _unquote(rest[0]), rest[1].lower()
            if sort == "{":
                while "}" not in rest:
                    rest += next(lines, ["}"])
                yield _Attribute(name, "nominal", zero=rest[2])
            elif sort in ("numeric", "real", "integer"):
                yield _Attribute(name, "number")
            elif sort in ("string", "date"):
                yield _Attribute(name, sort, "?", _unquote(rest[2]) if rest[2:] else "")
            else:
                raise self._invalid(f"attributes of type {quote(sort)} cannot be read")
        raise self._invalid("the file ends without @data")

    def _row(self, tokens: list[str], zeros: list[str]) -> list[str]:
        if "{" in tokens[1:]:
            raise self._invalid("a row has a weight in braces, which must be made an attribute")
        if tokens[0] != "{":
            if len(tokens) != len(zeros):
                raise self._invalid(
                    f"there are {len(tokens):,} values for {len(zeros):,} attributes "
                    "(a value with spaces needs quotes, and a missing one is ?)"
                )
            return tokens
        if tokens[-1] != "}" or len(tokens) % 2:
            raise self._invalid("a sparse row must be pairs of an index and a value, in braces")
        row = zeros.copy()
        for index, value in zip(tokens[1:-1:2], tokens[2::2], strict=True):
            if not (index.isdecimal() and len(index) < 10 and int(index) < len(row)):
                raise self._invalid(f"there is no attribute number {quote(index)}")
            row[int(index)] = value
        return row

    def _invalid(self, cause: str) -> DecibanError:
        return DecibanError(
            f"Cannot read line {self._line:,} of {self.name} as ARFF: {cause}. Mend the file."
        )


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return _ESCAPE.sub(_unescape, token[1:-1])


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)


def _column(attribute: _Attribute, tokens: Sequence[str]) -> pa.Array:
    codes, distinct = arrays.encode_values(tokens)
    cells = [None if token == "?" else _unquote(token) for token in distinct]
    if attribute.sort == "date" and attribute.pattern:
        pattern = re.sub("|".join(_JAVA_FIELDS), lambda m: _JAVA_FIELDS[m[0]], attribute.pattern)
        cells = [cell and _iso_date(cell, pattern) for cell in cells]
    values = arrays.from_strings(cells)
    if attribute.sort == "number":
        with suppress(pa.ArrowInvalid):  # Stray words are left to be counted like any others.
            values = values.cast(pa.float64())
    column = values.take(arrays.from_numpy(codes))
    return column.dictionary_encode() if attribute.sort == "nominal" else column


def _iso_date(cell: str, pattern: str) -> str:
    try:
        return dt.datetime.strptime(cell, pattern).isoformat()
    except (ValueError, re.error):
        return cell
