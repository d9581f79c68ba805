"""A SQLite file whose commits survive a power cut, for use from any thread."""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from romcert.errors import InvalidInput
from romcert.wire.api import StorageFull
from romcert_server.store.disk import MARGIN, Disk

PAGE = 2**14
"""Bytes. Answers are long."""
# A short log can be emptied on a disk that is nearly full. Erasing freed pages would log them all.
_SETTINGS = f"""
    PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
    PRAGMA wal_autocheckpoint = {MARGIN // PAGE // 4}; PRAGMA journal_size_limit = {MARGIN // 2}
"""


def new_id() -> str:
    return secrets.token_hex(6)


class Database:
    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        self.disk = Disk(path.parent)
        path.touch(mode=0o600)  # it may hold workers' tokens; SQLite's other files copy this mode
        self._path, self._local, self._writing = path, threading.local(), threading.RLock()
        self.after_commit: list[Callable[[], None]] = []
        """To call once the open transaction is on disk. If it fails, they are dropped."""
        try:
            with self.disk.writing():
                self._migrate(migrations)
        except sqlite3.DatabaseError as error:
            raise InvalidInput(f"Cannot open {path}: {error}.") from None

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._connection().execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One inside another is part of it."""
        with self._writing, self.disk.writing():
            connection = self._connection()
            if connection.in_transaction:
                yield connection
                return
            self.after_commit = []
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
            for action in self.after_commit:
                action()

    def write(self, query: str, *values: object) -> None:
        with self.transaction() as connection:
            connection.execute(query, values)

    def purge(self, table: str, condition: str, *values: object) -> None:
        """Delete rows in batches that the disk has room to log, and give their room back."""
        some = f"SELECT rowid FROM {table} WHERE {condition} LIMIT ?"
        deleted = True
        while deleted:
            with self.transaction() as connection:
                query = f"DELETE FROM {table} WHERE rowid IN ({some})"
                deleted = connection.execute(query, (*values, self._batch())).rowcount > 0
        with suppress(StorageFull):  # the rows are gone, and their pages will be used again
            self._shrink()
        self.disk.hold_reserve()

    def _shrink(self) -> None:
        # A file of romcert 0.1.0 can shrink only once it is rewritten, which is quick if it is
        # mostly empty.
        if not self._pragma("auto_vacuum"):
            free, pages = self._pragma("freelist_count"), self._pragma("page_count")
            if 2 * free > pages and 3 * PAGE * (pages - free) < self.disk.free:
                self._maintain("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            return
        while self._pragma("freelist_count"):
            self._maintain(f"PRAGMA incremental_vacuum({self._batch()})")

    def _maintain(self, script: str) -> None:
        with self._writing, self.disk.writing():
            self._connection().executescript(f"{script}; PRAGMA wal_checkpoint")

    def _batch(self) -> int:
        """Rows or pages. Each changes up to four pages, and other writers wait for a batch."""
        return max(4, min(self.disk.free // (8 * PAGE), 1000))

    def _pragma(self, name: str) -> int:
        return int(self.rows(f"PRAGMA {name}")[0][0])

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(self._path, timeout=30, isolation_level=None)
            self._local.connection.executescript(_SETTINGS)
        connection: sqlite3.Connection = self._local.connection
        return connection

    def _migrate(self, migrations: Sequence[str]) -> None:
        version = self._pragma("user_version")
        if version > len(migrations):
            raise InvalidInput(f"{self._path} was written by a newer romcert. Upgrade this one.")
        if not version:
            self.rows(f"PRAGMA page_size = {PAGE}")
            self.rows("PRAGMA auto_vacuum = INCREMENTAL")
        self.rows("PRAGMA journal_mode = WAL")
        for number, script in enumerate(migrations[version:], version + 1):
            with self._connection() as connection:
                connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
