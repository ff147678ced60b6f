"""The rows to label, and their labels: those of the file, under the steps that the user took.

The steps are kept in SQLite, and the labels are only ever a replay of what it holds.
"""

import hashlib
import sqlite3
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import json

from deciban.errors import DecibanError
from deciban.kernels.arrays import Flags, Ints
from deciban.model.declarations import Columns, allowed_kinds
from deciban.serve.storage import Database
from deciban.tables import Chunk, Notes, Source, infer_schema, label_key
from deciban.tables.arrays import from_strings, is_string
from deciban.tables.kinds.category import level_gaps
from deciban.tables.names import Finder
from deciban.tables.source import MemorySource
from deciban.tables.targets import Targets
from deciban.tables.values import as_text, likeness, spell

_LONGEST_NAME = 200
#: The first release's tables, and then what renaming, redo and the kept settings need.
_TABLES = """
CREATE TABLE IF NOT EXISTS target (name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS classes (name TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS steps (
    number INTEGER PRIMARY KEY AUTOINCREMENT, row INTEGER NOT NULL, label TEXT
);
ALTER TABLE steps ADD action TEXT NOT NULL DEFAULT 'answer';
ALTER TABLE steps ADD text TEXT NOT NULL DEFAULT '';
ALTER TABLE steps ADD is_undone INTEGER NOT NULL DEFAULT 0;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL)
"""


class Dataset:
    """A table with a column for the labels. A row is known by its position, counted from 0.

    On disk it is known by its key, a digest of its cells, so that its label follows it when the
    file is sorted or grows. `shuffled` has the rows in the order of their keys, which is random.
    """

    def __init__(self, source: Source, target: str, columns: Columns = None) -> None:
        table, at = source.to_arrow(), Finder(source.names, source.name).find(target)
        self.name, self.had_target = source.name, at is not None
        if at is None:
            at = table.num_columns
            table = table.append_column(target, pa.nulls(table.num_rows, pa.large_string()))
        self._source, self._table, self._at = source, table, at
        self.target: str = table.column_names[at]
        whole, self.notes = self._like_source(table), Notes()
        # A few labelled rows could not tell a text from a category, so all the rows decide.
        kinds = allowed_kinds(columns)
        self.schema = infer_schema(whole, kinds, self.notes, self.target, wanted="all")
        self._sample, self.given = whole.sample, _labels_in(whole, self.target)
        inputs = table.remove_column(at)
        self._cells = {n: as_text(c) for n, c in zip(inputs.column_names, inputs, strict=True)}
        self.keys = _keys(list(self._cells.values()))
        self.positions = {key: row for row, key in enumerate(self.keys)}
        order = np.argsort(self.keys)
        self.shuffled: Ints = order[~Chunk(inputs).blank_rows()[order]]
        #: The rows that have a label, or could be given one.
        self.n_rows = len(np.union1d(self.shuffled, list(self.given)))

    def _like_source(self, table: pa.Table) -> MemorySource:
        source = MemorySource(table)
        source.imitate(self._source)
        source.packed = source.packed - {self._at}
        return source

    def cells(self, row: int) -> dict[str, str | None]:
        return {name: column[row].as_py() for name, column in self._cells.items()}

    def matching(self, words: str) -> Flags:
        """For each row, whether its cells have all these words, or the words are its number."""
        found = np.ones(len(self.keys), bool)
        for word in words.split():
            has = np.zeros(len(found), bool)
            for column in self._cells.values():
                cells = pc.match_substring(column, word, ignore_case=True)
                has[pc.indices_nonzero(cells).to_pylist()] = True
            found &= has
        if words.strip().isdecimal() and 0 < int(words.strip()[:20]) <= len(found):
            found[int(words.strip()[:20]) - 1] = True
        return found

    def table(self, labels: Mapping[int, str], rows: Any = None) -> pa.Table:
        """These rows, or all, with these labels in the target's type if they fit it."""
        table = self._table if rows is None else Chunk(self._table).take(np.asarray(rows)).data
        rows = range(table.num_rows) if rows is None else rows
        column = from_strings([labels.get(row) for row in rows])
        kind = table.column(self._at).type
        if not is_string(kind):
            with suppress(pa.ArrowException):
                # Arrow would also turn "1" into true, and "07" into 7.
                if as_text(typed := column.cast(kind)).equals(column):
                    column = typed
        return table.set_column(self._at, self.target, column)

    def source(self, rows: Any, labels: Mapping[int, str]) -> Source:
        """`table`, to be read as the whole file is."""
        source = self._like_source(self.table(labels, rows))
        source.sample = self._sample
        return source


