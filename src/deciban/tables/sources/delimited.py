"""Delimited text: CSV, TSV and their kin. Arrow parses it, once odd rows have been mended."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from deciban.errors import DecibanError, listing
from deciban.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from deciban.tables.names import distinct_names
from deciban.tables.source import Chunk, Options, Source, stack
from deciban.tables.sources.file import BLOCK, File
from deciban.tables.sources.header import note_titles
from deciban.tables.sources.layout import Layout, find_layout

# Each column of a chunk has a fixed cost, so wide files are read in larger blocks.
_BLOCK_PER_COLUMN = 8 << 10
_LARGEST_BLOCK = 8 << 20
# The first block is small, since it is also read for the sample.
_LATER_BLOCKS = 4
_HEAD = 1 << 18


class DelimitedSource(Source):
    """Streams a file in blocks, with every cell as text."""

    untyped = True

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        self.named = self.headed = options.header
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        head = file.head(_HEAD)
        if len(head) == _HEAD:  # Whole lines, and a few even if they are long.
            head = "".join(line for _, line in islice(file.lines(), head.count("\n") + 3))
        try:
            layout = find_layout(head, options)
        except csv.Error as error:
            raise cell_too_long(f"the first lines of {self.name}") from error
        if layout is None:
            raise file.empty()
        self.options = replace(options, delimiter=layout.dialect.delimiter)
        note_titles(self, layout.titles)
        self._layout, self._first_line = layout, head.count("\n", 0, layout.start) + 1
        self.names = distinct_names(map(str.strip, layout.names), self.name, self.notes)
        if layout.kinds:
            self.kinds = {
                n: kind for n, kind in zip(self.names, layout.kinds, strict=False) if kind
            }
            unused = [name for name, kind in self.kinds.items() if kind == "ignore"]
            roles = f" By them, {listing(unused)} cannot be learned from unless declared."
            self.notes.add(f"Read Orange's types and roles in {self.name}.{roles * bool(unused)}")
        self._file = file
        # A small file is parsed once, though training passes over it several times.
        self._only_chunk: Chunk | None = None

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        if self._only_chunk:
            yield self._only_chunk
            return
        size = max(BLOCK, min(_LARGEST_BLOCK, _BLOCK_PER_COLUMN * len(self.names)))
        records = _Records(self, self._layout, self._first_line)
        start, rest, final = 0, "", False
        with self._file.text() as (text, progress):
            text.read(self._layout.start)
            while not final:
                # Doubling keeps one huge row from costing its square.
                wanted = max(size * _LATER_BLOCKS if start else size, len(rest))
                block = text.read(wanted)
                final = len(block) < wanted
                table, rest = records.parse(rest + block, final)
                if len(rest) > MAX_CELL_CHARACTERS:
                    raise cell_too_long(f"line {records.line:,} of {self.name}")
                if table.num_rows:
                    chunk = Chunk(table, start, 1.0 if final else progress())
                    self._only_chunk = chunk if final and not start else None
                    yield chunk
                    start += table.num_rows


class _Records:
    """Parses the blocks of one pass over a file, in order. `line` is where the next begins."""

    def __init__(self, source: Source, layout: Layout, line: int) -> None:
        self._source, self._dialect, self.line = source, layout.dialect, line
        self._width = len(source.names)
        self._header = layout.header_line if self._width > 1 else ""
        self._short, self._multiline = dict[int, int](), False
        mark = re.escape(layout.dialect.delimiter)
        slash, escaped = (r"\\", r"|\\.") if layout.dialect.escape else ("", "")
        opening = rf"(?<![^{mark}\n])" + " *+" * layout.dialect.spaced
        inside = rf'[^"{slash}]*+(?:(?:""{escaped})[^"{slash}]*+)*+'
        # Text may follow a closing quote only on the line where that quote opened.
        quoted = rf'"{inside}"(?=[{mark}\n])|"(?:[^"\n{slash}]++|""{escaped})*+"'
        plain = rf'(?!{opening}")[^"\n{slash}]' if layout.dialect.spaced else rf'[^"\n{slash}]++'
        cells = rf'(?:{plain}|{opening}(?:{quoted})|(?<=[^{mark}\n])"{escaped})*+'
        self._row = re.compile(rf"(?s){cells}\n")
        self._closed = re.compile(rf'(?:[^"]*+(?:{opening}(?:{quoted})|(?<=[^{mark}\n])"))*+')
        self._unfinished = re.compile(rf'(?s){cells}(?: *"{inside})?\Z')
        self._quoted = re.compile(rf"(?s){opening}(?:{quoted}){escaped}")
        self._padding = re.compile(rf"(?s){opening}({quoted})?")

    def parse(self, text: str, final: bool) -> tuple[pa.Table, str]:
        """The complete rows that `text` begins with, and the text that is left."""
        # Empty lines at the end are no rows, nor is the Ctrl-Z that DOS programs put there.
        body = text.rstrip("\n\x1a")
        if final and body:
            text = body = body + "\n"
        lines = body[: body.rfind("\n") + 1]
        table, self._taken = self._as_it_is(lines) or (stack([], self._source.names), 0)
        if rows := dict(self._rows(lines, final)):
            if self._dialect.spaced:
                rows = {line: self._padding.sub(r"\1", row) for line, row in rows.items()}
            try:
                mended = self._by_arrow("".join(rows.values()))
            except pa.ArrowInvalid:
                mended = self._by_arrow("".join(map(self._fitted, rows.values(), rows)))
            table = stack([table, mended], self._source.names)
        return table, "" if final else text[self._taken :]

    def _by_arrow(self, text: str) -> pa.Table:
        names, data, dialect = self._source.names, text.encode(), self._dialect
        if not text:
            return stack([], names)
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                escape_char=dialect.escape or False,
                ignore_empty_lines=self._width > 1,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _as_it_is(self, text: str) -> tuple[pa.Table, int] | None:
        """The first rows and their length, if they need no mending. In most files none does."""
        dialect, repeats = self._dialect, self._header and self._header in text
        if dialect.spaced or dialect.escape or repeats or len(text) > MAX_CELL_CHARACTERS:
            return None
        # Arrow lets a quote that is never closed swallow the rows after it, without a word.
        # So it gets the rows before any such quote. With a row for each line, that is in the last.
        start = 0 if self._multiline else text.rfind("\n", 0, -1) + 1
        while (stray := text.find('"', self._closed.match(text, start).end())) >= 0:  # type: ignore[union-attr]
            text, start = text[: text.rfind("\n", 0, stray) + 1], 0
        with suppress(pa.ArrowInvalid):
            table, n_lines = self._by_arrow(text), text.count("\n")
            if not start or table.num_rows == n_lines or '"' not in text:
                self.line += n_lines
                return table, len(text)
        if self._multiline or '"' not in text:
            return None
        self._multiline = True
        return self._as_it_is(text)

    def _rows(self, text: str, final: bool) -> Iterator[tuple[int, str]]:
        """Each complete row, with its line."""
        while self._taken < len(text):
            if found := self._row.match(text, self._taken):
                row = written = found[0]
            elif not final and self._unfinished.match(text, self._taken):
                return
            else:
                written = text[self._taken : text.index("\n", self._taken) + 1]
                row = self._with_quotes_as_text(written)
            if len(row) > MAX_CELL_CHARACTERS:
                raise cell_too_long(self._place(self.line))
            if row.lstrip("\ufeff") == self._header:
                note = f"Skipped {{n}} repeat{{s}} of the header in {self._source.name}."
                self._source.notes.count(("headers", self._source.name), 1, note, False, self.line)
            else:
                yield self.line, row
            self.line, self._taken = self.line + written.count("\n"), self._taken + len(written)

    def _with_quotes_as_text(self, line: str) -> str:
        """A line with a stray quote. Files of tabs are often written with no quoting at all."""
        mark = self._dialect.delimiter
        if mark in ",;" or line.count(mark) + 1 != self._width:
            raise DecibanError(
                f"A quote that opens on {self._place(self.line)} is not closed at the end of its "
                'cell. Close it, and write any quote inside a quoted cell twice: "".'
            )
        self._source.notes.add(f"Took quotes that are never closed in {self._source.name} as text.")
        line = line.replace("\\", "\\\\") if self._dialect.escape else line
        return '"' + line[:-1].replace('"', '""').replace(mark, f'"{mark}"') + '"\n'

    def _fitted(self, row: str, line: int) -> str:
        """A row with one cell for each column."""
        mark = self._dialect.delimiter
        extra = (self._quoted.sub("", row) if '"' in row else row).count(mark) + 1 - self._width
        if extra > 0:
            kept, *others = row.rsplit(mark, extra)
            if any(cell.strip() not in ("", '""') for cell in others):
                raise DecibanError(
                    f"There are {self._width + extra:,} cells on {self._place(line)}, but "
                    f"{self._width:,} columns. Put quotes round any cell that holds the delimiter, "
                    "give every column a name, or name the right delimiter with --delimiter."
                )
            return kept + "\n"
        if extra < 0 and mark not in row and row.strip() in ("", '""'):
            return ""
        if extra < 0:
            note = (
                f"Found {{n}} row{{s}} with too few cells, the first on {self._place(line)}. "
                "The last columns were taken as missing there."
            )
            self._short[self.line] = n = self._short.get(self.line, 0) + 1
            self._source.notes.count(("short", self._source.name), n, note, part=self.line)
        return row[:-1] + mark * -extra + "\n"

    def _place(self, line: int) -> str:
        return f"line {line:,} of {self._source.name}"
