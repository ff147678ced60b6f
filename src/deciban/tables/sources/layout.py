"""How a sheet or a delimited file is laid out, judged by its first rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, zip_longest

from deciban.tables.kinds.number import is_numeral
from deciban.tables.notes import quote
from deciban.tables.source import Options, Source
from deciban.tables.values import is_gap

# In a tie the comma loses, since it is also a decimal mark and punctuation.
_DELIMITERS = "\t;|,"
#: Where there is one column, no cell may be split.
NO_DELIMITER = "\x1f"
_QUOTED = re.compile(r'"(?<![^\t;|,\n ]")(?:[^"]++|"")*+(?:"(?![^\t;|,\n ])|\Z)')
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """`spaced` files have spaces before opening quotes, and `escape` is a backslash or None."""

    delimiter: str
    spaced: bool = False
    escape: str | None = None

    def reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.spaced,
            escapechar=self.escape,
            strict=strict,
        )

    def accepts(self, lines: Iterable[str]) -> bool:
        """Whether each quoted cell in the first rows ends at a delimiter or the end of a line."""
        try:
            list(islice(self.reader(lines, strict=True), 10 * HEAD_ROWS))
        except csv.Error:
            return False
        return True


@dataclass(frozen=True)
class Layout:
    """The rows of data begin at character `start`. `header_line` is the header as written."""

    dialect: Dialect
    titles: list[list[str]]
    names: list[str]
    header_line: str
    start: int
    #: The kind of each column, where the file declares any.
    kinds: list[str | None] | None = None


def find_layout(head: str, options: Options) -> Layout | None:
    """The layout of a file that begins so, or None if it has no cells."""
    declared = _SEP_LINE.match(head)
    skipped = declared.end() if declared else 0
    head = head[skipped:]
    dialect = _dialect(
        head, options.delimiter or (declared[1] if declared else find_delimiter(head))
    )
    lines = io.StringIO(head)
    rows, ends = list[list[str]](), [0]
    for row in dialect.reader(lines):
        if rows and not row and not rows[-1]:  # Many empty lines count as one.
            ends[-1] = lines.tell()
            continue
        rows.append(row)
        ends.append(lines.tell())
        if len(rows) == HEAD_ROWS:
            break
    if not any(map(filled, rows)):
        return None
    width = _usual_width(rows)[0]
    if not options.header:
        at = next(i for i, row in enumerate(rows) if len(row) > 1 or (row and width == 1))
        names = [str(position) for position in range(max(width, len(rows[at])))]
        return Layout(dialect, rows[:at], names, "", skipped + ends[at])
    at = find_header(rows)
    names, line = list(rows[at]), head[ends[at] : ends[at + 1]]
    while len(names) > width and not names[-1].strip():
        names.pop()
    if head.startswith('"', ends[at + 1]) and _has_row_names(names, rows[at + 1 :]):
        names.insert(0, "")
    kinds = None
    if dialect.delimiter == "\t" and len(rows) > at + 2:
        kinds = declared_kinds(rows[at + 1], rows[at + 2])
    return Layout(dialect, rows[:at], names, line, skipped + ends[at + (3 if kinds else 1)], kinds)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def find_delimiter(head: str) -> str:
    """The mark that splits the longest run of lines, and then the most lines alike."""
    lines = [line for line in _QUOTED.sub("q", head).split("\n", 10 * HEAD_ROWS) if line.strip()]
    support = {}
    for delimiter in _DELIMITERS:
        rows = [line.split(delimiter) for line in lines[:HEAD_ROWS]]
        runs = [len(list(run)) for split, run in groupby(len(row) > 1 for row in rows) if split]
        if runs and not _is_one_column(rows, delimiter):
            support[delimiter] = max(runs), _usual_width(rows)[1]
    return max(support, key=support.__getitem__, default=NO_DELIMITER)


def _is_one_column(rows: list[list[str]], delimiter: str) -> bool:
    """Whether the delimiter is only punctuation, or the mark in numbers such as 1,5."""
    if len(rows[0]) > 1:
        return False
    split = [row for row in rows if len(row) > 1]
    if all(is_numeral(delimiter.join(row)) for row in split[:10]):
        return True
    # Past any titles, a table has a header, some data, and mostly rows of one width.
    return len(split) < 2 or _usual_width(rows)[1] <= (len(rows) - rows.index(split[0])) / 2


def _dialect(head: str, delimiter: str) -> Dialect:
    # Inside a quoted cell, a quote that follows a space is doubled or ends the cell.
    mark = re.escape(delimiter)
    spaced = delimiter == " " or bool(re.search(rf'{mark} +"[^"\n{mark}]', head[:100_000]))
    dialect = Dialect(delimiter, spaced)
    if '\\"' in head and not dialect.accepts(io.StringIO(head)):  # As Spark and R write quotes.
        escaped = replace(dialect, escape="\\")
        return escaped if escaped.accepts(io.StringIO(head)) else dialect
    return dialect


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """Whether these rows are as R's write.table leaves them: one cell more than the header."""
    rows = list(filter(None, rows))
    longer = all(len(row) == len(names) + 1 for row in rows)
    distinct = len({row[0] for row in rows}) == len(rows)
    return longer and distinct and any(row[-1].strip() for row in rows)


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


_TYPE = re.compile(r"([dcst]|discrete|continuous|string|text|time)|\S+( +\S+)+|")
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)( +|$))*")


def declared_kinds(types: Sequence[str], roles: Sequence[str]) -> list[str | None] | None:
    """The kind of each column, where it is settled, or None if these two rows are data."""
    found = [_TYPE.fullmatch(cell.strip()) for cell in types]
    if not (all(found) and all(_ROLES.fullmatch(cell.strip()) for cell in roles)):
        return None
    words = {word for cell in (*types, *roles) for word in cell.split()}
    # Single letters could be data. A file of them alone is taken as Orange's if no role is given.
    spelled = words & {"discrete", "continuous", "string", "class", "meta", "ignore"}
    if not (spelled or (words & {"d", "c"} and not "".join(roles).strip())):
        return None
    return [_kind(*cells) for cells in zip_longest(types, roles, fillvalue="")]


def _kind(type: str, role: str) -> str | None:
    if {"meta", "m", "ignore", "i", "weight", "w"} & set(role.split()):
        return "ignore"
    return "category" if type.strip() in ("d", "discrete") or len(type.split()) > 1 else None
