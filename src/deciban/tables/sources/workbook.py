"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deciban.errors import DecibanError, listing, suggestion
from deciban.tables import arrays, limits
from deciban.tables.names import check_width, distinct_names
from deciban.tables.notes import Notes
from deciban.tables.source import MemorySource, Options, Source, table
from deciban.tables.sources.file import BLOCK, File
from deciban.tables.sources.header import HEAD_ROWS, filled, find_header, note_titles
from deciban.tables.sources.objects import from_values
from deciban.tables.strings import fold

_DAMAGE = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
)
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*+(?<!/)>')


def read_workbook(file: File, options: Options) -> Source:
    """One sheet, held in memory."""
    with file.open() as stream:
        data = stream.read(limits.MAX_WORKBOOK_BYTES + 1)
    try:
        if data.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(data)), file.name)
        book = fastexcel.read_excel(data)
        sheet, text = _choose_sheet(book, options.sheet, file)
        check_width(text.num_columns, file.name)
        # As text, a number keeps only nine decimals. As a boolean, only text is null.
        numbers, flags = (_load(book, sheet, dtype).to_arrow() for dtype in ("float", "boolean"))
    except DecibanError:
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:200] or "it ends early"
        raise DecibanError(
            f"Cannot read {file.name} as a workbook ({cause}). It may be damaged or have a "
            "password. Save it again as .xlsx or CSV."
        ) from error
    top = zip(*(column[:HEAD_ROWS].to_pylist() for column in text.columns), strict=True)
    rows = [[cell or "" for cell in row] for row in top]
    at = find_header(rows) if options.header and any(map(filled, rows)) else 0
    names = rows[at] if options.header else map(str, range(text.num_columns))
    first = at + options.header
    columns = map(_column, text[first:].columns, numbers[first:].columns, flags[first:].columns)
    notes = Notes()
    source = MemorySource(table(columns, distinct_names(map(str.strip, names), file.name, notes)))
    source.notes = notes
    source.name, source.options, source.untyped = file.name, options, True
    source.named = source.headed = options.header
    note_titles(source, rows[:at])
    if options.sheet is None and len(book.sheet_names) > 1:
        others = listing(name for name in book.sheet_names if name != sheet)
        source.notes.add(f"Read the sheet {sheet!r} of {file.name}. --sheet can choose {others}.")
        source.hint += f" This is the sheet {sheet!r}, and --sheet can choose {others}."
    return source


def _load(book: Any, sheet: str, dtype: str) -> Any:
    return book.load_sheet(sheet, header_row=None, dtypes=dtype)


def _choose_sheet(book: Any, wanted: str | int | None, file: File) -> tuple[str, pa.RecordBatch]:
    """The sheet that was named or numbered from 0, or else the first visible one with cells."""
    names = book.sheet_names
    if wanted is not None:
        by_number = dict(enumerate(names))
        known = {str(i): n for i, n in by_number.items()} | {fold(name): name for name in names}
        found = by_number.get(wanted) if isinstance(wanted, int) else known.get(fold(wanted))
        if found is None:
            raise DecibanError(
                f"There is no sheet {wanted!r} in {file.name}. {suggestion(wanted, names)}"
            )
        names = [found]
    for name in names:
        sheet = _load(book, name, "string")
        if sheet.height and sheet.width and (wanted is not None or sheet.visible == "visible"):
            return name, sheet.to_arrow()
    raise DecibanError(f"The sheet {listing(names)} of {file.name} is empty. Give one with rows.")


def _column(text: pa.Array, numbers: pa.Array, flags: pa.Array) -> pa.Array:
    words = arrays.to_mask(pc.match_substring_regex(text, "^(true|false)$"))
    is_number = arrays.to_mask(flags.is_valid()) & ~words
    if is_number.sum() == len(text) - text.null_count:
        return numbers
    # A date comes with a time, and a time with a date.
    text = pc.replace_substring_regex(text, r"^1899-12-31 (\d\d:\d\d:\d\d)$", r"\1")
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
    if not is_number.any():
        return text
    cells = np.array(text.to_pylist(), object)
    cells[is_number] = arrays.to_floats(numbers)[is_number].tolist()
    return from_values(cells.tolist())


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a workbook that would not fit in memory, where a sheet is held as a full grid."""
    members = archive.infolist()
    if not any(m.filename.startswith("xl/") or m.filename == "content.xml" for m in members):
        raise DecibanError(f"The file {name} is a zip archive, not a table. Unpack it first.")
    if (size := sum(member.file_size for member in members)) > limits.MAX_WORKBOOK_BYTES:
        raise DecibanError(
            f"The workbook {name} unpacks to {size:,} bytes, and the limit is "
            f"{limits.MAX_WORKBOOK_BYTES:,}. Save the sheet as CSV."
        )
    for member in members:
        if "worksheets/" not in member.filename:
            continue
        column, row, block = b"A", 1, b""
        with archive.open(member) as xml:
            while more := xml.read(BLOCK):
                block = block[-200:] + more
                if cells := _FILLED_CELL.findall(block):
                    letters, digits = map(set, zip(*cells, strict=True))
                    column = max(column, *letters, key=lambda c: (len(c), c))
                    row = max(row, *map(int, digits))
        width = sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1]))
        if width * row > limits.MAX_WORKBOOK_CELLS:
            raise DecibanError(
                f"A sheet of {name} reaches column {column.decode()} and row {row:,}, and the "
                f"limit is {limits.MAX_WORKBOOK_CELLS:,} cells. Delete stray cells far from the "
                "table, or save it as CSV."
            )