def _labels_in(source: Source, target: str) -> dict[int, str]:
    targets, chunk = Targets(source, target, None, Notes()), Chunk(source.to_arrow())
    rows, labels = np.flatnonzero(~targets.unlabelled(chunk)), targets.select(chunk)[1]
    assert labels is not None
    names = [spell(value) or "" for value in labels.values]
    return {row: names[code] for row, code in zip(rows.tolist(), labels.codes, strict=True)}


def _keys(columns: list[pa.Array]) -> list[int]:
    """A number for each row, from its cells and the number of copies before it."""
    keys, seen = [], Counter[bytes]()
    for cells in zip(*(column.to_pylist() for column in columns), strict=True):
        digest = hashlib.blake2b(json.encode(cells), digest_size=16).digest()
        seen[digest] += 1
        own = hashlib.blake2b(b"%b%d" % (digest, seen[digest]), digest_size=8).digest()
        keys.append(int.from_bytes(own, signed=True))
    return keys


class LabelFile(Database):
    """No other command can use it while it is open. Threads take turns by its `lock`."""

    def __init__(self, path: Path) -> None:
        busy = "Another deciban label is using it. Go to its page, or stop it."
        super().__init__(path, "PRAGMA locking_mode = EXCLUSIVE", _TABLES, busy)
        self.lock = threading.RLock()

    def recalled(self, name: str) -> Any:
        """A value that was kept beside the labels, or None."""
        with self.lock, self.transaction() as db:
            found = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return found and json.decode(found[0])

    def keep(self, name: str, value: Any) -> None:
        with self.lock, self.transaction() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.encode(value)])


class Step(NamedTuple):
    """An "answer" gives the row with this `key` a label, takes that away (""), or skips it (None).

    The other actions are on the class `label`. It is given a `text` to describe it, or a new name.
    """

    key: int
    label: str | None
    action: Literal["answer", "rename", "add", "describe", "remove"] = "answer"
    text: str = ""


@dataclass(frozen=True, eq=False)
class Work:
    """The labels at one moment. Rows come in the order of their last answers."""

    labels: dict[int, str]
    skipped: dict[int, None] = field(default_factory=dict)
    #: The classes that the user listed, added or described.
    described: dict[str, str] = field(default_factory=dict)
    #: It rises with every change.
    version: int = 0
    #: The rows that had a second look.
    reviewed: set[int] = field(default_factory=set)
    #: The numbers of the steps that can be undone, and of those to redo.
    moves: list[int] = field(default_factory=list)
    undone: list[int] = field(default_factory=list)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.labels.values())

    @property
    def classes(self) -> list[str]:
        return sorted({*self.described, *self.counts}, key=lambda x: (x.lower(), x))

    @property
    def last_step(self) -> int:
        return self.moves[-1] if self.moves else 0


