"""Where the names are in a sheet or a delimited file, which may begin with titles."""

from collections import Counter
from collections.abc import Sequence

from deciban.tables.kinds.number import is_numeral
from deciban.tables.notes import quote
from deciban.tables.source import Source
from deciban.tables.strings import is_gap

Row = Sequence[str]

#: How many rows are looked at to find the header and the delimiter.
HEAD_ROWS = 100


def filled(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def find_header(rows: Sequence[Row]) -> int:
    """The position of the row of names: the first that is about as full as the rows of data.

    >>> find_header([["Sales", "", ""], [], ["day", "shop", "sold"], ["1", "a", "5"]])
    2
    """
    present = [at for at, row in enumerate(rows) if filled(row)]
    body = [rows[at] for at in present[len(present) // 2 :]]
    counts = Counter(position for row in body for position in filled(row))
    used = {position for position, n in counts.items() if 2 * n >= len(body)}
    # pandas and R leave the first column, of row names, without a name.
    wanted = used - {0} if len(used) > 1 else used
    for index, at in enumerate(present):
        row, cells = rows[at], filled(rows[at])
        if row[0].startswith("# ") and len(row) != len(body[0]):
            continue
        later = present[index + 1 : index + 10]
        full = next((i for i in later if filled(rows[i]) >= used), None)
        names_follow = full is not None and _are_names(rows[full], body)
        if cells >= wanted:
            # "Sales, north" has as many cells as a header of two. An empty line tells them apart.
            if not (names_follow and full and full - 1 not in present and full + 1 in present):
                return at
        elif 2 * len(cells) > len(used) and (len(cells) >= len(used) or not names_follow):
            return at
    return present[0]


def _are_names(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row has only words, where the others have numbers."""
    others = [other for other in body if other is not row]
    words = not _has_number(row) and not any(is_gap(row[at]) for at in filled(row))
    return words and bool(others) and all(map(_has_number, others))


def _has_number(row: Row) -> bool:
    return any(map(is_numeral, row))


def note_titles(source: Source, titles: Sequence[Row]) -> None:
    if found := [next(cell for cell in row if cell.strip()) for row in titles if filled(row)]:
        note = f"Skipped {{n}} title row{{s}} at the top of {source.name}, from {quote(found[0])}."
        source.notes.count(("titles", source.name), len(found), note, lost=False)
        source.hint += f" The row {quote(found[0])} was taken as a title."
