"""Finished models."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from romcert.model import Model
from romcert.wire.api import JobRecord, ModelRecord
from romcert_server.store.database import Database, new_id
from romcert_server.store.files import Folder
from romcert_server.store.table import Table


class Models(Table[ModelRecord]):
    noun, record = "model", ModelRecord

    def __init__(self, database: Database, files: Folder) -> None:
        super().__init__(database)
        self._files = files
        self._loaded = lru_cache(maxsize=4)(lambda id: Model.from_tree(files.read(id)))

    @contextmanager
    def adding(self, model: Model, job: JobRecord | None = None) -> Iterator[ModelRecord]:
        """Add a model in one transaction with whatever the caller does meanwhile."""
        id = new_id()
        try:
            record = ModelRecord(
                id=id,
                name=model.name,
                job=job.id if job else None,
                solver=job.solver if job else None,
                created=datetime.now(UTC),
                size=self._files.write(id, model.to_tree()),
                summary=model.summary(),
            )
            with self.database.transaction():
                self.insert(record, id=id)
                yield record
        except Exception:
            self._files.delete(id)
            raise

    def path(self, id: str) -> Path:
        return self._files.path(self.get(id).id)

    def load(self, id: str) -> Model:
        return self._loaded(self.get(id).id)

    def delete(self, id: str) -> None:
        super().delete(id)
        self._files.delete(id)
