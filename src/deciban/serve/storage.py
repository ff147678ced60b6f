"""The SQLite files in which the servers keep what people told them, and the journal of feedback."""

import os
import re
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import json

from deciban.errors import DecibanError

Action: TypeAlias = Literal["learn", "forget"]

_VERSION = 1
#: However soon rows are erased, a retry is recognised by its key for this long.
_FEWEST_KEY_DAYS = 7
_DAY = 86_400
ANOTHER_LEARNER = "Another server is learning for this model. Stop it, or drop --learn."

_TABLES = """
CREATE TABLE IF NOT EXISTS journal (name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS changes (position INTEGER PRIMARY KEY AUTOINCREMENT, action, body);
CREATE TABLE IF NOT EXISTS refused (position INTEGER PRIMARY KEY, action, body);
CREATE TABLE IF NOT EXISTS keys (
    key TEXT PRIMARY KEY, digest BLOB NOT NULL, position INTEGER NOT NULL, seconds REAL NOT NULL
);
ALTER TABLE journal ADD position INTEGER NOT NULL DEFAULT 0;
ALTER TABLE journal ADD trained BLOB NOT NULL DEFAULT '{}';
CREATE TABLE feedback (
    id INTEGER PRIMARY KEY, position INTEGER NOT NULL, action TEXT NOT NULL, row BLOB NOT NULL,
    label BLOB NOT NULL, is_novel INTEGER NOT NULL, seconds REAL NOT NULL
);
CREATE INDEX by_position ON feedback (position);
CREATE INDEX by_action ON feedback (action, seconds);
CREATE INDEX by_age ON keys (seconds)
"""


class StorageError(DecibanError):
    """A database could not be read or written."""


