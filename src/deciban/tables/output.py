"""Tables out, as CSV, JSON Lines or Parquet, with users' text kept as text."""

import gzip
import json
import math
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from deciban.errors import DecibanError, suggestion
from deciban.tables import arrays
from deciban.tables.atomic import atomic_write
from deciban.tables.strings import as_text, spell

_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_CONTROL_OR_BREAK = re.compile(f"[\t\n{_CONTROLS}\ud800-\udfff]")
_FORMULA = r"^([\t\r]|\s*[-=+@＝＋－＠])"
_SIGNED_NUMBER = r"^\s*[-+]([$€£]?[\d.,]*\d\.?([eE][-+]?\d+)?\s?[%€]?)?\s*$"


def printable(text: str) -> str:
    r"""Text on one line, with control codes and direction overrides spelled out.

    >>> print(printable("a\x1b[2J\u202eb"))
    a\x1b[2J\u202eb
    """
    return _CONTROL_OR_BREAK.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


class Writer(ABC):
    """Writes tables of the same columns, one after another."""

    def __init__(self, file: Any, shown: bool) -> None:
        """`shown` says that what is written may reach a terminal, if only through a pipe."""
        self._file, self._shown = file, shown

    @abstractmethod
    def write(self, table: pa.Table) -> None:
        """Add rows."""

    def close(self) -> None:
        self._file.flush()

    def abandon(self) -> None:  # noqa: B027
        """Let go of the file after a failure."""


class _Delimited(Writer):
    delimiter = ","
    _begun = False

    def write(self, table: pa.Table) -> None:
        if not self._begun:
            self._begun = True
            self._emit([arrays.from_strings([name]) for name in table.column_names])
        if table.num_rows:
            self._emit([arrays.whole(arrays.plain(column)) for column in table.columns])

    def _emit(self, columns: list[pa.Array]) -> None:
        import pyarrow.compute as pc

        delimiter, newline, empty, quotes = arrays.from_strings([self.delimiter, "\n", "", '""'])
        cells = [self._cells(column) for column in columns]
        if len(cells) == 1:  # An empty line would not count as a row.
            cells = [pc.coalesce(cells[0], quotes)]
        lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
        data = arrays.raw_bytes(pc.binary_join_element_wise(lines, empty, newline))
        self._file.write(data)

    def _cells(self, array: pa.Array) -> pa.Array:
        import pyarrow.compute as pc

        if pa.types.is_dictionary(array.type):
            return self._cells(arrays.plain(array.dictionary)).take(array.indices)
        if arrays.is_number(array.type):
            return array.cast(pa.large_string())
        text = as_text(array)
        if self._shown and pc.match_substring_regex(text, _CONTROL.pattern).true_count:
            text = arrays.from_strings([c and _CONTROL.sub(_escape, c) for c in text.to_pylist()])
        formulas = pc.match_substring_regex(text, _FORMULA)
        if formulas.true_count:
            formulas = pc.and_not(formulas, pc.match_substring_regex(text, _SIGNED_NUMBER))
            text = pc.if_else(formulas, pc.utf8_replace_slice(text, 0, 0, "'"), text)
        # Where a spreadsheet splits on semicolons or tabs, a formula could follow one.
        special = pc.match_substring_regex(text, '[",;\t\r\n]')
        if special.true_count:
            mark, empty = arrays.from_strings(['"', ""])
            inner = pc.replace_substring(text, '"', '""')
            text = pc.if_else(special, pc.binary_join_element_wise(mark, inner, mark, empty), text)
        return text


class _TabSeparated(_Delimited):
    delimiter = "\t"


class _JsonLines(Writer):
    def write(self, table: pa.Table) -> None:
        encode = json.JSONEncoder(ensure_ascii=False, default=spell).encode
        for batch in table.to_batches(10_000):
            text = "".join(encode(_finite(row)) + "\n" for row in batch.to_pylist())
            self._file.write(_CONTROL.sub(lambda m: f"\\u{ord(m[0]):04x}", text).encode())


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return list(map(_finite, value)) if isinstance(value, list) else value


class _Parquet(Writer):
    _writer: Any = None

    def write(self, table: pa.Table) -> None:
        import pyarrow.parquet as pq

        if self._writer is None:
            if self._file.isatty():
                raise DecibanError("Parquet cannot be shown on a terminal. Name a file with -o.")
            # A column that is empty so far may hold anything later, and text can hold anything.
            fields = [
                f.with_type(pa.large_string()) if f.type == pa.null() else f for f in table.schema
            ]
            self._writer = pq.ParquetWriter(self._file, pa.schema(fields), compression="zstd")
        schema = self._writer.schema
        columns = [_conform(table[i], field) for i, field in enumerate(schema)]
        self._writer.write_table(pa.Table.from_arrays(columns, schema=schema))

    def close(self) -> None:
        if self._writer is None:
            self.write(pa.Table.from_arrays([], names=[]))
        self._writer.close()
        super().close()

    def abandon(self) -> None:
        self._writer.close()


def _conform(column: pa.ChunkedArray, field: pa.Field) -> pa.Array:
    try:
        changed = column.type != field.type and arrays.is_string(field.type)
        return (as_text(column) if changed else column).cast(field.type)
    except pa.ArrowException as error:
        raise DecibanError(
            f"The column {field.name!r} changes from {field.type} to {column.type}, which Parquet "
            "cannot hold. Write CSV or JSON Lines, or leave the column out."
        ) from error


_WRITERS: dict[str, type[Writer]] = {
    "csv": _Delimited,
    "tsv": _TabSeparated,
    "jsonl": _JsonLines,
    "parquet": _Parquet,
}
_ALIASES = {"ndjson": "jsonl", "pq": "parquet"}
_NOT_WRITTEN = {"xlsx", "xls", "ods", "json", "arff", "feather", "zip", "bz2", "xz", "deciban"}


@contextmanager
def table_writer(
    path: str | os.PathLike[str] | None, format: str | None = None
) -> Iterator[Writer]:
    """A writer to a file, which appears whole or not at all, or with None to standard output."""
    name = Path(path or "").name.lower()
    if format is None:
        suffix = Path(name.removesuffix(".gz")).suffix[1:]
        if suffix in _NOT_WRITTEN:
            raise DecibanError(
                f"Cannot write a .{suffix} file. End the name {path} in .csv, .jsonl or .parquet."
            )
        format = suffix if suffix in _WRITERS else _ALIASES.get(suffix, "csv")
    if format not in _WRITERS:
        raise DecibanError(f"There is no output format {format!r}. {suggestion(format, _WRITERS)}")
    with ExitStack() as stack:
        file: Any
        if path is None or str(path) == "-":
            sys.stdout.flush()
            file = sys.stdout.buffer
        else:
            file = stack.enter_context(atomic_write(path))
        shown = path is None or str(path) == "-" or not file.seekable() or file.isatty()
        if name.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        writer = _WRITERS[format](file, shown)
        try:
            yield writer
        except BaseException:
            with suppress(Exception):  # Left open, Parquet's writer would complain at exit.
                writer.abandon()
            raise
        writer.close()
