"""Registered solvers. A worker's token stays in its own column, out of every record."""

import json
from datetime import UTC, datetime

from romcert.files import documents
from romcert.files.documents import Tree
from romcert.wire.api import SolverRecord
from romcert.wire.info import SolverInfo
from romcert_server.store.database import new_id
from romcert_server.store.table import Table


class Solvers(Table[SolverRecord]):
    noun, record = "solver", SolverRecord
    searched = ("id", "name", "urls", "info.name", "info.version")

    def add(
        self, urls: list[str], token: str | None, name: str | None, info: SolverInfo
    ) -> SolverRecord:
        """Renew the solver that has these URLs and gave this name. Any other is a new one."""
        (light, arrays), key = info.split(), _key(urls, info)
        record = SolverRecord(
            id=new_id(), name=name or info.name, urls=urls, info=light, created=datetime.now(UTC)
        )
        with self.database.transaction():
            for known in [each for each in self.page(-1, 0) if _key(each.urls, each.info) == key]:
                kept = {"id", "created", *(("checks", "checked") if known.info == light else ())}
                kept |= set() if name else {"name"}
                record = record.model_copy(update=known.model_dump(include=kept))
                self.delete(known.id)
            self.insert(record, id=record.id, urls=key, token=token, info=documents.to_npz(arrays))
        return record

    def stored_info(self, id: str) -> tuple[SolverInfo, bytes]:
        """The two parts of `SolverInfo.split`, the second as NPZ."""
        return self.get(id).info, self.column(id, "info")

    def rename(self, id: str, name: str) -> SolverRecord:
        return self._change(id, name=name)

    def note_checks(self, id: str, checks: Tree) -> None:
        self._change(id, checks=checks, checked=datetime.now(UTC))

    def _change(self, id: str, **news: object) -> SolverRecord:
        with self.database.transaction():
            record = self.get(id).model_copy(update=news)
            self.update(id, record=record.model_dump_json())
        return record


def _key(urls: list[str], info: SolverInfo) -> str:
    return json.dumps([sorted(urls), info.name])