class Labels:
    """The dataset's own labels, under the user's steps. `work` is only ever replaced whole."""

    def __init__(
        self, file: LabelFile, dataset: Dataset, descriptions: Mapping[str, str | None]
    ) -> None:
        self.file, self.dataset, self.work = file, dataset, Work({})
        spellings = {label_key(name): name for name in set(dataset.given.values())}
        #: A class's one name, where the file has 2.0 and a step has 2.
        self._spelled = spelled = lru_cache(None)(lambda x: spellings.setdefault(label_key(x), x))
        with self._changing() as db:
            self._check(db)
            self._listed = {spelled(name): x for name, x in db.execute("SELECT * FROM classes")}
            for name, text in descriptions.items():
                self._listed[spelled(name)] = self._listed.get(spelled(name)) or text or ""
            db.executemany("REPLACE INTO classes VALUES (?, ?)", self._listed.items())

    def _check(self, db: sqlite3.Connection) -> None:
        """Refuse a file whose answers are for other data."""
        dataset, path = self.dataset, self.file.path
        answers = dict(db.execute("SELECT row, label FROM steps WHERE action = 'answer'"))
        (target,) = db.execute("SELECT name FROM target").fetchone() or (dataset.target,)
        if answers and target != dataset.target:
            raise DecibanError(
                f"{path} holds labels for the column {target!r}. Give that as --target, or "
                "start afresh with another -o."
            )
        if answers and answers.keys().isdisjoint(dataset.positions):
            raise DecibanError(
                f"{path} holds labels for other rows than those of {dataset.name}. Give the "
                "data with the columns that it had, or start afresh with another -o."
            )
        db.execute("REPLACE INTO target (rowid, name) VALUES (1, ?)", [dataset.target])
        #: How many labelled rows the dataset no longer has. Their labels are kept, unused.
        self.n_strays = sum(bool(answers[x]) for x in answers.keys() - dataset.positions.keys())

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        """A transaction, which shows in `work` once it is on disk."""
        with self.file.lock:
            with self.file.transaction() as db:
                yield db
                work = self._replayed(db)
            self.work = work

    def _replayed(self, db: sqlite3.Connection) -> Work:
        work = Work(dict(self.dataset.given), {}, dict(self._listed), self.work.version + 1)
        labels, described, positions = work.labels, work.described, self.dataset.positions
        steps = db.execute("SELECT * FROM steps ORDER BY number")
        for number, key, label, action, text, is_undone in steps:
            if action == "answer" and key not in positions:
                continue
            if action in ("answer", "rename"):
                (work.undone if is_undone else work.moves).append(number)
            if is_undone:
                continue
            name = label and self._spelled(label)
            if action == "answer":
                work.skipped.pop(row := positions[key], None)
                if before := labels.pop(row, ""):
                    work.reviewed.add(row)
                if name is None:
                    work.skipped[row], name = None, before
                if name:
                    labels[row] = name
            elif action == "rename":
                new = self._spelled(text)
                labels |= {row: new for row, x in labels.items() if x == name}
                if (text := described.pop(name, None)) is not None:
                    described[new] = described.get(new) or text
            elif action == "remove":
                described.pop(name, None)
            else:
                described[name] = described.get(name, "") if action == "add" else text
        return work

    def _do(self, *steps: Step) -> None:
        """Take new steps, all or none. Nothing is left to redo."""
        with self._changing() as db:
            db.execute("DELETE FROM steps WHERE is_undone")
            db.executemany("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, 0)", steps)

    def undo(self) -> int | None:
        """It gives the row, if what was undone is an answer."""
        return self._flip(self.work.moves[-1:], "undo")

    def redo(self) -> None:
        self._flip(self.work.undone[:1], "redo")

    def _flip(self, number: list[int], verb: str) -> int | None:
        if not number:
            raise DecibanError(f"There is nothing to {verb}.")
        with self._changing() as db:
            db.execute("UPDATE steps SET is_undone = NOT is_undone WHERE number = ?", number)
            (key,) = db.execute("SELECT row FROM steps WHERE number = ?", number).fetchone()
        return self.dataset.positions.get(key)

    def _known(self, name: str) -> str:
        if name not in self.work.classes:
            raise DecibanError(f"There is no class {name!r}. Add it first.")
        return name

    def give(self, row: int, label: str | None, is_new: bool = False) -> None:
        """Label a row or, with None, skip it. A new class is added with its first row."""
        if label is not None:
            label = self._unused(label) if is_new else self._known(label)
        added = [Step(0, label, "add")] if label and is_new else []
        self._do(*added, Step(self.dataset.keys[row], label))

    def rename(self, old: str, new: str) -> None:
        """Give all the rows of a class another, which merges the two if that exists."""
        if (new := self._alike(new, but=self._known(old)) or self._unused(new, but=old)) != old:
            self._do(Step(0, old, "rename", new))

    def _alike(self, name: str, but: str = "") -> str | None:
        """The class that a name differs from only in case or spacing, if any."""
        others = [other for other in self.work.classes if other != but]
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
        self._do(Step(0, name, "describe", description.strip()))

    def remove(self, name: str) -> None:
        if self.work.counts[self._known(name)]:
            raise DecibanError("Only a class that has no rows can be removed. Merge it instead.")
        self._do(Step(0, name, "remove"))

    def record_written(self, labels: Mapping[int, str]) -> None:
        """Keep the labels that the table was written with, to tell later which ones were edited."""
        keyed = [(self.dataset.keys[row], label) for row, label in labels.items()]
        self.file.keep("written", [self.dataset.n_rows, keyed])

    def take_in(self, table: Dataset) -> int:
        """Take the labels that were edited in the written table, and say how many there were."""
        positions, recorded = self.dataset.positions, self.file.recalled("written")
        n_rows, keyed = recorded or (table.n_rows, ())
        has_same_rows = table.n_rows == n_rows and table.positions.keys() <= positions.keys()
        if not (table.had_target and has_same_rows):
            raise DecibanError(f"More than the labels of {table.name} was edited.")
        written, steps = dict(keyed), []
        for row, key in enumerate(table.keys):
            label, own = table.given.get(row, ""), self.work.labels.get(positions[key], "")
            # The first release kept no record, and its table may lag behind the last labels.
            before = written.get(key, "") if recorded is not None else label and own
            if label_key(label) not in (label_key(before), label_key(own)):
                steps.append(Step(key, label and (self._alike(label) or label)))
        if steps:
            self._do(*steps)
        return len(steps)
