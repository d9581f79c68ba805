"""Solver answers that have been paid for."""

from collections.abc import Callable, Iterable
from typing import Any

from romcert_server.entries import LISTING, Entry
from romcert_server.store.database import Database

ROW_BYTES = 200
"""What a row and its indices take besides the value."""


class Answers:
    def __init__(self, database: Database, limit: int) -> None:
        self._database, self._limit = database, limit
        self.size = self._measure()

    def listing(self, solver: str, job: str) -> bytes:
        query = "SELECT key, job FROM answers WHERE solver = ? AND (NOT private OR job = ?)"
        return b"".join(
            LISTING.pack(key, by.encode()) for key, by in self._database.rows(query, solver, job)
        )

    def fetch(self, solver: str, keys: Iterable[bytes]) -> list[Entry]:
        query = "SELECT key, private, value FROM answers WHERE solver = ? AND key = ?"
        return [Entry(*row) for key in keys for row in self._database.rows(query, solver, key)]

    def add(
        self, solver: str, job: str, entries: list[Entry], in_use: Callable[[], list[str]]
    ) -> None:
        query = "INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?, ?)"
        # Once in the log, and once in the file.
        self._database.disk.require(2 * sum(len(each.value) + ROW_BYTES for each in entries))
        with self._database.transaction() as connection:
            size = self.size
            for key, private, value in entries:
                taken = len(value) + ROW_BYTES
                if connection.execute(query, (solver, key, job, private, taken, value)).rowcount:
                    size += taken
            self.size = size if size <= self._limit else self._evict(in_use())

    def forget_solver(self, solver: str) -> None:
        self._forget("solver = ?", solver)

    def forget_job(self, job: str, *, shared_too: bool) -> None:
        self._forget("job = ? AND private >= ?", job, not shared_too)

    def _forget(self, condition: str, *values: object) -> None:
        self._database.purge("answers", condition, *values)
        with self._database.transaction():
            self.size = self._measure()

    def _evict(self, in_use: list[str]) -> int:
        """Down to nine tenths of the limit: finished jobs' answers first, and the oldest first.

        Then the latest of the largest unfinished job, since a resume begins with the earliest.
        """
        size, running = self._measure(), dict.fromkeys(in_use, 0)
        rows = self._database.rows("SELECT rowid, job, size FROM answers INDEXED BY answers_by_job")
        for _, job, taken in (row for row in rows if row[1] in running):
            running[job] += taken

        def turn(row: Any) -> tuple[int, ...]:
            return (1, -running[row[1]], -row[0]) if row[1] in running else (0, row[0])

        for rowid, _, freed in sorted(rows, key=turn):
            if size <= 0.9 * self._limit:
                break
            self._database.write("DELETE FROM answers WHERE rowid = ?", rowid)
            size -= freed
        return size

    def _measure(self) -> int:
        return int(self._database.rows("SELECT total(size) FROM answers")[0][0])
