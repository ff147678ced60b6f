"""Feedback that was acknowledged and may not be in the model's file yet, kept in SQLite."""

import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deciban.errors import DecibanError

#: How long a retry is recognised by its key.
KEY_DAYS = 7

_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS journal (name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS changes (
    position INTEGER PRIMARY KEY AUTOINCREMENT, action TEXT NOT NULL, body BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS refused (position INTEGER PRIMARY KEY, action TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS keys (
    key TEXT PRIMARY KEY, digest BLOB NOT NULL, position INTEGER NOT NULL, seconds REAL NOT NULL
);
"""


class JournalError(DecibanError):
    """The journal could not be read or written."""


def journal_path(model: Path) -> Path:
    return Path(f"{os.path.realpath(model)}.journal")


class Journal:
    """Changes in order. It is locked while it is open, so a model has one learner.

    The caller lets one thread use it at a time.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            path.touch(mode=0o600)  # It holds rows, which are more private than counts.
            self._db = sqlite3.connect(path, timeout=2, check_same_thread=False)
            self._db.executescript(_SETUP)
            with self._db:
                unnamed = "INSERT INTO journal SELECT ? WHERE NOT EXISTS (SELECT * FROM journal)"
                self._db.execute(unnamed, [uuid.uuid4().hex])
            self.name: str = self._db.execute("SELECT name FROM journal").fetchone()[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            remedy = "Check that its disk has room, and that it can be written."
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                remedy = "Another server is learning for this model. Stop it, or drop --learn."
            raise JournalError(f"Cannot use the journal {self.path}: {error}. {remedy}") from error

    def recalled(self, key: str) -> tuple[bytes, int] | None:
        """The digest and the position of the change that was made under a key."""
        with self._explained():
            found = self._db.execute("SELECT digest, position FROM keys WHERE key = ?", [key])
            return found.fetchone()  # type: ignore[no-any-return]

    def append(self, action: str, body: bytes, key: str | None, digest: bytes) -> int:
        """Put a change on disk, and give its position."""
        with self._explained(), self._db:
            added = self._db.execute("INSERT INTO changes VALUES (NULL, ?, ?)", [action, body])
            if key is not None:
                entry = key, digest, added.lastrowid, time.time()
                self._db.execute("INSERT INTO keys VALUES (?, ?, ?, ?)", entry)
            return added.lastrowid or 0

    def after(self, position: int) -> list[tuple[int, str, bytes]]:
        with self._explained():
            found = "SELECT * FROM changes WHERE position > ? ORDER BY position"
            return self._db.execute(found, [position]).fetchall()

    def set_aside(self, position: int) -> None:
        """Keep a change that no longer applies, where it will not be tried again."""
        with self._explained(), self._db:
            chosen = "FROM changes WHERE position = ?"
            self._db.execute(f"INSERT INTO refused SELECT * {chosen}", [position])
            self._db.execute(f"DELETE {chosen}", [position])

    def erase_through(self, position: int) -> None:
        """Erase the changes that the model's file now holds, and the keys that have expired."""
        with self._explained():
            with self._db:
                self._db.execute("DELETE FROM changes WHERE position <= ?", [position])
                expired = time.time() - KEY_DAYS * 86_400
                self._db.execute("DELETE FROM keys WHERE seconds < ?", [expired])
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log held the rows too.

    def close(self) -> None:
        self._db.close()
