"""Delimited text: CSV, TSV and their kin."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from deciban.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from deciban.tables.names import distinct_names
from deciban.tables.source import Chunk, Options, Source
from deciban.tables.sources.file import BLOCK, File
from deciban.tables.sources.header import note_titles
from deciban.tables.sources.layout import find_layout
from deciban.tables.sources.records import Records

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
        self._file = file
        self._only_chunk: Chunk | None = None

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        if self._only_chunk:
            yield self._only_chunk
            return
        size = max(BLOCK, min(_LARGEST_BLOCK, _BLOCK_PER_COLUMN * len(self.names)))
        records = Records(self, self._layout, self._first_line)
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
                    if final and not start:
                        self._only_chunk = chunk
                    start += table.num_rows
                    yield chunk
