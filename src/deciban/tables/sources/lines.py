"""Formats that are cut up a line at a time: aligned columns, and fastText's labelled texts."""

import re
from collections.abc import Iterator
from types import MappingProxyType

from deciban.errors import DecibanError
from deciban.tables.kinds.number import is_numeral
from deciban.tables.names import distinct_names
from deciban.tables.source import Options
from deciban.tables.sources.file import File
from deciban.tables.sources.layout import NO_DELIMITER, find_delimiter
from deciban.tables.sources.spool import SpooledSource, string_tables

_BETWEEN_BLANKS = re.compile(r'"[^"\n]*"(?!\S)|\S+')
_BETWEEN_TABS = re.compile(r"[^\t\n ][^\t\n]*")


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
                row = [_unquoted(cell.strip()) for cell in pattern.findall(line)]
                if len(row) != (width := width or len(row)):
                    raise DecibanError(
                        f"There are {len(row):,} cells on {file.place(number)}, but {width:,} "
                        "columns. Write NA for a missing cell, and quote one that holds spaces."
                    )
                yield row


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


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
