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

    def add(self, urls: list[str], token: str | None, name: str, info: SolverInfo) -> SolverRecord:
        """Renew the solver that has these URLs and gave this name. Any other is a new one."""
        (light, arrays), key = info.split(), _key(urls, info)
        record = SolverRecord(
            id=new_id(), name=name, urls=urls, info=light, created=datetime.now(UTC)
        )
        with self.database.transaction():
            for known in [each for each in self.page(-1, 0) if _key(each.urls, each.info) == key]:
                kept = {"id", "created", *(("checks", "checked") if known.info == light else ())}
                record = record.model_copy(update=known.model_dump(include=kept))
                self.delete(known.id)
            self.insert(record, id=record.id, urls=key, token=token, info=documents.to_npz(arrays))
        return record

    def info(self, id: str) -> SolverInfo:
        """With its arrays."""
        return self.get(id).info.joined(documents.from_npz(self.column(id, "info")))

    def note_checks(self, id: str, checks: Tree) -> None:
        news = {"checks": checks, "checked": datetime.now(UTC)}
        with self.database.transaction():
            self.update(id, record=self.get(id).model_copy(update=news).model_dump_json())


def _key(urls: list[str], info: SolverInfo) -> str:
    return json.dumps([sorted(urls), info.name])
