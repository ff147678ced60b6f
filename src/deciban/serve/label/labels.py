"""The labels and classes so far. Each change is in SQLite before it is made here."""

import sqlite3
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from deciban.errors import DecibanError
from deciban.serve.label.dataset import Dataset
from deciban.serve.storage import Database
from deciban.tables import label_key
from deciban.tables.kinds.category import level_gaps
from deciban.tables.values import likeness

_LONGEST_NAME = 200
#: The first release's tables, and then what renaming, redo and the kept settings need.
_TABLES = """
CREATE TABLE IF NOT EXISTS target (name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS classes (name TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS steps (
    number INTEGER PRIMARY KEY AUTOINCREMENT, row INTEGER NOT NULL, label TEXT
);
ALTER TABLE steps ADD renamed TEXT;
ALTER TABLE steps ADD descriptions BLOB;
ALTER TABLE steps ADD is_undone INTEGER NOT NULL DEFAULT 0;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL)
"""


class LabelFile(Database):
    """It is locked while it is open, so two commands cannot share it."""

    def __init__(self, path: Path) -> None:
        busy = "Another deciban label is using it. Go to its page, or stop it."
        super().__init__(path, "PRAGMA locking_mode = EXCLUSIVE", _TABLES, busy)

    def recalled(self, name: str) -> Any:
        """A value that was kept beside the labels, or None."""
        with self.transaction() as db:
            found = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return found and json.decode(found[0])

    def keep(self, name: str, value: Any) -> None:
        with self.transaction() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.encode(value)])


