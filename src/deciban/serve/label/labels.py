"""The labels and classes so far. Each change is in SQLite before it is made here."""

import sqlite3
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deciban.errors import DecibanError
from deciban.serve.label.dataset import Dataset
from deciban.tables import label_key
from deciban.tables.kinds.category import level_gaps
from deciban.tables.strings import likeness

_LONGEST_NAME = 200
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = FULL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS target (name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS classes (name TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS steps (
    number INTEGER PRIMARY KEY AUTOINCREMENT, row INTEGER NOT NULL, label TEXT
);
COMMIT;
"""


class StoreError(DecibanError):
    """The labels could not be read or written."""


@dataclass(frozen=True)
class Step:
    """A row was given a label or, with None, skipped. `before` is the label that it had."""

    number: int
    row: int
    label: str | None
    before: str | None


@dataclass(frozen=True)
class Snapshot:
    """The work at one moment. `described` has the classes that the user added or described."""

    version: int
    labels: Mapping[int, str]
    skipped: frozenset[int]
    described: Mapping[str, str]

    @property
    def n_classes(self) -> int:
        return len({*self.labels.values(), *self.described})


class Labels:
    """The file's labels, under the user's steps. Hold `changed` to read or change them.

    The database is locked while it is open, so two servers cannot share it.
    """

    def __init__(
        self, path: Path, dataset: Dataset, descriptions: Mapping[str, str | None]
    ) -> None:
        self.path, self.dataset, self.changed, self.version = (
            path,
            dataset,
            threading.Condition(),
            0,
        )
        self.of_row, self.counts = dict(dataset.given), Counter(dataset.given.values())
        self.steps: list[Step] = []
        self.described: dict[str, str] = {}
        self._spellings = {label_key(name): name for name in self.counts}
        for name, text in descriptions.items():
            self.described[self._spelled(name)] = text or ""
        self._fixed = {*self.counts, *self.described}
        with self._explained(), ExitStack() as on_failure:
            self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
            on_failure.callback(self.close)
            self._db.executescript(_SETUP)
            self._resume()
            on_failure.pop_all()

    def _spelled(self, name: str) -> str:
        return self._spellings.setdefault(label_key(name), name)

    def _resume(self) -> None:
        dataset, execute = self.dataset, self._db.execute
        steps = execute("SELECT * FROM steps ORDER BY number").fetchall()
        (target,) = execute("SELECT name FROM target").fetchone() or (dataset.target,)
        if steps and target != dataset.target:
            raise DecibanError(
                f"{self.path} holds labels for the column {target!r}. Give that as --target, or "
                "start afresh with another -o."
            )
        for name, text in execute("SELECT * FROM classes"):
            self.described[self._spelled(name)] = text
        for number, key, label in steps:
            if key in dataset.positions:
                self._apply(number, dataset.positions[key], label and self._spelled(label))
        if steps and not self.steps:
            raise DecibanError(
                f"{self.path} holds labels for other rows than those of {dataset.name}. Give the "
                "data with the columns that it had, or start afresh with another -o."
            )
        #: How many labelled rows the file no longer has. Their labels are kept, unused.
        self.n_strays = len({key for _, key, label in steps if label} - dataset.positions.keys())
        with self._db:
            execute("REPLACE INTO target (rowid, name) VALUES (1, ?)", [dataset.target])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            remedy = "Check that its disk has room, and that it is a file of deciban label."
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                remedy = "Another deciban label is using it. Go to its page, or stop it."
            raise StoreError(f"Cannot keep labels in {self.path}: {error}. {remedy}") from error

    def _write(self, statement: str, *values: object) -> int:
        with self._explained(), self._db:
            number = self._db.execute(statement, values).lastrowid
        with self.changed:
            self.version += 1
            self.changed.notify_all()
        return number or 0

    def close(self) -> None:
        self._db.close()

    @property
    def classes(self) -> list[str]:
        return sorted({*self._fixed, *self.described, *+self.counts}, key=lambda x: (x.lower(), x))

    @property
    def last_step(self) -> int:
        return self.steps[-1].number if self.steps else 0

    @property
    def skipped(self) -> list[int]:
        """The rows that were skipped and still have no label, longest ago first."""
        latest_first = (step.row for step in reversed(self.steps) if step.row not in self.of_row)
        return list(dict.fromkeys(latest_first))[::-1]

    @property
    def reviewed(self) -> set[int]:
        """The rows whose label had a second look."""
        return {step.row for step in self.steps if step.before is not None}

    def snapshot(self) -> Snapshot:
        with self.changed:
            skipped = frozenset(self.skipped)
            return Snapshot(self.version, dict(self.of_row), skipped, dict(self.described))

    def _set(self, row: int, label: str | None) -> None:
        if row in self.of_row:
            self.counts[self.of_row.pop(row)] -= 1
        if label is not None:
            self.of_row[row] = label
            self.counts[label] += 1

    def _apply(self, number: int, row: int, label: str | None) -> None:
        self.steps.append(Step(number, row, label, self.of_row.get(row)))
        self._set(row, label or self.of_row.get(row))

    def give(self, row: int, label: str | None) -> None:
        """Label a row or, with None, skip it."""
        if label is not None and label not in self.classes:
            raise DecibanError(f"There is no class {label!r}. Add it first.")
        number = self._write("INSERT INTO steps VALUES (NULL, ?, ?)", self.dataset.keys[row], label)
        self._apply(number, row, label)

    def undo(self) -> Step:
        if not self.steps:
            raise DecibanError("There is nothing to undo.")
        self._write("DELETE FROM steps WHERE number = ?", self.last_step)
        step = self.steps.pop()
        self._set(step.row, step.before)
        return step

    def add(self, name: str, description: str) -> str:
        """Add a class, and give its name as it is kept."""
        name = unicodedata.normalize("NFC", " ".join(name.split()))
        if not 0 < len(name) <= _LONGEST_NAME:
            raise DecibanError(f"A class needs a name of 1 to {_LONGEST_NAME} characters.")
        if name in level_gaps([name]):
            raise DecibanError(f"In a table, {name!r} reads as no label. Choose another name.")
        for other in self.classes:
            if likeness(label_key(other)) == likeness(label_key(name)):
                raise DecibanError(f"There is a class {other!r} already. Use it, or another name.")
        self._keep(name, description)
        return name

    def describe(self, name: str, description: str) -> None:
        if name not in self.classes:
            raise DecibanError(f"There is no class {name!r}. Add it first.")
        self._keep(name, description)

    def _keep(self, name: str, description: str) -> None:
        self._write("REPLACE INTO classes VALUES (?, ?)", name, description.strip())
        self.described[name] = description.strip()

    def is_removable(self, name: str) -> bool:
        return name in self.described and name not in self._fixed and not self.counts[name]

    def remove(self, name: str) -> None:
        if not self.is_removable(name):
            raise DecibanError("Only a class that was added here, and has no rows, can be removed.")
        self._write("DELETE FROM classes WHERE name = ?", name)
        del self.described[name]
