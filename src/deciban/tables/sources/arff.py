"""Weka's ARFF, dense and sparse."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.names import distinct_names
from deciban.tables.notes import quote
from deciban.tables.source import Options, stack, table
from deciban.tables.sources.file import File
from deciban.tables.sources.spool import GROUP_SIZE, SpooledSource, groups

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
# Commas and white space both separate values. What is none of these is a quote left open.
_TOKEN = re.compile(rf"""{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%'"][^\s,{{}}%]*|['"]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
# The fields of Java's date patterns, as those of strptime.
_DATE_FIELDS = {
    "yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "d+": "%d", "D+": "%j",
    "E{1,3}": "%a", "E+": "%A", "H+": "%H", "h+": "%I", "a+": "%p", "m+": "%M", "s+": "%S",
    "SSS+": "%f", "Z+|X+": "%z",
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
        self._line = 0
        self._keep(self._tables(self._lines(file)))

    def _tables(self, lines: Iterator[list[str]]) -> Iterator[pa.Table]:
        if not (attributes := list(self._attributes(lines))):
            raise self._invalid("no @attribute comes before the data")
        names = distinct_names([a.name for a in attributes], self.name, self.notes)
        yield stack([], names)
        zeros = [attribute.zero for attribute in attributes]
        # Each column of a chunk has a fixed cost, so a wide file gets 1,000 rows at a time.
        least = min(64 * len(names), GROUP_SIZE // 1000)
        rows = (self._row(tokens, zeros) for tokens in lines)
        for group in groups(rows, lambda _: max(least, self._length)):
            yield table(map(self._column, attributes, zip(*group, strict=True)), names)

    def _lines(self, file: File) -> Iterator[list[str]]:
        for self._line, line in file.lines():
            tokens, self._length = _TOKEN.findall(line), len(line)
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
                java = " ".join(map(_unquote, rest[2:])) if sort == "date" else ""
                pattern = re.sub(r"([a-zA-Z])\1*|'[^']*'|%", self._date_field, java)
                yield _Attribute(name, sort, "?", pattern)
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

    def _date_field(self, match: re.Match[str]) -> str:
        if not match[1]:
            return (match[0][1:-1] or "'").replace("%", "%%") if match[0] != "%" else "%%"
        for field, directive in _DATE_FIELDS.items():
            if re.fullmatch(field, match[0]):
                return directive
        raise self._invalid(f"{match[0]!r} in the date pattern {quote(match.string)} is not known")

    def _column(self, attribute: _Attribute, tokens: Sequence[str]) -> pa.Array:
        codes, distinct = arrays.encode_values(tokens)
        cells = [None if token == "?" else _unquote(token) for token in distinct]
        if attribute.pattern:
            cells = [cell and self._iso_date(cell, attribute) for cell in cells]
        values = arrays.from_strings(cells)
        if attribute.sort == "number":
            with suppress(pa.ArrowInvalid):  # Stray words are left to be counted like any others.
                values = values.cast(pa.float64())
        column = values.take(arrays.from_numpy(codes))
        return column.dictionary_encode() if attribute.sort == "nominal" else column

    def _iso_date(self, cell: str, attribute: _Attribute) -> str:
        try:
            return dt.datetime.strptime(cell, attribute.pattern).isoformat()
        except (ValueError, re.error) as error:
            if re.match(r"\d{4}-\d\d-\d\d|\D*$", cell):  # Neither can be taken for another date.
                return cell
            raise DecibanError(
                f"The date {quote(cell)} in {self.name} does not fit the pattern of the attribute "
                f"{attribute.name!r}. Mend the date or the pattern."
            ) from error


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return _ESCAPE.sub(_unescape, token[1:-1])


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)
