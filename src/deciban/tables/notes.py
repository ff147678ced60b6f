"""What was guessed, skipped or repaired, collected for the user."""

import threading
from collections.abc import Hashable
from typing import NamedTuple


class _Note(NamedTuple):
    text: str
    lost: bool
    parts: dict[Hashable, int]

    def __str__(self) -> str:
        total = sum(self.parts.values())
        counted = self.text.replace("{n}", f"{total:,}").replace("{s}", "s" * (total != 1))
        return counted if self.parts else self.text


class Notes:
    """A collector of notes. Threads can share it, since each change is one step on a dict.

    >>> notes = Notes()
    >>> notes.count("unlabelled", 1, "Skipped {n} row{s}.")
    >>> notes.count("unlabelled", 2, "Skipped {n} row{s}.")
    >>> notes.losses()
    ['Skipped 3 rows.']
    """

    def __init__(self) -> None:
        self._notes: dict[Hashable, _Note] = {}

    def add(self, message: str, lost: bool = False) -> None:
        """Note something once. `lost` says that data was dropped or could not be read."""
        self._notes.setdefault(message, _Note(message, lost, {}))

    def count(
        self, key: Hashable, n: int, template: str, lost: bool = True, part: Hashable = None
    ) -> None:
        """Add `n` to the total under `key`. In the template, {n} is the total and {s} a plural.

        A `part` that is counted again replaces its earlier count, so that a second pass over
        the same rows does not double the total.
        """
        if n:
            parts = self._notes.setdefault(key, _Note(template, lost, {})).parts
            own = "thread", threading.get_ident()
            parts |= {own: parts.get(own, 0) + int(n)} if part is None else {part: int(n)}

    def withdraw(self, topic: str) -> None:
        """Drop the totals whose keys start with `topic`."""
        kept = (key for key in list(self._notes) if not (type(key) is tuple and key[0] == topic))
        self._notes = {key: self._notes[key] for key in kept}

    def absorb(self, other: "Notes") -> None:
        """Take over another collector's notes. Doing so twice changes nothing."""
        for key, note in other._notes.copy().items():
            self._notes[key] = note._replace(parts=note.parts.copy())

    def add_up(self, other: "Notes") -> None:
        """Add the notes on other rows of the same table, so that the totals are of both."""
        for key, note in other._notes.copy().items():
            self._notes.setdefault(key, note._replace(parts={}))
            self.count(key, sum(note.parts.values()), note.text)

    def messages(self) -> list[str]:
        """Every note, in the order in which they arose."""
        return [str(note) for note in self._notes.copy().values()]

    def losses(self) -> list[str]:
        """The notes that tell of dropped or unreadable data."""
        return [str(note) for note in self._notes.copy().values() if note.lost]


def quote(value: object, most: int = 60) -> str:
    """A cell as it appears in a message: quoted, with control codes escaped, and cut short."""
    text = str(value)
    return repr(text if len(text) <= most else text[:most] + "...")
