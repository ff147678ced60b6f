"""The rows to label, as the file has them."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deciban.kernels.arrays import Flags, Ints
from deciban.model.declarations import Columns, allowed_kinds
from deciban.tables import Chunk, Notes, Source, infer_schema
from deciban.tables.arrays import from_strings, is_string
from deciban.tables.names import Finder
from deciban.tables.source import MemorySource
from deciban.tables.targets import Targets
from deciban.tables.values import as_text, spell


class Dataset:
    """A table with a column for the labels. A row is known by its position, counted from 0.

    On disk it is known by its key, a digest of its cells, so that its label follows it when the
    file is sorted or grows. `shuffled` has the rows in the order of their keys, which is random.
    """

    def __init__(self, source: Source, target: str, columns: Columns = None) -> None:
        table, at = source.to_arrow(), Finder(source.names, source.name).find(target)
        self.name, self.had_target = source.name, at is not None
        if at is None:
            at = table.num_columns
            table = table.append_column(target, pa.nulls(table.num_rows, pa.large_string()))
        self._source, self._table, self._at = source, table, at
        self.target: str = table.column_names[at]
        whole, self.notes = self._like_source(table), Notes()
        # A few labelled rows could not tell a text from a category, so all the rows decide.
        kinds = allowed_kinds(columns)
        self.schema = infer_schema(whole, kinds, self.notes, self.target, wanted="all")
        self._sample = whole.sample
        self.given = self._labels_in(whole)
        inputs = table.remove_column(at)
        self._cells = {n: as_text(c) for n, c in zip(inputs.column_names, inputs, strict=True)}
        self.keys = _keys(list(self._cells.values()))
        self.positions = {key: row for row, key in enumerate(self.keys)}
        order = np.argsort(self.keys)
        self.shuffled: Ints = order[~Chunk(inputs).blank_rows()[order]]
        #: The rows that have a label, or could be given one.
        self.n_rows = len(np.union1d(self.shuffled, list(self.given)))

    def _like_source(self, table: pa.Table) -> MemorySource:
        source = MemorySource(table)
        source.imitate(self._source)
        source.packed = source.packed - {self._at}
        return source

    def _labels_in(self, whole: Source) -> dict[int, str]:
        targets, chunk = Targets(whole, self.target, None, Notes()), Chunk(self._table)
        rows = np.flatnonzero(~targets.unlabelled(chunk))
        labels = targets.select(chunk)[1]
        assert labels is not None
        names = [spell(value) or "" for value in labels.values]
        return {row: names[code] for row, code in zip(rows.tolist(), labels.codes, strict=True)}

    def cells(self, row: int) -> dict[str, str | None]:
        return {name: column[row].as_py() for name, column in self._cells.items()}

    def matching(self, words: str) -> Flags:
        """For each row, whether its cells have all these words, or the words are its number."""
        found = np.ones(len(self.keys), bool)
        for word in words.split():
            has = np.zeros(len(found), bool)
            for column in self._cells.values():
                cells = pc.match_substring(column, word, ignore_case=True)
                has[pc.indices_nonzero(cells).to_pylist()] = True
            found &= has
        if words.strip().isdecimal() and 0 < int(words.strip()[:20]) <= len(found):
            found[int(words.strip()[:20]) - 1] = True
        return found

    def table(self, labels: Mapping[int, str], rows: Any = None) -> pa.Table:
        """These rows, or all, with these labels in the target's type if they fit it."""
        table = self._table if rows is None else Chunk(self._table).take(np.asarray(rows)).data
        rows = range(table.num_rows) if rows is None else rows
        column = from_strings([labels.get(row) for row in rows])
        kind = table.column(self._at).type
        if not is_string(kind):
            with suppress(pa.ArrowException):
                # Arrow would also turn "1" into true, and "07" into 7.
                if as_text(typed := column.cast(kind)).equals(column):
                    column = typed
        return table.set_column(self._at, self.target, column)

    def source(self, rows: Any, labels: Mapping[int, str]) -> Source:
        """`table`, to be read as the whole file is."""
        source = self._like_source(self.table(labels, rows))
        source.sample = self._sample
        return source


def _keys(columns: list[pa.Array]) -> list[int]:
    """A number for each row, from its cells and the number of copies before it."""
    keys, seen = [], Counter[bytes]()
    for cells in zip(*(column.to_pylist() for column in columns), strict=True):
        digest = hashlib.blake2b(msgspec.json.encode(cells), digest_size=16).digest()
        seen[digest] += 1
        own = hashlib.blake2b(b"%b%d" % (digest, seen[digest]), digest_size=8).digest()
        keys.append(int.from_bytes(own, signed=True))
    return keys
