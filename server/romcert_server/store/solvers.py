"""Registered solvers. A worker's token stays in its own column, out of every record."""

import io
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
        arrays = {"initial_state": info.initial_state, "outputs": info.outputs}
        light, key = info.model_copy(update=dict.fromkeys(arrays)), json.dumps(sorted(urls))
        with self.database.transaction() as connection:
            fresh = SolverRecord(
                id=new_id(), name=name, urls=urls, info=light, created=datetime.now(UTC)
            )
            known = next(iter(self.page(1, 0, urls=key)), fresh)
            record = fresh.model_copy(update={"id": known.id, "created": known.created})
            if known.info == light:
                record = record.model_copy(
                    update={"checks": known.checks, "checked": known.checked}
                )
            row = record.id, key, token, record.model_dump_json(), documents.to_npz(arrays)
            connection.execute("INSERT OR REPLACE INTO solvers VALUES (?, ?, ?, ?, ?)", row)
        return record

    def info(self, id: str) -> SolverInfo:
        """With its arrays."""
        light = self.get(id).info
        ((arrays,),) = self.database.rows("SELECT info FROM solvers WHERE id = ?", id)
        return light.model_copy(update=documents.read_npz(io.BytesIO(arrays)))

    def token(self, id: str) -> str | None:
        token: str | None = self.database.rows("SELECT token FROM solvers WHERE id = ?", id)[0][0]
        return token

    def note_checks(self, id: str, checks: Tree) -> None:
        with self.database.transaction() as connection:
            record = self.get(id).model_copy(
                update={"checks": checks, "checked": datetime.now(UTC)}
            )
            connection.execute(
                "UPDATE solvers SET record = ? WHERE id = ?", (record.model_dump_json(), id)
            )
