"""A block of delimited text as a table: by Arrow if it is regular, and otherwise row by row."""

import csv
import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from deciban.tables.source import Source
from deciban.tables.sources.layout import Layout


class Records:
    """Parses the blocks of one pass over a file, in order. `line` is where the next begins."""

    def __init__(self, source: Source, layout: Layout, line: int) -> None:
        self._source, self._dialect, self.line = source, layout.dialect, line
        self._names = list(source.names)
        self._header = layout.header_line if len(self._names) > 1 else ""
        self._convert = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(self._names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        )

    def parse(self, text: str, final: bool) -> tuple[pa.Table, str]:
        """The complete rows that `text` begins with, and the text that is left."""
        # Empty lines at the end are no rows, nor is the Ctrl-Z that DOS programs put there.
        body = text.rstrip("\n\x1a")
        held = text[len(body) :]
        body += "\n" if final and body else ""
        end = body.rfind("\n") + 1
        table, rest = self._by_arrow(body, end, final) or self._by_rows(body, end, final)
        return table, "" if final else rest + held

    def _by_arrow(self, text: str, end: int, final: bool) -> tuple[pa.Table, str] | None:
        dialect = self._dialect
        if dialect.spaced or dialect.escape or not 0 < end <= MAX_CELL_CHARACTERS:
            return None
        if self._header and self._header in text:
            return None
        data = text.encode()
        size = data.rfind(b"\n") + 1
        if not final and b'"' in data:
            size = _last_break_outside_quotes(data, size)
        block = memoryview(data)[:size]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(block)),
                pyarrow.csv.ReadOptions(
                    column_names=self._names, use_threads=False, block_size=size + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.delimiter, ignore_empty_lines=len(self._names) > 1
                ),
                self._convert,
            )
        except pa.ArrowInvalid:
            return None
        # Arrow lets a quote that is never closed swallow the rows after it, without a word.
        # With a row for each line, only the last line can hold one.
        n_lines = _count(block, "\n")
        first = data.rfind(b"\n", 0, size - 1) + 1 if table.num_rows == n_lines else 0
        if data.find(b'"', first, size) >= 0 and not self._is_well_quoted(block[first:]):
            return None
        self.line += n_lines
        return table, data[size:].decode()

    def _is_well_quoted(self, block: memoryview) -> bool:
        import pyarrow.compute as pc

        ends = rf"\x{ord(self._dialect.delimiter):02x}\n"
        pattern = rf'^(?:(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?[{ends}])*$'
        offsets = pa.py_buffer(np.array([0, len(block)], np.int32))
        cell = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
        return bool(pc.match_substring_regex(cell, pattern).true_count)

    def _by_rows(self, text: str, end: int, final: bool) -> tuple[pa.Table, str]:
        lines = io.StringIO(text[:end]).readlines()
        rows, done, short, repeats = [], 0, [], 0
        width = len(self._names)
        for row, first, done in self._records(lines, final):  # noqa: B007
            if len(row) < 2 and width > 1 and not "".join(row).strip():
                continue
            if lines[first].lstrip("\ufeff") == self._header:
                repeats += 1
                continue
            if len(row) > width and "".join(row[width:]).strip():
                raise DecibanError(
                    f"There are {len(row):,} cells on {self._place(first)}, but {width:,} columns. "
                    "Put quotes round any cell that holds the delimiter, give every column a "
                    "name, or name the right delimiter with --delimiter."
                )
            if len(row) < width:
                short += [first] if row else []
                row += [""] * (width - len(row))
            rows.append(row)
        self._note(short, repeats)
        self.line += done
        cells = zip(*rows, strict=False) if rows else [()] * width
        columns = [
            arrays.from_strings([cell or None for cell in column]).cast(pa.string())
            for _, column in zip(self._names, cells, strict=False)
        ]
        return pa.Table.from_arrays(columns, self._names), "".join(lines[done:]) + text[end:]

    def _records(self, lines: list[str], final: bool) -> Iterator[tuple[list[str], int, int]]:
        """Each complete record, with the span of its lines."""
        position = 0

        def feed() -> Iterator[str]:
            nonlocal position
            while (position := position + 1) <= len(lines):
                yield lines[position - 1]

        reader = self._dialect.reader(feed())
        while (first := position) < len(lines):
            try:
                row = next(reader)
            except csv.Error as error:
                raise cell_too_long(self._place(first)) from error
            unclosed = position > len(lines)
            if unclosed and not final:
                return
            if unclosed or (
                position > first + 1 and not self._dialect.accepts(lines[first:position])
            ):
                row, position = self._unquoted(lines, first), first + 1
                reader = self._dialect.reader(feed())
            yield row, first, position

    def _unquoted(self, lines: list[str], at: int) -> list[str]:
        """A line with a stray quote. Files of tabs are often written with no quoting at all."""
        row = lines[at].removesuffix("\n").split(self._dialect.delimiter)
        if self._dialect.delimiter in ",;" or len(row) != len(self._names):
            raise DecibanError(
                f"A quote that opens on {self._place(at)} is not closed at the end of its cell. "
                'Close it, and write any quote inside a quoted cell twice: "".'
            )
        self._source.notes.add(f"Took quotes that are never closed in {self._source.name} as text.")
        return row

    def _note(self, short: list[int], repeats: int) -> None:
        notes, name = self._source.notes, self._source.name
        if short:
            note = (
                f"Found {{n}} row{{s}} with too few cells, the first on {self._place(short[0])}. "
                "The last columns were taken as missing there."
            )
            notes.count(("short", name), len(short), note, part=self.line)
        note = f"Skipped {{n}} repeat{{s}} of the header in {name}."
        notes.count(("headers", name), repeats, note, lost=False, part=self.line)

    def _place(self, offset: int) -> str:
        return f"line {self.line + offset:,} of {self._source.name}"


def _count(data: memoryview, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _last_break_outside_quotes(data: bytes, end: int) -> int:
    """Where a row ends, if quotes come in pairs. The caller checks that they did."""
    odd, cut = _count(memoryview(data)[:end], '"') % 2, end
    for _ in range(1000):
        if not odd:
            return cut or end
        earlier = data.rfind(b"\n", 0, max(0, data.rfind(b'"', 0, cut))) + 1
        odd, cut = (odd + data.count(b'"', earlier, cut)) % 2, earlier
    return end
