"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deciban.errors import DecibanError, listing, suggestion
from deciban.tables import arrays, limits
from deciban.tables.names import check_width, distinct_names
from deciban.tables.notes import Notes
from deciban.tables.source import MemorySource, Options, table
from deciban.tables.sources.file import BLOCK, File
from deciban.tables.sources.layout import HEAD_ROWS, filled, find_header, note_header
from deciban.tables.values import fold, from_values, regex

_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_DAMAGE = (*_BAD_ZIP, fastexcel.FastExcelError, ElementTree.ParseError, ValueError, KeyError)
_EARLY_DATE = r"^1(8\d|9[0-4])\d-\d\d-\d\d \d\d:"
_FILLED_CELL = regex(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*+(?<!/)>')
_MERGED = regex(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})"')
_SHARED = regex(rb"""t=["']s["'][^<>]*+>\s*<(?:\w+:)?v>\s*(\d{1,9})""")
#: However often they are shared, strings this short take little more room than their cells do.
_SHORT_STRING = 200
#: A merged range, by the position of its first column and those of its rows.
Merged = tuple[int, range]


class WorkbookSource(MemorySource):
    """One sheet, held in memory."""

    untyped = True

    def __init__(self, file: File, options: Options) -> None:
        with file.open() as (stream, _):
            data = stream.read(limits.MAX_WORKBOOK_BYTES + 1)
        try:
            archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
            ranges = _survey(archive, file) if archive else {}
            book = fastexcel.read_excel(data)
            sheet, text = _choose_sheet(book, options.sheet, file)
            check_width(text.num_columns, file.name)
            top = zip(*(column[:HEAD_ROWS].to_pylist() for column in text.columns), strict=True)
            rows = [[cell or "" for cell in row] for row in top]
            load = partial(book.load_sheet, sheet, header_row=None)
            merged = _merged(archive, ranges, sheet, load) if any(ranges.values()) else []
            at, end, names = 0, int(options.header), list(map(str, range(text.num_columns)))
            if options.header and any(map(filled, rows)):
                at, end, names = find_header(rows, {cells.start for _, cells in merged})
            columns = list(_columns(load, text, end, options.decimal))
            columns = _filled_down(columns, merged, end, file)
        except DecibanError:
            raise
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0][:200] or "it ends early"
            raise DecibanError(
                f"Cannot read {file.name} as a workbook ({cause}). It may be damaged or have a "
                "password. Save it again as .xlsx or CSV."
            ) from error
        notes = Notes()
        super().__init__(table(columns, distinct_names(map(str.strip, names), file.name, notes)))
        self.name, self.options, self.notes = file.name, options, notes
        self.named = self.headed = options.header
        note_header(self, rows[:at], end - at)
        if options.sheet is None and len(book.sheet_names) > 1:
            others = listing(name for name in book.sheet_names if name != sheet)
            notes.add(f"Read the sheet {sheet!r} of {file.name}. --sheet can choose {others}.")
            self.hint += f" This is the sheet {sheet!r}, and --sheet can choose {others}."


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
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.height and sheet.width and (wanted is not None or sheet.visible == "visible"):
            return name, sheet.to_arrow()
    raise DecibanError(f"The sheet {listing(names)} of {file.name} is empty. Give one with rows.")


def _columns(
    load: Any, sheet: pa.RecordBatch, first: int, decimal: str | None
) -> Iterator[pa.Array]:
    """The columns from a row on. A sheet can be loaded as only one type at a time."""
    # As text, a number keeps only nine decimals. As a boolean, only text and dates are null.
    all_numbers, flags = (load(dtypes=dtype).to_arrow()[first:] for dtype in ("float", "boolean"))
    spans = None
    for at, (text, numbers) in enumerate(zip(sheet[first:], all_numbers, strict=True)):
        words = arrays.to_mask(pc.match_substring_regex(text, "^(true|false)$"))
        is_number = arrays.to_mask(flags[at].is_valid()) & ~words
        # Times and durations come as dates soon after the workbook's first day, in 1900 or 1904.
        if (early := arrays.to_mask(pc.match_substring_regex(text, _EARLY_DATE))).any():
            spans = spans or load(dtypes="duration", skip_rows=0).to_arrow()
            above = len(spans) - len(text)
            seconds = arrays.to_floats(spans[at][above:].cast(pa.int64())) / 1000
            row = above + int(np.argmax(np.where(early & ~np.isnan(seconds), seconds, -np.inf)))
            cell = load(skip_rows=row, n_rows=1, use_columns=[sheet.schema.names[at]]).to_arrow()[0]
            if pa.types.is_duration(cell.type):
                is_number |= ~np.isnan(seconds)
                values = np.where(np.isnan(seconds), arrays.to_floats(numbers), seconds)
                numbers = arrays.from_numpy(values, is_number)
            else:
                is_time = arrays.from_numpy((seconds >= 0) & (seconds < 86_400))
                text = pc.if_else(is_time, pc.utf8_slice_codeunits(text, 11, 30), text)
        text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
        if is_number.sum() == len(text) - text.null_count:
            yield numbers
        elif is_number.any():
            cells = np.array(text.to_pylist(), object)
            cells[is_number] = arrays.to_floats(numbers)[is_number].tolist()
            yield from_values(cells.tolist(), decimal)
        else:
            yield text