class Step(NamedTuple):
    """The row with this key got a label, lost it (""), or was skipped (None).

    Or the class `renamed` became `label`, and `descriptions` are what the two had until then.
    """

    number: int
    key: int
    label: str | None
    renamed: str | None = None
    descriptions: bytes | None = None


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
    """The dataset's own labels, under the user's steps. Hold `changed` to read or change them."""

    def __init__(
        self, file: LabelFile, dataset: Dataset, descriptions: Mapping[str, str | None]
    ) -> None:
        self.file, self.dataset = file, dataset
        self.changed, self.version = threading.Condition(), 0
        self.of_row, self.counts = dict(dataset.given), Counter(dataset.given.values())
        #: Each step with the labels that it replaced, and the steps to redo, of which next is last.
        self.steps: list[tuple[Step, dict[int, str | None]]] = []
        self.undone: list[Step] = []
        self._spellings = {label_key(name): name for name in self.counts}
        with file.transaction() as db:
            self._resume(db)
            gone = {step.renamed for step, _ in self.steps}
            for name, text in descriptions.items():
                if (name := self._spelled(name)) not in gone and not self.described.get(name):
                    self.described[name] = text or ""
            db.executemany("REPLACE INTO classes VALUES (?, ?)", self.described.items())

    def _spelled(self, name: str) -> str:
        return self._spellings.setdefault(label_key(name), name)

    def _resume(self, db: sqlite3.Connection) -> None:
        dataset, path = self.dataset, self.file.path
        found = db.execute("SELECT * FROM steps ORDER BY number").fetchall()
        (target,) = db.execute("SELECT name FROM target").fetchone() or (dataset.target,)
        if found and target != dataset.target:
            raise DecibanError(
                f"{path} holds labels for the column {target!r}. Give that as --target, or "
                "start afresh with another -o."
            )
        rows = {key: label for _, key, label, renamed, _, _ in found if not renamed}
        if rows and rows.keys().isdisjoint(dataset.positions):
            raise DecibanError(
                f"{path} holds labels for other rows than those of {dataset.name}. Give the "
                "data with the columns that it had, or start afresh with another -o."
            )
        db.execute("REPLACE INTO target (rowid, name) VALUES (1, ?)", [dataset.target])
        self.described = {self._spelled(name): x for name, x in db.execute("SELECT * FROM classes")}
        for number, key, label, renamed, descriptions, is_undone in found:
            if renamed or key in dataset.positions:
                step = Step(number, key, label and self._spelled(label), renamed, descriptions)
                self.undone.insert(0, step) if is_undone else self._apply(step)
        #: How many labelled rows the dataset no longer has. Their labels are kept, unused.
        self.n_strays = sum(bool(rows[key]) for key in rows.keys() - dataset.positions.keys())

    @contextmanager
    def _writing(self, texts: Mapping[str, str | None]) -> Iterator[sqlite3.Connection]:
        """A transaction that also changes some descriptions, where None removes one."""
        after = {k: text for k, text in {**self.described, **texts}.items() if text is not None}
        with self.file.transaction() as db:
            yield db
            if texts:
                db.execute("DELETE FROM classes")
                db.executemany("INSERT INTO classes VALUES (?, ?)", after.items())
        self.described = after
        with self.changed:
            self.version += 1
            self.changed.notify_all()

    @property
    def classes(self) -> list[str]:
        return sorted({*self.described, *+self.counts}, key=lambda x: (x.lower(), x))

    @property
    def last_step(self) -> int:
        return self.steps[-1][0].number if self.steps else 0

    def latest_first(self) -> dict[int, str | None]:
        """The rows that the user has answered, each with the last answer."""
        found: dict[int, str | None] = {}
        for step, _ in reversed(self.steps):
            if not step.renamed:
                found.setdefault(self.dataset.positions[step.key], step.label)
        return found

    @property
    def skipped(self) -> list[int]:
        """The rows whose last answer was a skip, longest ago first."""
        return [row for row, label in reversed(self.latest_first().items()) if label is None]

    @property
    def reviewed(self) -> set[int]:
        """The rows whose label had a second look."""
        replaced = (before for step, before in self.steps if not step.renamed)
        return {row for before in replaced for row, label in before.items() if label}

    def snapshot(self) -> Snapshot:
        with self.changed:
            skipped = frozenset(self.skipped)
            return Snapshot(self.version, dict(self.of_row), skipped, dict(self.described))

    def _set(self, row: int, label: str | None) -> None:
        if row in self.of_row:
            self.counts[self.of_row.pop(row)] -= 1
        if label:
            self.of_row[row] = label
            self.counts[label] += 1

    def _apply(self, step: Step) -> None:
        if step.renamed:
            rows = [row for row, label in self.of_row.items() if label == step.renamed]
        else:
            rows = [self.dataset.positions[step.key]]
        self.steps.append((step, {row: self.of_row.get(row) for row in rows}))
        for row in rows if step.label is not None else ():
            self._set(row, step.label)

    def _do(self, *steps: Step, described: Mapping[str, str | None] | None = None) -> None:
        """Take new steps and change some descriptions, all or none. Nothing is left to redo."""
        with self._writing(described or {}) as db:
            db.execute("DELETE FROM steps WHERE is_undone")
            added = "INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, 0)"
            numbered = [x._replace(number=db.execute(added, x[1:]).lastrowid or 0) for x in steps]
        self.undone = []
        for step in numbered:
            self._apply(step)

    def _known(self, name: str) -> str:
        if name not in self.classes:
            raise DecibanError(f"There is no class {name!r}. Add it first.")
        return name

    def give(self, row: int, label: str | None, is_new: bool = False) -> None:
        """Label a row or, with None, skip it. A new class is added with its first row."""
        if label is not None:
            label = self._unused(label) if is_new else self._known(label)
        added = {label: ""} if label and is_new else {}
        self._do(Step(0, self.dataset.keys[row], label), described=added)

    def rename(self, old: str, new: str) -> None:
        """Give all the rows of a class another, which merges the two if that exists."""
        alike = self._alike(new, but=self._known(old))
        if (new := alike or self._unused(new, but=old)) != old:
            before = json.encode({name: self.described.get(name) for name in (old, new)})
            step = Step(0, 0, new, old, before)
            self._do(step, described=self._moved_description(step))

    def _moved_description(self, step: Step) -> dict[str, str | None]:
        if not (step.renamed and step.label):
            return {}
        old, new = self.described.get(step.renamed), self.described.get(step.label)
        return {step.renamed: None, step.label: new or old or (old if new is None else new)}

    def undo(self) -> Step:
        if not self.steps:
            raise DecibanError("There is nothing to undo.")
        step, before = self.steps[-1]
        with self._writing(json.decode(step.descriptions or b"{}")) as db:
            db.execute("UPDATE steps SET is_undone = 1 WHERE number = ?", [step.number])
        self.undone.append(self.steps.pop()[0])
        for row, label in before.items():
            self._set(row, label)
        return step

    def redo(self) -> Step:
        if not self.undone:
            raise DecibanError("There is nothing to redo.")
        with self._writing(self._moved_description(step := self.undone[-1])) as db:
            db.execute("UPDATE steps SET is_undone = 0 WHERE number = ?", [step.number])
        self._apply(self.undone.pop())
        return step

    def _alike(self, name: str, but: str = "") -> str | None:
        """The class that a name differs from only in case or spacing, if any."""
        others = [other for other in self.classes if other != but]
        alike = (x for x in others if likeness(label_key(x)) == likeness(label_key(name)))
        return name if name in others else next(alike, None)

    def _unused(self, name: str, but: str = "") -> str:
        """The name of a new class, as it is kept."""
        name = unicodedata.normalize("NFC", " ".join(name.split()))
        if not 0 < len(name) <= _LONGEST_NAME:
            raise DecibanError(f"A class needs a name of 1 to {_LONGEST_NAME} characters.")
        if name in level_gaps([name]):
            raise DecibanError(f"In a table, {name!r} reads as no label. Choose another name.")
        if other := self._alike(name, but):
            raise DecibanError(f"There is a class {other!r} already. Use it, or another name.")
        return name

    def describe(self, name: str, description: str, is_new: bool = False) -> None:
        name = self._unused(name) if is_new else self._known(name)
        self._do(described={name: description.strip()})

    def remove(self, name: str) -> None:
        if self.counts[self._known(name)]:
            raise DecibanError("Only a class that has no rows can be removed. Merge it instead.")
        self._do(described={name: None})

    def record_written(self, labels: Mapping[int, str]) -> None:
        """Keep the labels that the table was written with, to tell later which ones were edited."""
        with self.changed:
            keyed = [(self.dataset.keys[row], label) for row, label in labels.items()]
            self.file.keep("written", [self.dataset.n_rows, keyed])

    def take_in(self, table: Dataset) -> int | None:
        """Take the labels that were edited in the written table, and say how many there were.

        It gives None, and takes nothing, if anything else was edited.
        """
        positions, recorded = self.dataset.positions, self.file.recalled("written")
        n_rows, keyed = recorded or (table.n_rows, ())
        has_same_rows = table.n_rows == n_rows and table.positions.keys() <= positions.keys()
        if not (table.had_target and has_same_rows):
            return None
        written, steps = dict(keyed), []
        for row, key in enumerate(table.keys):
            label, own = table.given.get(row, ""), self.of_row.get(positions[key], "")
            # The first release kept no record, and its table may lag behind the last labels.
            before = written.get(key, "") if recorded is not None else label and own
            if label_key(label) not in (label_key(before), label_key(own)):
                steps.append(Step(0, key, label and (self._alike(label) or label)))
        if steps:
            self._do(*steps)
        return len(steps)
