"""Tables out: for people, and as CSV, JSON Lines or Parquet. Users' text stays text."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from deciban.errors import DecibanError, suggestion
from deciban.tables import arrays
from deciban.tables.arrays import pc, regex
from deciban.tables.atomic import atomic_write
from deciban.tables.values import as_text, spell

_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_CONTROL = regex(f"[{_CONTROLS}]")
_CONTROL_OR_BREAK = regex(f"[\t\n{_CONTROLS}\ud800-\udfff]")
# What a spreadsheet would run gets an apostrophe, and so does what only looks as if it had got one.
_FORMULA = r"'*(?:[\t\r\n]|\s*[-=+@＝＋－＠])"
# Where a spreadsheet splits on semicolons or tabs, a formula could follow one. A leading apostrophe
# could be taken for a quotation mark.
_QUOTED = r"""^'|[",;\t\r\n]"""
_SIGNED_NUMBER = r"^\s*[-+]([$€£]?[\d.,]*\d\.?([eE][-+]?\d+)?\s?[%€]?)?\s*$"


@dataclass(frozen=True)
class Table:
    """Part of a result, with its cells as people read them."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: The columns that are aligned to the right. By default, all but the first.
    right: Sequence[int] | None = None
    #: How many rows a screen shows.
    most: int | None = None
    footer: str = ""
    #: How to see the rows that a screen leaves out.
    remedy: str = ", which --json lists"

    def is_right(self, column: int) -> bool:
        return column > 0 if self.right is None else column in self.right


def unescaped(cells: pa.Array) -> pa.Array:
    """Delimited text without the apostrophes that keep a spreadsheet from running it."""
    if not arrays.is_string(cells.type) or not arrays.may_hold(cells, b"'"):
        return cells
    if not len(arrays.matching(cells, escaped := f"^'({_FORMULA})")):
        return cells
    return pc.replace_substring_regex(cells, escaped, r"\1")


def printable(text: str) -> str:
    r"""Text on one line, with control codes and direction overrides spelled out.

    >>> print(printable("a\x1b[2J\u202eb"))
    a\x1b[2J\u202eb
    """
    return _CONTROL_OR_BREAK.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


class Writer:
    """Writes tables of the same columns, one after another."""

    def __init__(self, put: Callable[[pa.Table, bool], None], typed: bool) -> None:
        """`put` is told which table is the first. In a `typed` output, its types hold for all."""
        self._put, self._typed = put, typed
        self._schema: Any = None

    def write(self, table: pa.Table) -> None:
        if is_first := self._schema is None:
            # A column that is empty so far may hold anything later, and text can hold anything.
            self._schema = pa.schema(
                f.with_type(pa.large_string()) if f.type == pa.null() else f for f in table.schema
            )
        if self._typed:
            table = pa.table(list(map(_conform, table, self._schema)), schema=self._schema)
        self._put(table, is_first)


def _lines(columns: list[pa.Array], mark: str, shown: bool) -> memoryview:
    """Delimited text. Arrow's own writer quotes every string, and leaves formulas as they are.

    `shown` says that it may reach a terminal, if only through a pipe.
    """
    delimiter, newline, empty, quotes = arrays.from_strings([mark, "\n", "", '""'])
    # With no delimiter in the file, a reader could take a bar for one.
    quoted = _QUOTED + r"|\|" * (len(columns) == 1)
    cells = [_cells(arrays.whole(arrays.plain(column)), shown, quoted) for column in columns]
    if len(cells) == 1:  # An empty line would not count as a row.
        cells = [pc.coalesce(cells[0], quotes)]
    lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
    return arrays.raw_bytes(pc.binary_join_element_wise(lines, empty, newline))


def _cells(array: pa.Array, shown: bool, quoted: str) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return _cells(arrays.plain(array.dictionary), shown, quoted).take(array.indices)
    if arrays.is_number(array.type):
        return array.cast(pa.large_string())
    text = as_text(array)
    if shown and pc.match_substring_regex(text, _CONTROL.pattern).true_count:
        text = arrays.from_strings([c and _CONTROL.sub(_escape, c) for c in text.to_pylist()])
    if (formulas := pc.match_substring_regex(text, f"^{_FORMULA}")).true_count:
        formulas = pc.and_not(formulas, pc.match_substring_regex(text, _SIGNED_NUMBER))
        text = pc.if_else(formulas, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    if (special := pc.match_substring_regex(text, quoted)).true_count:
        mark, empty = arrays.from_strings(['"', ""])
        inner = pc.replace_substring(text, '"', '""')
        text = pc.if_else(special, pc.binary_join_element_wise(mark, inner, mark, empty), text)
    return text


def _json_lines(batch: pa.RecordBatch) -> bytes:
    """NaN is null, and what JSON has no type for is text."""
    types = pa.types.is_temporal, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_decimal
    columns = [as_text(x) if any(fits(x.type) for fits in types) else x for x in batch.columns]
    rows = pa.record_batch(columns, batch.schema.names).to_pylist()
    text = msgspec.json.Encoder(enc_hook=spell).encode_lines(rows).decode()
    return _CONTROL.sub(lambda m: f"\\u{ord(m[0]):04x}", text).encode()


def _conform(column: pa.ChunkedArray, field: pa.Field) -> pa.Array:
    try:
        changed = column.type != field.type and arrays.is_string(field.type)
        return (as_text(column) if changed else column).cast(field.type)
    except pa.ArrowException as error:
        raise DecibanError(
            f"The column {field.name!r} changes from {field.type} to {column.type}, which this "
            "output cannot hold. Write CSV or JSON Lines, or leave the column out."
        ) from error


_DELIMITERS = {"csv": ",", "tsv": "\t"}
_FORMATS = (*_DELIMITERS, "jsonl", "parquet")
_ALIASES = {"ndjson": "jsonl", "pq": "parquet"}
_NOT_WRITTEN = {"xlsx", "xls", "ods", "json", "arff", "feather", "zip", "bz2", "xz", "deciban"}
_DATABASES = {"db", "sqlite", "sqlite3", "duckdb", "ddb"}


def output_format(path: str | os.PathLike[str] | None) -> str:
    """The format that a file's name asks for."""
    suffix = Path(Path(path or "").name.lower().removesuffix(".gz")).suffix[1:]
    if suffix in _DATABASES:
        raise DecibanError(f"{path} is a database's name. Give predict a table in it, with --into.")
    if suffix in _NOT_WRITTEN:
        raise DecibanError(
            f"Cannot write a .{suffix} file. End the name {path} in .csv, .jsonl or .parquet."
        )
    return suffix if suffix in _FORMATS else _ALIASES.get(suffix, "csv")


@contextmanager
def table_writer(
    path: str | os.PathLike[str] | None, format: str | None = None
) -> Iterator[Writer]:
    """A writer to a file, which appears whole or not at all, or with None to standard output."""
    if (format := output_format(path) if format is None else format) not in _FORMATS:
        raise DecibanError(f"There is no output format {format!r}. {suggestion(format, _FORMATS)}")
    with ExitStack() as stack:
        sys.stdout.flush()
        printed = path is None or str(path) == "-"
        file: Any = sys.stdout.buffer if printed else stack.enter_context(atomic_write(path or ""))
        shown = printed or not file.seekable() or file.isatty()
        if format == "parquet" and file.isatty():
            raise DecibanError("Parquet cannot be shown on a terminal. Name a file with -o.")
        if str(path).lower().endswith(".gz"):
            file = stack.enter_context(import_module("gzip").GzipFile("", "wb", 6, file, mtime=0))
        stack.callback(file.flush)
        parquet: Any = None

        def put(table: pa.Table, is_first: bool) -> None:
            nonlocal parquet
            if format == "jsonl":
                file.writelines(map(_json_lines, table.to_batches(10_000)))
            elif format == "parquet":
                if is_first:
                    start = import_module("pyarrow.parquet").ParquetWriter
                    parquet = stack.enter_context(start(file, table.schema, compression="zstd"))
                parquet.write_table(table)
            else:
                names = [arrays.from_strings([name]) for name in table.column_names]
                for columns in [names] * is_first + [table.columns] * bool(table.num_rows):
                    file.write(_lines(columns, _DELIMITERS[format], shown))

        yield Writer(put, typed=format == "parquet")
