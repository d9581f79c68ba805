"""What solvers, jobs and models share: a row with an id and a record."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from romcert.schema import Record
from romcert.wire.api import NotFound
from romcert_server.store.database import Database

R = TypeVar("R", bound=Record)


class Table(Generic[R]):
    """The names of columns are always our own. Only their values may be a caller's."""

    noun: str
    record: type[R]
    searched: tuple[str, ...] = ("id", "name", "solver", "kind", "state")

    def __init__(self, database: Database) -> None:
        self.database = database

    def get(self, id: str) -> R:
        for found in self.page(1, 0, id=id):
            return found
        raise self._missing(id)

    def page(self, limit: int, offset: int, search: str = "", **columns: str | None) -> list[R]:
        """Newest first. Each word of `search` must occur in one of the `searched` keys."""
        wanted = {name: value for name, value in columns.items() if value is not None}
        where = " AND ".join(f"{name} = ?" for name in wanted) or "1"
        source = f"FROM {self.noun}s WHERE {where} ORDER BY rowid DESC"
        if words := search.casefold().split():
            keys = ", ".join(f"json_extract(record, '$.{key}')" for key in self.searched)
            # SQLite knows the letter case of ASCII only.
            rows = self.database.rows(f"SELECT record, {keys} {source}", *wanted.values())
            rows = [row for row in rows if _holds(row[1:], words)][offset : offset + limit]
        else:
            query = f"SELECT record {source} LIMIT ? OFFSET ?"
            rows = self.database.rows(query, *wanted.values(), limit, offset)
        return [self.record.model_validate_json(text) for text, *_ in rows]

    def insert(self, record: R, **columns: object) -> None:
        row = columns | {"record": record.model_dump_json()}
        names, marks = ", ".join(row), ", ".join("?" * len(row))
        self.database.write(f"INSERT INTO {self.noun}s ({names}) VALUES ({marks})", *row.values())

    def update(self, id: str, **columns: object) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        self.database.write(
            f"UPDATE {self.noun}s SET {settings} WHERE id = ?", *columns.values(), id
        )

    def column(self, id: str, name: str) -> Any:
        for (value,) in self.database.rows(f"SELECT {name} FROM {self.noun}s WHERE id = ?", id):
            return value
        raise self._missing(id)

    def delete(self, id: str) -> None:
        self.get(id)
        self.database.write(f"DELETE FROM {self.noun}s WHERE id = ?", id)

    def _missing(self, id: str) -> NotFound:
        return NotFound(f"There is no {self.noun} {id[:80]!r}.")


def _holds(values: Sequence[str | None], words: list[str]) -> bool:
    text = " ".join(filter(None, values)).casefold()
    return all(word in text for word in words)
