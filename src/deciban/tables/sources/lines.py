"""Formats that are cut up a line at a time: aligned columns, fastText's texts and Weka's ARFF."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple

import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import regex
from deciban.tables.kinds.number import is_numeral
from deciban.tables.names import distinct_names
from deciban.tables.notes import quote
from deciban.tables.source import Options, stack, table
from deciban.tables.sources.file import File
from deciban.tables.sources.layout import NO_DELIMITER, find_delimiter
from deciban.tables.sources.spool import GROUP_SIZE, SpooledSource, groups, string_tables

_BETWEEN_BLANKS = regex(r'"[^"\n]*"(?!\S)|\S+')
_BETWEEN_TABS = regex(r"[^\t\n ][^\t\n]*")


def _is_row(line: str) -> bool:
    return bool(line.strip("\x1a \t\n")) and not line.startswith("# ")


def cell_pattern(head: str) -> re.Pattern[str] | None:
    """What a cell is, if a file that begins so is aligned and cannot be read as delimited."""
    lines = [line for line in head.split("\n")[:-1][:2000] or [head] if _is_row(line)]
    delimiter = find_delimiter("\n".join(lines))
    if len(lines) < 2 or delimiter not in ("\t", NO_DELIMITER):
        return None
    # With as many tabs in each line, two in a row are an empty cell.
    tabs = [{line.count("\t") for line in lines}, {line.rstrip().count("\t") for line in lines}]
    if delimiter == "\t" and 1 in map(len, tabs):
        return None
    for pattern in [_BETWEEN_TABS] * (delimiter == "\t") + [_BETWEEN_BLANKS]:
        rows = [pattern.findall(line) for line in lines]
        if len(rows[0]) > 1 and len(set(map(len, rows))) == 1:
            # One column of names such as "Jane Austen" has neither runs nor numbers.
            runs = sum(bool(re.search(r"\S\s{2,}\S", line)) for line in lines)
            numbers = all(sum(map(is_numeral, row)) > 1 for row in rows[1:100])
            if numbers or (runs if pattern is _BETWEEN_TABS else 2 * runs >= len(lines)):
                return pattern
    return None


class AlignedSource(SpooledSource):
    """No cell can be empty here, so every line must have one for each column."""

    untyped = True

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        self.named = self.headed = options.header
        self.notes.add(f"Read {self.name} as columns lined up with spaces or tabs.")
        first = next(self._rows(file))
        rows, header = self._rows(file), map(str, range(len(first)))
        names = distinct_names(next(rows) if options.header else header, self.name, self.notes)
        self._keep(string_tables(rows, names))

    def _rows(self, file: File) -> Iterator[list[str]]:
        pattern, width = cell_pattern(file.head(1 << 16)) or _BETWEEN_BLANKS, 0
        for number, line in file.lines():
            if _is_row(line):
                row = [cell.strip() for cell in pattern.findall(line)]
                if len(row) != (width := width or len(row)):
                    raise DecibanError(
                        f"There are {len(row):,} cells on {file.place(number)}, but {width:,} "
                        "columns. Write NA for a missing cell, and quote one that holds spaces."
                    )
                yield [x[1:-1] if len(x) > 1 and x[0] == x[-1] == '"' else x for x in row]


_LABEL = regex(r"(?<!\S)__label__(\S+)")


class FasttextSource(SpooledSource):
    """Each line is a text, with its class as a word such as __label__spam."""

    untyped = True
    kinds = MappingProxyType({"text": "text"})
    hint = " The word after __label__ is the column 'label'."

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        self._keep(string_tables(self._rows(file), ["text", "label"]))

    def _rows(self, file: File) -> Iterator[tuple[str | None, str | None]]:
        for number, line in file.lines():
            if len(labels := sorted(set(_LABEL.findall(line)))) > 1:
                note = f"Joined several labels by | in {{n}} row{{s}}, from {file.place(number)}."
                self.notes.count(("labels", self.name), 1, note, lost=False)
            if line.strip():
                yield _LABEL.sub("", line).strip() or None, "|".join(labels) or None


_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
# Commas and white space both separate values. What is none of these is a quote left open.
_TOKEN = regex(rf"""{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%'"][^\s,{{}}%]*|['"]""")
_ESCAPE, _ESCAPED = regex(r"\\(?:u([0-9a-fA-F]{4})|(.))"), {"n": "\n", "t": "\t", "r": "\r"}
# The fields of Java's date patterns, as those of strptime.
_DATE_FIELDS = {
    "yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "d+": "%d", "D+": "%j",
    "E{1,3}": "%a", "E+": "%A", "H+": "%H", "h+": "%I", "a+": "%p", "m+": "%M", "s+": "%S",
    "SSS+": "%f", "Z+|X+": "%z",
}  # fmt: skip


class _Attribute(NamedTuple):
    """`zero` is the token that a sparse row leaves out, and `pattern` is a date's format."""

    name: str
    sort: str
    zero: str = "0"
    pattern: str = ""


class ArffSource(SpooledSource):
    """Dense or sparse. Nominal attributes are dictionary-encoded: categories, even if numeric."""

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
        if tokens[0] != "{" and len(tokens) != len(zeros):
            cause = f"there are {len(tokens):,} values for {len(zeros):,} attributes"
            raise self._invalid(f"{cause} (one with spaces needs quotes, and a missing one is ?)")
        if tokens[0] != "{":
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
    def unescape(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else _ESCAPED.get(match[2], match[2])

    return _ESCAPE.sub(unescape, token[1:-1]) if token[0] in "'\"" else token
