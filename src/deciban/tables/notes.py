"""What was guessed, skipped or repaired, collected for the user."""

import threading
from collections.abc import Hashable
from typing import Any, NamedTuple


class _Note(NamedTuple):
    text: str
    lost: bool
    parts: dict[Hashable, int]

    def __str__(self) -> str:
        total = sum(self.parts.values())
        counted = self.text.replace("{n}", f"{total:,}").replace("{s}", "s" * (total != 1))
        return counted if self.parts else self.text


class Notes:
    """A collector of notes that worker threads can share.

    >>> notes = Notes()
    >>> notes.count("unlabelled", 1, "Skipped {n} row{s}.")
    >>> notes.count("unlabelled", 2, "Skipped {n} row{s}.")
    >>> notes.losses()
    ['Skipped 3 rows.']
    """

    def __init__(self) -> None:
        self._notes: dict[Hashable, _Note] = {}
        self._lock = threading.Lock()

    def add(self, message: str, lost: bool = False) -> None:
        """Note something once. `lost` says that data was dropped or could not be read."""
        with self._lock:
            self._notes.setdefault(message, _Note(message, lost, {}))

    def count(
        self, key: Hashable, n: int, template: str, lost: bool = True, part: Hashable = None
    ) -> None:
        """Add `n` to the total under `key`. In the template, {n} is the total and {s} a plural.

        A `part` that is counted again replaces its earlier count, so that a second pass over
        the same rows does not double the total.
        """
        if not n:
            return
        with self._lock:
            parts = self._notes.setdefault(key, _Note(template, lost, {})).parts
            parts[part] = int(n) + (parts.get(None, 0) if part is None else 0)

    def withdraw(self, topic: str) -> None:
        """Drop the totals whose keys start with `topic`."""
        with self._lock:
            kept = (k for k in self._notes if not (isinstance(k, tuple) and k[0] == topic))
            self._notes = {key: self._notes[key] for key in kept}

    def absorb(self, other: "Notes") -> None:
        """Take over another collector's notes. Doing so twice changes nothing."""
        theirs = other._snapshot()
        with self._lock:
            self._notes.update(theirs)

    def add_up(self, other: "Notes") -> None:
        """Add the notes on other rows of the same table, so that the totals are of both."""
        for key, note in other._snapshot().items():
            if note.parts:
                self.count(key, sum(note.parts.values()), note.text, note.lost)
            else:
                self.add(note.text, note.lost)

    def messages(self) -> list[str]:
        """Every note, in the order in which they arose."""
        return [str(note) for note in self._snapshot().values()]

    def losses(self) -> list[str]:
        """The notes that tell of dropped or unreadable data."""
        return [str(note) for note in self._snapshot().values() if note.lost]

    def _snapshot(self) -> dict[Hashable, _Note]:
        with self._lock:
            return {key: x._replace(parts=dict(x.parts)) for key, x in self._notes.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Notes, (), {"_notes": self._snapshot()}


def quote(value: object, most: int = 60) -> str:
    """A cell as it appears in a message: quoted, with control codes escaped, and cut short."""
    text = str(value)
    return repr(text if len(text) <= most else text[:most] + "...")
