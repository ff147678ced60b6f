"""Excel workbooks."""

import io
import re
import zlib
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from deciban.errors import DecibanError, listing, suggestion
from deciban.tables import limits
from deciban.tables.arrays import regex
from deciban.tables.names import check_width, distinct_names
from deciban.tables.notes import Notes
from deciban.tables.source import MemorySource, Options, table
from deciban.tables.sources.file import BLOCK, File
from deciban.tables.sources.layout import HEAD_ROWS, filled, find_header, note_header
from deciban.tables.values import fold, from_values, spell

_DAMAGE = BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, CalamineError
_FILLED_CELL = regex(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*+(?<!/)>')
_SHARED = regex(rb"""t=["']s["'][^<>]*+>\s*<(?:\w+:)?v>\s*(\d{1,9})""")
#: However often they are shared, strings this short take little more room than their cells do.
_SHORT_STRING = 200


class WorkbookSource(MemorySource):
    """One sheet, held in memory."""

    untyped = True

    def __init__(self, file: File, options: Options) -> None:
        data = file.first_bytes(limits.MAX_WORKBOOK_BYTES + 1)
        try:
            may_merge = not data.startswith(b"PK") or _survey(ZipFile(io.BytesIO(data)), file)
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            sheet = _choose_sheet(book, options.sheet, may_merge, file)
        except DecibanError:
            raise
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0][:200] or "it ends early"
            raise DecibanError(
                f"Cannot read {file.name} as a workbook ({cause}). It may be damaged or have a "
                "password. Save it again as .xlsx or CSV."
            ) from error
        check_width(sheet.width, file.name)
        rows = sheet.to_python(empty_as_none=True)
        top, left = sheet.start
        ranges = sheet.merged_cell_ranges if may_merge else ()
        merged = [(at - left, first - top, last - top) for (first, at), (last, _) in ranges]
        head = [[spell(cell) or "" for cell in row] for row in rows[:HEAD_ROWS]]
        at, end, names = 0, int(options.header), list(map(str, range(sheet.width)))
        if options.header and any(map(filled, head)):
            at, end, names = find_header(head, {first for _, first, _ in merged})
        _fill_down(rows, [cells for cells in merged if cells[1] >= end], file)
        cells = ([None if x == "" else x for x in own[end:]] for own in zip(*rows, strict=True))
        columns, notes = (from_values(own, options.decimal) for own in cells), Notes()
        super().__init__(table(columns, distinct_names(map(str.strip, names), file.name, notes)))
        self.name, self.options, self.notes = file.name, options, notes
        self.named = self.headed = options.header
        note_header(self, head[:at], end - at)
        if options.sheet is None and len(book.sheet_names) > 1:
            others = listing(name for name in book.sheet_names if name != sheet.name)
            choice = f"--sheet can choose {others}."
            notes.add(f"Read the sheet {sheet.name!r} of {file.name}. {choice}")
            self.hint += f" This is the sheet {sheet.name!r}, and {choice}"


def _choose_sheet(book: Any, wanted: str | int | None, may_merge: bool, file: File) -> Any:
    """The sheet that was named or numbered from 0, or else the first visible one with cells."""
    names = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        known = {key: name for at, name in enumerate(book.sheet_names) for key in (at, str(at))}
        known |= {fold(name): name for name in book.sheet_names}
        if (key := wanted if isinstance(wanted, int) else fold(wanted)) not in known:
            remedy = suggestion(wanted, book.sheet_names)
            raise DecibanError(f"There is no sheet {wanted!r} in {file.name}. {remedy}")
        names = [known[key]]
    for name in names:
        if (sheet := book.get_sheet_by_name(name, load_merged_cells=may_merge)).start:
            return sheet
    raise DecibanError(f"The sheet {listing(names)} of {file.name} is empty. Give one with rows.")


def _fill_down(rows: list[list[Any]], merged: list[tuple[int, int, int]], file: File) -> None:
    """Put each merged cell in all of its rows. A range is a column, and a first and last row."""
    size = 0
    for at, first, last in merged:
        if first < len(rows) and at in range(len(rows[first])):
            cell, below = rows[first][at], rows[first + 1 : last + 1]
            _check_bytes(size := size + len(str(cell)) * len(below), file)
            for row in below:
                row[at] = cell


def _survey(archive: ZipFile, file: File) -> bool:
    """Whether a workbook has merged cells. One that would not fit in memory is refused.

    A sheet is held as a full grid, in which a string that many cells share is spelled out for each.
    """
    members = archive.infolist()
    if not any(m.filename.startswith("xl/") or m.filename == "content.xml" for m in members):
        raise DecibanError(f"The file {file.name} is a zip archive, not a table. Unpack it first.")
    _check_bytes(size := sum(member.file_size for member in members), file)
    shared = b"".join(archive.read(m) for m in members if "sharedstrings" in m.filename.lower())
    lengths = np.array([len(item) for item in re.split(rb"<(?:\w+:)?si[ />]", shared)[1:]] + [0])
    has_merged = False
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
                has_merged |= b"mergeCell" in block
        _check_bytes(size, file)
        width = sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1]))
        if width * row > limits.MAX_WORKBOOK_CELLS:
            raise DecibanError(
                f"A sheet of {file.name} reaches column {column.decode()} and row {row:,}, and "
                f"the limit is {limits.MAX_WORKBOOK_CELLS:,} cells. Delete stray cells far from "
                "the table, or save it as CSV."
            )
    return has_merged


def _check_bytes(size: int, file: File) -> None:
    limits.check_unpacked(size, file.size, 100, file.name)
    if size > limits.MAX_WORKBOOK_BYTES:
        raise DecibanError(
            f"The workbook {file.name} unpacks to {size:,} bytes, and the limit is "
            f"{limits.MAX_WORKBOOK_BYTES:,}. Save the sheet as CSV."
        )
