"""The SQLite files in which the servers keep what people told them."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deciban.errors import DecibanError

_VERSION = 1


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
            self.run(f"PRAGMA synchronous = FULL; {pragmas}")
            with self.transaction() as db:
                db.execute("BEGIN EXCLUSIVE")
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

    def run(self, script: str) -> None:
        with self._explained():
            self._db.executescript(script)

    def close(self) -> None:
        self._db.close()
