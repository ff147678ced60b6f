"""Delimited text."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyarrow import csv

from deciban.errors import DecibanError
from deciban.tables.formats.file import File
from deciban.tables.names import distinct_names
from deciban.tables.source import Chunk, Options, Source


class DelimitedSource(Source):
    untyped = True

    def __init__(self, file: File, options: Options) -> None:
        import csv as text_csv
        import io

        super().__init__()
        self.name, self.options, self._file = file.name, options, file
        self.named = options.header
        head = next(file.text(options.encoding), ("", 1))[0][: 1 << 17]
        if not head.strip():
            raise DecibanError(f"The file {self.name} is empty. Give one with rows in it.")
        self._delimiter = options.delimiter or max(",;\t|", key=head.splitlines()[0].count)
        first = next(text_csv.reader(io.StringIO(head, newline=""), delimiter=self._delimiter))
        names = first if options.header else map(str, range(len(first)))
        self._names = distinct_names(names, self.name, self.notes)

    @property
    def names(self) -> Sequence[str]:
        return self._names

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        try:
            for batch in csv.open_csv(
                self.name,
                csv.ReadOptions(
                    column_names=self._names,
                    skip_rows=int(self.named),
                    encoding=self.options.encoding,
                ),
                csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(self._names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ):
                yield Chunk(pa.Table.from_batches([batch]), start)
                start += batch.num_rows
        except pa.ArrowInvalid as error:
            raise self._file.damaged(error) from error
