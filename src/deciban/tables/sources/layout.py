"""How a sheet or a delimited file is laid out, judged by its first rows."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby, islice, zip_longest
from typing import Any

from deciban.tables.arrays import regex
from deciban.tables.kinds.date import parse_date
from deciban.tables.kinds.number import is_numeral
from deciban.tables.limits import MAX_COLUMNS
from deciban.tables.names import check_width
from deciban.tables.notes import quote
from deciban.tables.source import Source
from deciban.tables.values import fold, is_gap

# In a tie the comma loses, since it is also a decimal mark and punctuation.
_DELIMITERS = "\t;|,"
#: Where there is one column, no cell may be split.
NO_DELIMITER = "\x1f"
_QUOTED = regex(r'"(?<![^\t;|,\n ]")(?:[^"]++|"")*+(?:"(?![^\t;|,\n ])|\Z)')
#: The delimiter shows in this many characters, however long the lines are.
_JUDGED = 4 << 20
#: Arguments of the csv module: a delimiter, and those of the others that are not as usual.
Dialect = dict[str, Any]


def top_rows(head: str, dialect: Dialect) -> tuple[list[list[str]], list[int]]:
    """The first rows of a text, and the characters at which they begin and the last one ends."""
    lines, rows, ends = io.StringIO(head), list[list[str]](), [0]
    for row in csv.reader(lines, **dialect):
        if rows and not row and not rows[-1]:  # Many empty lines count as one.
            ends[-1] = lines.tell()
            continue
        rows.append(row)
        ends.append(lines.tell())
        if len(rows) == HEAD_ROWS:
            break
    return rows, ends


def check_lines(text: str, delimiter: str, name: str) -> None:
    """Refuse a line of too many cells, before they are all cut apart."""
    mark = re.escape(delimiter)
    cells = rf'(?:(?:"[^"]*+"|[^"{mark}]++)*+{mark}){{{MAX_COLUMNS}}}'
    for line in text.split("\n"):
        if len(line) >= MAX_COLUMNS and delimiter != " " and re.match(cells, line):
            check_width(line.count(delimiter) + 1, name)


def usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def find_delimiter(head: str, has_header: bool = True) -> str:
    """The mark that splits the longest run of lines, and then the most lines alike."""
    head = "\n".join(head[:_JUDGED].split("\n", 10 * HEAD_ROWS)[: 10 * HEAD_ROWS])
    lines = [line for line in _QUOTED.sub("q", head).split("\n") if line.strip()]
    lines, support = lines[:HEAD_ROWS], {}
    for delimiter in _DELIMITERS:
        rows = [line.split(delimiter) for line in lines]
        runs = [len(list(run)) for split, run in groupby(len(row) > 1 for row in rows) if split]
        if runs and not _is_one_column(rows, delimiter, has_header):
            support[delimiter] = max(runs), usual_width(rows)[1]
            # A comma in a cell such as -6,50 is no rival to the marks around that cell.
            if delimiter != ",":
                cells = (("0" if "," in x and is_numeral(x) else x for x in row) for row in rows)
                lines = list(map(delimiter.join, cells))
    return max(support, key=support.__getitem__, default=NO_DELIMITER)


def _is_one_column(rows: list[list[str]], delimiter: str, has_header: bool) -> bool:
    """Whether the delimiter is only punctuation, or the mark in numbers such as 1,5."""
    split = [row for row in rows if len(row) > 1]
    n_usual = usual_width(rows)[1]
    if not has_header and delimiter in ",;":
        # Sentences have a space after each mark, and not the same number of marks.
        later = [cell for row in split for cell in row[1:100]]
        spaced = 2 * sum(cell[:1] == " " for cell in later) > len(later)
        if n_usual < 0.9 * len(rows) and spaced and 5 * sum(map(is_numeral, later)) < len(later):
            return True
    if len(rows[0]) > 1:
        return not has_header and 2 * len(split) < len(rows)
    if all(is_numeral(delimiter.join(row)) for row in split[:10]):
        return True
    # Past any titles, a table has a header, some data, and mostly rows of one width.
    return len(split) < 2 or n_usual <= (len(rows) - rows.index(split[0])) / 2


def find_dialect(head: str, delimiter: str) -> Dialect:
    mark, start = re.escape(delimiter), head[:100_000]
    dialect: Dialect = {"delimiter": delimiter}
    if _has_single_quotes(start, delimiter):
        dialect["quotechar"] = "'"
    quote = dialect.get("quotechar", '"')
    # Inside a quoted cell, a quote that follows a space is doubled or ends the cell.
    if delimiter == " " or re.search(rf"{mark} +{quote}[^{quote}\n{mark}]", start):
        dialect["skipinitialspace"] = True
    # Spark and R write a backslash before a quote.
    for tried in (dialect, dialect | {"escapechar": "\\"}) if f"\\{quote}" in head else ():
        with suppress(csv.Error):  # Each quoted cell must end at a delimiter or a line's end.
            list(islice(csv.reader(io.StringIO(head), strict=True, **tried), 10 * HEAD_ROWS))
            return tried
    return dialect


def _has_single_quotes(head: str, delimiter: str) -> bool:
    """Whether cells are in single quotes, all of those that begin with one, and none in double."""
    openings = ("\n'", f"{delimiter}'", f"{delimiter} '")
    if delimiter == NO_DELIMITER or not any(opening in f"\n{head}" for opening in openings):
        return False
    mark = re.escape(delimiter)
    single = re.compile(rf"(?m)(?:^|(?<={mark})) ?'(?:[^'\\]++|''|\\.)*+'(?={mark}|$)")
    whole = head[: head.rfind("\n") + 1]
    rest, n_quoted = single.subn("q", whole)
    # A title in quotes here and there is text, unless its quotes hold a row together.
    usual = n_quoted > rest.count("\n") / 2 or rest.count(delimiter) < whole.count(delimiter)
    # An apostrophe before a formula is there to keep a spreadsheet from running it.
    guards = re.search(rf"(?m)(?:^|{mark})'+[=@]", whole)
    return usual and not guards and not re.search(rf"""(?m)(?:^|{mark}) ?['"]""", rest)


def has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """Whether these rows are as R's write.table leaves them: one cell more than the header."""
    rows = list(filter(None, rows))
    longer = all(len(row) == len(names) + 1 for row in rows)
    distinct = len({row[0] for row in rows}) == len(rows)
    return longer and distinct and any(row[-1].strip() for row in rows)


Row = Sequence[str]

#: How many rows are looked at to find the header and the delimiter.
HEAD_ROWS = 100
# What SurveyMonkey writes under a question that has one column, and in the corner.
_ANSWERS = {"Response", "Open-Ended Response"}
_IMPORT_ID = regex(r"\{.ImportId.:")
_RESPONDENT = ("respondent id", "respondent_id", "respondentid")


def filled(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def find_header(rows: Sequence[Row], merged: Container[int] = ()) -> tuple[int, int, list[str]]:
    """The header's first row, the first row of data, and the names.

    The rows in `merged` have cells that a workbook spreads over several rows or columns.

    >>> find_header([["Sales", "", ""], [], ["day", "shop", "sold"], ["1", "a", "5"]])
    (2, 3, ['day', 'shop', 'sold'])
    """
    at = _first_full_row(rows)
    for top in range(max(at - 2, 0), at + 1):
        for end in top + 2, top + 3:  # Qualtrics adds the questions, and then their ids.
            if any(_IMPORT_ID.match(cell) for row in rows[end - 1 : end] for cell in row):
                return top, end, list(rows[top])
        if top + 2 < len(rows) and _has_two_rows(rows[top:], at - top, top in merged):
            return top, top + 2, _joined_names(rows[top], rows[top + 1])
    return at, at + 1, list(rows[at])


def _has_two_rows(rows: Sequence[Row], n_sparse: int, merged: bool) -> bool:
    """Whether these begin with a header of two rows. The first `n_sparse` look like titles."""
    upper, lower, *body = rows
    if len(filled(upper)) < 2 or not filled(lower):
        return False
    is_survey = set(lower) & _ANSWERS or fold(upper[0]) in _RESPONDENT
    if is_survey and (not lower[0].strip() or set(lower) <= {"", *_ANSWERS}):
        return True
    if not (n_sparse or merged) and _has_number(lower):
        return False
    first = [[cell.strip() for cell in row[:HEAD_ROWS]] for row in (lower, *body)]
    typed, novel, used = set(), set(), set()
    for at, (name, *column) in enumerate(zip_longest(*first, fillvalue="")):
        if len(cells := [cell for cell in column if not is_gap(cell)]) < 2:
            continue
        used.add(at)
        is_typed = all(map(_is_value, cells[:20]))
        if name in cells or (is_typed and _is_value(name)):
            return False
        if is_typed:
            typed.add(at)
        if not is_gap(name) and (is_typed or 2 * len(set(cells)) <= len(cells)):
            novel.add(at)
    if not filled(upper) | filled(lower) >= used:
        return False
    if n_sparse:  # The upper row is more than a title if the lower one does not name every column.
        repeats = len({lower[at] for at in filled(lower)}) < len(filled(lower))
        return bool(repeats or used - filled(lower)) and (n_sparse == 1 or bool(typed))
    has_holes = bool((filled(lower) - filled(upper)) - {0})
    only_units = filled(lower) <= typed < used
    return merged or (bool(novel & typed) and len(novel) + has_holes + only_units > 1)


def _joined_names(upper: Row, lower: Row) -> list[str]:
    """The lower names, where the upper ones are of groups. Or else the lower row is remarks."""
    pairs = [(a.strip(), b.strip()) for a, b in zip_longest(upper, lower, fillvalue="")]
    if all(a or not b for a, b in pairs[1:]) and len(set(upper) - {""}) == len(filled(upper)):
        return list(upper)
    groups: Iterator[str] = accumulate([a for a, _ in pairs], lambda last, name: name or last)
    counts = Counter(b for _, b in pairs)
    return [
        a if not b or b in _ANSWERS else b if counts[b] == 1 else f"{group} {b}"
        for group, (a, b) in zip(groups, pairs, strict=True)
    ]


def _is_value(cell: str) -> bool:
    return is_numeral(cell) or not all(map(math.isnan, parse_date(cell)))


def _first_full_row(rows: Sequence[Row]) -> int:
    """The position of the first row that is about as full as the rows of data."""
    fills = list(map(filled, rows))
    present = [at for at, cells in enumerate(fills) if cells]
    # Above a bank's statement stands a narrower table about the account.
    last = max(max(fills[at]) for at in present)
    at, *wide = (at for at in present if last in fills[at])
    apart = at > present[0] and (at - 1 not in present or len(wide) > max(1, len(present) / 6))
    if apart and len(fills[at]) > last and _are_names(rows[at], [rows[i] for i in wide]):
        return at
    body = [rows[at] for at in present[len(present) // 2 :]]
    counts = Counter(position for at in present[len(present) // 2 :] for position in fills[at])
    used = {position for position, n in counts.items() if 2 * n >= len(body)}
    # pandas and R leave the first column, of row names, without a name.
    wanted = used - {0} if len(used) > 1 else used
    for index, at in enumerate(present):
        row, cells = rows[at], fills[at]
        if row[0].startswith("# ") and len(row) != len(body[0]):
            continue
        later = present[index + 1 : index + 10]
        full = next((i for i in later if fills[i] >= used), None)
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


def note_header(source: Source, titles: Sequence[Row], height: int) -> None:
    if height > 1:
        source.notes.add(f"Took {height} rows at the top of {source.name} as its header.")
    if found := [next(cell for cell in row if cell.strip()) for row in titles if filled(row)]:
        note = f"Skipped {{n}} title row{{s}} at the top of {source.name}, from {quote(found[0])}."
        source.notes.count(("titles", source.name), len(found), note, lost=False)
        source.hint += f" The row {quote(found[0])} was taken as a title."


_TYPE = regex(r"([dcst]|discrete|continuous|string|text|time)|\S+( +\S+)+|")
_ROLES = regex(r"((class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)( +|$))*")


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
