"""Column names: making them distinct, and finding them again in another table."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from deciban.errors import DecibanError, listing, suggestion
from deciban.tables.kinds.number import is_numeral
from deciban.tables.limits import MAX_COLUMNS
from deciban.tables.notes import Notes
from deciban.tables.source import Source
from deciban.tables.values import UNNAMED, fold

_REPEATS = "Column names repeat"


def check_width(n_columns: int, where: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise DecibanError(
            f"There are {n_columns:,} columns in {where}, and the limit is {MAX_COLUMNS:,}. "
            "Drop some, or pass counts from Python as a sparse matrix."
        )


def distinct_names(header: Iterable[str], where: str, notes: Notes) -> list[str]:
    """Give every column a name of its own: a repeated "a" becomes "a.1"."""
    names = [name if name.strip() else f"{UNNAMED}{i}" for i, name in enumerate(header)]
    check_width(len(names), where)
    taken, repeats, renamed = set(names), dict[str, int](), []
    for position, name in enumerate(names):
        if name in repeats:
            while names[position] in taken:
                repeats[name] += 1
                names[position] = f"{name}.{repeats[name]}"
            taken.add(names[position])
            renamed.append(names[position])
        repeats.setdefault(name, 0)
    if renamed:
        notes.add(f"{_REPEATS} in {where}. The later ones are called {listing(renamed)}.")
    return names


def is_repeated(source: Source, name: str) -> bool:
    """Whether the source had a second column of this name, before it was made distinct."""
    renamed = any(note.startswith(_REPEATS) for note in source.notes.messages())
    return renamed and f"{name}.1" in source.names


class Finder:
    """Looks up columns by name: exactly if it can, and otherwise whatever the case or spacing."""

    def __init__(self, names: Sequence[str], where: str) -> None:
        self._names, self._where = names, where
        self._exact = {name: position for position, name in enumerate(names)}

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        folded: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            folded.setdefault(fold(name), []).append(position)
        return folded

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        found = self._folded.get(fold(name), [])
        if len(found) > 1:
            raise DecibanError(
                f"The column {name!r} could be any of {listing(self._names[i] for i in found)} "
                f"in {self._where}. Rename the one that is meant."
            )
        return found[0] if found else None

    def find_all(self, wanted: Sequence[str], hint: str = "") -> dict[str, int]:
        found = {name: self.find(name) for name in wanted}
        # Where a model has both "a" and "A", one column cannot serve for the two.
        claimed = {self._exact.get(name) for name in wanted}
        taken = {name for name, at in found.items() if at in claimed and name not in self._exact}
        positions = {name: at for name, at in found.items() if at is not None and name not in taken}
        if absent := [name for name in wanted if name not in positions]:
            raise DecibanError(
                f"The column{'s' * (len(absent) > 1)} {listing(absent)} cannot be found in "
                f"{self._where}, which has {listing(self._names)}. Add or rename "
                f"{'them' if len(absent) > 1 else 'it'}; the cells may be empty.{hint}"
            )
        return positions


def is_name(value: object) -> bool:
    """Whether an argument names a column, rather than holding one."""
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def locate(source: Source, name: object, finder: Finder | None = None) -> int:
    """The position of the column that the user named, or gave by its position."""
    found = (finder or Finder(source.names, source.name)).find(str(name))
    if found is not None:
        return found
    if f"{name}.choices" in source.names:  # As Label Studio writes a row's tags.
        return source.names.index(f"{name}.choices")
    if not isinstance(name, str) and int(str(name)) in range(len(source.names)):
        return int(str(name))
    raise DecibanError(
        f"There is no column {name!r} in {source.name}. {suggestion(name, source.names)}"
        + header_hint(source, str(name).isdigit())
    )


def header_is_data(source: Source) -> bool:
    """Whether a file's first row, taken as its names, holds numbers as a row of data would."""
    if not source.headed:
        return False
    names = list(source.names[:100])
    by_position = names[:2] == ["0", "1"][: len(names)]  # As pandas writes a matrix.
    return not by_position and any(map(is_numeral, names))


def header_hint(source: Source, by_position: bool = False) -> str:
    """What may explain that a column cannot be found."""
    if source.headed and (by_position or header_is_data(source)):
        return f"{source.hint} If the first row is data, add --no-header (header=False in Python)."
    if source.headed and len(source.names) == 1:
        remedy = "If there are more columns, name what separates them with --delimiter."
        return f"{source.hint} {remedy}"
    return source.hint