class Database:
    """A file of which every transaction is on disk once it ends. Use it from one thread at a time.

    A new file, or one of the first release, which recorded no version, is given `tables`.
    """

    def __init__(self, path: Path, pragmas: str, tables: str, if_busy: str) -> None:
        self.path, self._if_busy = path, if_busy
        with self._explained():
            self._db = sqlite3.connect(path, timeout=2, check_same_thread=False)
        try:
            with self.transaction() as db:
                db.executescript(f"PRAGMA synchronous = FULL; {pragmas}; BEGIN EXCLUSIVE")
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > _VERSION:
                    raise StorageError(f"A later deciban wrote {path}. Upgrade deciban.")
                if version < _VERSION:
                    for statement in tables.split(";"):  # A script would end the transaction.
                        db.execute(statement)
                    self._migrate(db)
                    db.execute(f"PRAGMA user_version = {_VERSION}")
        except BaseException:
            self.close()
            raise

    def _migrate(self, db: sqlite3.Connection) -> None:
        """Move what the first release kept into today's tables."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            remedy = "Check that its disk has room, and that it is a file that deciban wrote."
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                remedy = self._if_busy
            raise StorageError(f"Cannot use {self.path}: {error}. {remedy}") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._db:
            yield self._db

    def close(self) -> None:
        self._db.close()


class Entry(NamedTuple):
    """A row of the change at `position`. If it `is_novel`, the model surely lacked it before."""

    position: int
    action: Action
    row: dict[str, Any]
    label: Any
    is_novel: bool = False
    id: int | None = None


def journal_path(model: Path) -> Path:
    return Path(f"{os.path.realpath(model)}.journal")


def bare_key(header: str) -> str:
    """An Idempotency-Key, which the IETF's draft puts in quotes and most clients do not.

    >>> bare_key('"k1"'), bare_key("k1")
    ('k1', 'k1')
    """
    quoted = re.fullmatch(r'"(.*)"', header)
    return re.sub(r'\\(["\\])', r"\1", quoted[1]) if quoted else header


def _insert(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    values = [
        (x.position, x.action, json.encode(x.row), json.encode(x.label), x.is_novel, time.time())
        for x in entries
    ]
    db.executemany("INSERT INTO feedback VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)


class Journal(Database):
    """Changes in order, up to the `position` of the last, and the keys they were made under."""

    def __init__(self, path: Path) -> None:
        try:
            # It holds rows, which are more private than counts. SQLite's own files copy the mode.
            path.touch(mode=0o600)
            path.chmod(0o600)
        except OSError as error:
            raise StorageError(f"Cannot use {path}: {error.strerror}. Check its folder.") from None
        pragmas = "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON"
        super().__init__(path, pragmas, _TABLES, ANOTHER_LEARNER)
        with self.transaction() as db:
            self.name, self.position, trained = db.execute("SELECT * FROM journal").fetchone()
        #: The rows in each class that the served model has from elsewhere than this journal.
        self.trained: dict[str, float] = json.decode(trained)

    def _migrate(self, db: sqlite3.Connection) -> None:
        """The first release kept whole requests, and only until they were saved or refused."""
        if not db.execute("SELECT * FROM journal").fetchone():
            db.execute("INSERT INTO journal (name) VALUES (?)", [uuid.uuid4().hex])
        db.execute("UPDATE journal SET position = coalesce((SELECT seq FROM sqlite_sequence), 0)")
        changes = "SELECT * FROM changes UNION ALL SELECT * FROM refused ORDER BY position"
        for position, action, body in db.execute(changes).fetchall():
            change = json.decode(body)
            pairs = zip(change["rows"], change["labels"], strict=True)
            _insert(db, (Entry(position, action, row, label) for row, label in pairs))
        db.execute("DROP TABLE changes")
        db.execute("DROP TABLE refused")
        db.create_function("bare_key", 1, bare_key)
        db.execute("UPDATE OR IGNORE keys SET key = bare_key(key)")

    def recalled(self, key: str) -> tuple[bytes, int] | None:
        """The digest and the position of the change that was made under a key."""
        with self.transaction() as db:
            found = db.execute("SELECT digest, position FROM keys WHERE key = ?", [key])
            return found.fetchone()  # type: ignore[no-any-return]

    def append(self, entries: list[Entry], key: str | None, digest: bytes) -> None:
        """Put the rows of one change on disk."""
        position = entries[0].position
        with self.transaction() as db:
            _insert(db, entries)
            db.execute("UPDATE journal SET position = ?", [position])
            if key is not None:
                keyed = key, digest, position, time.time()
                db.execute("INSERT INTO keys VALUES (?, ?, ?, ?)", keyed)
        self.position = position

    def entries(self, after: int = 0, action: Action | None = None) -> Iterator[Entry]:
        """The rows of the changes after a position, in order."""
        query = "SELECT * FROM feedback WHERE position > :after"
        query += " AND action = :action" if action else ""
        with self.transaction() as db:
            found = db.execute(f"{query} ORDER BY +id", {"after": after, "action": action})
            for id_, position, done, row, label, is_novel, _ in found:
                yield Entry(position, done, json.decode(row), json.decode(label), is_novel, id_)

    def net_rows(self) -> list[tuple[Any, int]]:
        """Each label, with the rows that were learned under it less those that were forgotten."""
        with self.transaction() as db:
            net = "SELECT label, sum(2 * (action = 'learn') - 1) FROM feedback GROUP BY label"
            return [(json.decode(label), n) for label, n in db.execute(net)]

    def record_trained(self, trained: Mapping[str, float]) -> None:
        if trained != self.trained:
            with self.transaction() as db:
                db.execute("UPDATE journal SET trained = ?", [json.encode(trained)])
            self.trained = dict(trained)

    def erase(self, entries: Iterable[Entry], saved: int, keep_days: float) -> None:
        """Erase these entries, and those of the changes up to `saved` that have had their time."""
        with self.transaction() as db:
            db.executemany("DELETE FROM feedback WHERE id = ?", [[x.id] for x in entries])
            db.execute(
                "DELETE FROM feedback WHERE action = 'learn' AND seconds < ? AND +position <= ?",
                [time.time() - keep_days * _DAY, saved],
            )
            expired = time.time() - max(keep_days, _FEWEST_KEY_DAYS) * _DAY
            db.execute("DELETE FROM keys WHERE seconds < ?", [expired])
            db.commit()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log held the rows too.