def _merged(archive: Any, ranges: dict[str, list[Merged]], sheet: str, load: Any) -> list[Merged]:
    """A sheet's merged ranges, counted from its first filled row and column."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    ids = next(x.attrib.values() for x in book.iterfind(".//{*}sheet") if x.get("name") == sheet)
    part = next(Path(link.attrib["Target"]).name for link in links if link.get("Id") in ids)
    cells = load(dtypes="string")
    left = cells.selected_columns[0].absolute_index
    top = load(dtypes="string", skip_rows=0).height - cells.height
    return [(at - left, range(rows.start - top, rows.stop - top)) for at, rows in ranges[part]]


def _filled_down(
    columns: list[pa.Array], merged: list[Merged], first: int, file: File
) -> list[pa.Array]:
    """The columns from row `first` on, with each merged cell's value in all of its rows."""
    sources: dict[int, arrays.Indices] = defaultdict(lambda: np.arange(len(columns[0])))
    for at, rows in merged:
        if rows.start >= first:
            sources[at][rows.start - first : rows.stop - first] = rows.start - first
    strings = (at for at, x in enumerate(columns) if at in sources and arrays.is_string(x.type))
    sizes = (pc.binary_length(columns[at]).take(arrays.from_numpy(sources[at])) for at in strings)
    _check_bytes(sum(pc.sum(size).as_py() or 0 for size in sizes), file)
    return [
        cells.take(arrays.from_numpy(sources[at])) if at in sources else cells
        for at, cells in enumerate(columns)
    ]


def _position(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1


def _survey(archive: zipfile.ZipFile, file: File) -> dict[str, list[Merged]]:
    """The merged ranges in each part. A workbook that would not fit in memory is refused.

    A sheet is held as a full grid, in which a string that many cells share is spelled out for each.
    """
    members = archive.infolist()
    if not any(m.filename.startswith("xl/") or m.filename == "content.xml" for m in members):
        raise DecibanError(f"The file {file.name} is a zip archive, not a table. Unpack it first.")
    _check_bytes(size := sum(member.file_size for member in members), file)
    shared = b"".join(archive.read(m) for m in members if "sharedstrings" in m.filename.lower())
    lengths = np.array([len(item) for item in re.split(rb"<(?:\w+:)?si[ />]", shared)[1:]] + [0])
    ranges: dict[str, list[Merged]] = defaultdict(list)
    for member in (member for member in members if "worksheets/" in member.filename):
        column, row, block = b"A", 1, b""
        with archive.open(member) as xml:
            while more := xml.read(BLOCK):
                block = block[-200:] + more
                if cells := _FILLED_CELL.findall(block):
                    letters, digits = map(set, zip(*cells, strict=True))
                    column = max(column, *letters, key=lambda c: (len(c), c))
                    row = max(row, *map(int, digits))
                if lengths.max() > _SHORT_STRING:
                    used = np.array(_SHARED.findall(block), int)
                    size += int(lengths.take(used, mode="clip").sum())
                ranges[Path(member.filename).name] += [
                    (_position(letters), range(int(first) - 1, int(last)))
                    for letters, first, last in _MERGED.findall(block)
                ]
        _check_bytes(size, file)
        if (_position(column) + 1) * row > limits.MAX_WORKBOOK_CELLS:
            raise DecibanError(
                f"A sheet of {file.name} reaches column {column.decode()} and row {row:,}, and "
                f"the limit is {limits.MAX_WORKBOOK_CELLS:,} cells. Delete stray cells far from "
                "the table, or save it as CSV."
            )
    return ranges


def _check_bytes(size: int, file: File) -> None:
    limits.check_unpacked(size, file.size, 100, file.name)
    if size > limits.MAX_WORKBOOK_BYTES:
        raise DecibanError(
            f"The workbook {file.name} unpacks to {size:,} bytes, and the limit is "
            f"{limits.MAX_WORKBOOK_BYTES:,}. Save the sheet as CSV."
        )
