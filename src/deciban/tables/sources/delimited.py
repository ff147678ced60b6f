"""Delimited text: CSV, TSV and their kin. Arrow parses it, and the csv module mends odd rows."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv as pv
from msgspec.structs import replace

from deciban.errors import DecibanError, listing
from deciban.tables.arrays import from_strings, regex
from deciban.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from deciban.tables.names import distinct_names
from deciban.tables.output import unescaped
from deciban.tables.source import SAMPLE_ROWS, Chunk, Options, Source, stack
from deciban.tables.sources import layout
from deciban.tables.sources.file import BLOCK, File

# Each column of a chunk has a fixed cost, so wide files are read in larger blocks.
_BLOCK_PER_COLUMN = 8 << 10
_LARGEST_BLOCK = 8 << 20
# The first block is small, since it is also read for the sample.
_LATER_BLOCKS = 4
_HEAD = 1 << 18
_SEP_LINE = regex(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


class DelimitedSource(Source):
    """Streams a file in blocks, with every cell as text."""

    untyped = True

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        self._file, self.named, self.headed = file, options.header, options.header
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        head = file.head(_HEAD)
        if len(head) == _HEAD:  # Whole lines, and a few even if they are long.
            head = head[: head.rfind("\n") + 1]
            if (n_lines := head.count("\n")) < 10 * layout.HEAD_ROWS:
                head = "".join(line for _, line in islice(file.lines(), n_lines + 3))
        try:
            names, kinds = self._find_layout(head)
        except csv.Error as error:
            raise cell_too_long(f"the first lines of {self.name}") from error
        self.options = replace(options, delimiter=self.dialect["delimiter"])
        self.first_line = head.count("\n", 0, self._start) + 1
        names = unescaped(from_strings(names)).to_pylist()
        self.names = distinct_names(map(str.strip, names), self.name, self.notes)
        if kinds:
            self.kinds = {name: kind for name, kind in zip(self.names, kinds, strict=False) if kind}
            unused = [name for name, kind in self.kinds.items() if kind == "ignore"]
            roles = f" By them, {listing(unused)} cannot be learned from unless declared."
            self.notes.add(f"Read Orange's types and roles in {self.name}.{roles * bool(unused)}")
        # A small file is parsed once, though training passes over it several times.
        self._held: list[Chunk] | None = None

    def _find_layout(self, head: str) -> tuple[list[str], list[str | None] | None]:
        """Find the dialect, and where the data start. Returns the names, and any declared kinds."""
        options, declared = self.options, _SEP_LINE.match(head)
        skipped = declared.end() if declared else 0
        head, mark = head[skipped:], options.delimiter or (declared and declared[1])
        mark = mark or layout.find_delimiter(head, options.header)
        layout.check_lines(head, mark, self.name)
        self.dialect = layout.find_dialect(head, mark)
        rows, ends = layout.top_rows(head, self.dialect)
        if not any(map(layout.filled, rows)):
            raise self._file.empty()
        width, kinds = layout.usual_width(rows)[0], None
        if options.header:
            at, end, names = layout.find_header(rows)
            while len(names) > width and not names[-1].strip():
                names.pop()
            if head.startswith('"', ends[at + 1]) and layout.has_row_names(names, rows[at + 1 :]):
                names.insert(0, "")
            if mark == "\t" and len(rows) > at + 2:
                kinds = layout.declared_kinds(rows[at + 1], rows[at + 2])
        else:
            at = end = next(i for i, row in enumerate(rows) if len(row) > 1 or (row and width == 1))
            names = [str(position) for position in range(max(width, len(rows[at])))]
        layout.note_header(self, rows[:at], 1 if kinds else end - at)
        self.header = head[ends[at] : ends[at + 1]] if options.header and len(names) > 1 else ""
        self._start = skipped + ends[at + 3 if kinds else end]
        return names, kinds

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        return self._parsed() if self._held is None else iter(self._held)

    def _parsed(self) -> Iterator[Chunk]:
        size = max(BLOCK, min(_LARGEST_BLOCK, _BLOCK_PER_COLUMN * len(self.names)))
        records, held, start, rest, final = _Records(self), [], 0, "", False
        with self._file.text() as (text, progress):
            text.read(self._start)
            while not final:
                # Doubling keeps one huge row from costing its square.
                wanted = max(size * _LATER_BLOCKS if start else size, len(rest))
                final = len(block := text.read(wanted)) < wanted
                table, rest = records.parse(rest + block, final)
                if len(rest) > MAX_CELL_CHARACTERS:
                    raise cell_too_long(records.place)
                found = [Chunk(table, start, 1.0 if final else progress())] * bool(table.num_rows)
                if start < SAMPLE_ROWS:  # The sample holds these rows anyway.
                    held += found
                    self._held = held if final else self._held
                yield from found
                start += table.num_rows


class _Records:
    """Parses the blocks of one pass over a file, in order. `line` is where the next begins."""

    def __init__(self, source: DelimitedSource) -> None:
        self._source, self._dialect, self.line = source, source.dialect, source.first_line
        self._width, self._mark = len(source.names), source.dialect["delimiter"]
        self._multiline = False
        ends = re.escape(self._mark) + r"\n"
        # Each quote is in the middle of a plain cell, or is closed at the end of its own.
        quote = rf'(?<=[^{ends}])"|(?:"[^"]*+")++(?=[{ends}])'
        self._closed = re.compile(rf'(?:[^"]*+(?:{quote}))*+[^"]*+')

    def parse(self, text: str, final: bool) -> tuple[pa.Table, str]:
        """The complete rows that `text` begins with, and the text that is left."""
        # Empty lines at the end are no rows, nor is the Ctrl-Z that DOS programs put there.
        body = text.rstrip("\n\x1a")
        if final and body:
            text = body = body + "\n"
        lines = body[: body.rfind("\n") + 1]
        table, self._taken = self._as_it_is(lines) or (stack([], self._source.names), 0)
        mended, self._short = io.StringIO(), list[int]()
        writer = csv.writer(mended, delimiter=self._mark, lineterminator="\n")
        writer.writerows(self._rows(lines[self._taken :], final))
        if mended.tell():
            table = stack([table, self._by_arrow(mended.getvalue())], self._source.names)
        if "'" in lines:
            table = pa.Table.from_arrays(list(map(unescaped, table.columns)), schema=table.schema)
        if self._short:
            name, first = self._source.name, self._short[0]
            note = f"Found {{n}} row{{s}} with too few cells, the first on line {first:,} of {name}"
            note += ". The last columns were taken as missing there."
            self._source.notes.count(("short", name), len(self._short), note, part=first)
        return table, "" if final else text[self._taken :]

    def _by_arrow(self, text: str) -> pa.Table:
        names, data = self._source.names, text.encode()
        if not text:
            return stack([], names)
        read = pv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
        parse = pv.ParseOptions(delimiter=self._mark, ignore_empty_lines=self._width > 1)
        types = dict.fromkeys(names, pa.string())
        convert = pv.ConvertOptions(
            check_utf8=False, column_types=types, null_values=[""], strings_can_be_null=True
        )
        return pv.read_csv(pa.BufferReader(data), read, parse, convert)

    def _as_it_is(self, text: str) -> tuple[pa.Table, int] | None:
        """The first rows and their length, if they need no mending. In most files none does."""
        repeats = self._source.header and self._source.header in text
        if len(self._dialect) > 1 or repeats or len(text) > MAX_CELL_CHARACTERS:
            return None
        # Arrow lets a quote that is never closed swallow the rows after it, without a word.
        # So it gets the rows before any such quote. With a row for each line, that is in the last.
        start = 0 if self._multiline else text.rfind("\n", 0, -1) + 1
        while (stray := self._closed.match(text, start).end()) < len(text):  # type: ignore[union-attr]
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

    def _rows(self, text: str, final: bool) -> Iterator[list[str]]:
        """Each complete row, with one cell for each column."""
        layout.check_lines(text, self._mark, self._source.name)
        lines = io.StringIO(text)
        reader, start = csv.reader(lines, strict=True, **self._dialect), 0
        while start < len(text):
            try:
                row = next(reader)
            except csv.Error as error:
                if "field limit" in str(error):
                    raise cell_too_long(self.place) from error
                if "end of data" in str(error) and not final:  # A later block may close the quote.
                    return
                lines.seek(start)
                row = self._alone(lines.readline())
            written, start = text[start : lines.tell()], lines.tell()
            if len(written) > MAX_CELL_CHARACTERS:
                raise cell_too_long(self.place)
            if written.lstrip("\ufeff") == self._source.header:
                note = f"Skipped {{n}} repeat{{s}} of the header in {self._source.name}."
                self._source.notes.count(("headers", self._source.name), 1, note, False, self.line)
            elif len(row) > 1 or self._width == 1 or "".join(row).strip():
                yield row if len(row) == self._width else self._fitted(row)
            self.line, self._taken = self.line + written.count("\n"), self._taken + len(written)

    def _alone(self, line: str) -> list[str]:
        """The cells of a line with odd quotes."""
        row, *after = csv.reader([line, "\n"], **self._dialect)
        if after:  # Only text follows a closing quote, as in: "Big" nail.
            return row
        # Files of tabs are often written with no quoting at all.
        if self._mark in ",;" or line.count(self._mark) + 1 != self._width:
            raise DecibanError(
                f"A quote that opens on {self.place} is not closed at the end of its "
                'cell. Close it, and write any quote inside a quoted cell twice: "".'
            )
        self._source.notes.add(f"Took quotes that are never closed in {self._source.name} as text.")
        return line[:-1].split(self._mark)

    def _fitted(self, row: list[str]) -> list[str]:
        if "".join(row[self._width :]).strip():
            raise DecibanError(
                f"There are {len(row):,} cells on {self.place}, but {self._width:,} "
                "columns. Put quotes round any cell that holds the delimiter, give every column a "
                "name, or name the right delimiter with --delimiter."
            )
        if 0 < len(row) < self._width:
            self._short.append(self.line)
        return row[: self._width] + [""] * (self._width - len(row))

    @property
    def place(self) -> str:
        return f"line {self.line:,} of {self._source.name}"
