"""A SQLite file whose commits survive a power cut, for use from any thread."""

import errno
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from romcert.errors import InvalidInput
from romcert.wire.api import StorageFull


def new_id() -> str:
    return secrets.token_hex(6)


@contextmanager
def disk_space() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        name = getattr(error, "sqlite_errorname", "")
        if full or name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise StorageFull(
                "The coordinator cannot write: its disk is full. Free some space, then retry."
            ) from None
        raise


class Database:
    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        path.touch(mode=0o600)  # it may hold workers' tokens; SQLite's other files copy this mode
        self._path, self._local, self._writing = path, threading.local(), threading.RLock()
        self.after_commit: list[Callable[[], None]] = []
        """To call once the open transaction is on disk. If it fails, they are dropped."""
        try:
            self._migrate(migrations)
        except sqlite3.DatabaseError as error:
            raise InvalidInput(f"Cannot open {path}: {error}.") from None

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._connection().execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One inside another is part of it."""
        with self._writing, disk_space():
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

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(self._path, timeout=30, isolation_level=None)
            self._local.connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864"
            )
        connection: sqlite3.Connection = self._local.connection
        return connection

    def _migrate(self, migrations: Sequence[str]) -> None:
        ((version,),) = self.rows("PRAGMA user_version")
        if version > len(migrations):
            raise InvalidInput(f"{self._path} was written by a newer romcert. Upgrade this one.")
        self.rows("PRAGMA page_size = 16384")  # of a new file: answers are long
        self.rows("PRAGMA journal_mode = WAL")
        for number, script in enumerate(migrations[version:], version + 1):
            with self._connection() as connection:
                connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
