"""The file in which a folder keeps answers."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from romcert.errors import InvalidInput, RomcertError

FILE = "kept-answers.sqlite"
SET_UP = """
    -- Held alone, it needs no shared memory, and so is safe on a network disk.
    PRAGMA locking_mode = EXCLUSIVE;
    -- A state fills many pages, and each costs a write.
    PRAGMA page_size = 65536;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    -- A crash of the program loses nothing, and a power cut only the latest answers.
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS answers (
        solver TEXT NOT NULL, key BLOB NOT NULL, job TEXT NOT NULL, private INTEGER NOT NULL,
        value BLOB NOT NULL, UNIQUE (solver, key)
    );
"""


class Shelf:
    """The entries that one job may use, from any thread."""

    def __init__(self, folder: str | os.PathLike[str], solver: str, job: str) -> None:
        self._folder, self._solver, self._job = Path(folder), solver, job
        self._turn = threading.Lock()
        with self._explaining():
            self._folder.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self._folder / FILE, timeout=0, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(SET_UP)

    def close(self) -> None:
        with self._turn:
            self._connection.close()

    def payers(self) -> dict[bytes, bytes]:
        query = "SELECT key, job FROM answers WHERE solver = ? AND (NOT private OR job = ?)"
        return {key: job.encode() for key, job in self._rows(query, self._solver, self._job)}

    def has_other_solver(self) -> bool:
        """This job has been begun before, with other code."""
        query = "SELECT 1 FROM answers WHERE job = ? AND solver != ? LIMIT 1"
        return bool(self._rows(query, self._job, self._solver))

    def get(self, key: bytes) -> bytes:
        query = "SELECT value FROM answers WHERE solver = ? AND key = ?"
        return bytes(self._rows(query, self._solver, key)[0][0])

    def put(self, key: bytes, value: bytes, private: bool) -> None:
        query = "INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?)"
        self._rows(query, self._solver, key, self._job, private, value)

    def forget_job(self, *, shared_too: bool) -> None:
        self._rows("DELETE FROM answers WHERE job = ? AND private >= ?", self._job, not shared_too)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._turn, self._explaining():
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InvalidInput(
                f"Cannot keep answers in {self._folder}: {error.strerror}."
            ) from None
        except sqlite3.Error as error:
            busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
            cause = "another job is using it. Give each its own folder" if busy else error
            raise RomcertError(f"Cannot keep answers in {self._folder}: {cause}.") from None
