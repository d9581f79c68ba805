"""Finished models."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO

from romcert.files.documents import Tree, write_npz
from romcert.model import Model
from romcert.wire.api import JobRecord, ModelRecord
from romcert_server.store.database import Database, new_id
from romcert_server.store.files import Folder
from romcert_server.store.table import Table


class Models(Table[ModelRecord]):
    noun, record = "model", ModelRecord
    searched = ("id", "name", "job", "solver", "summary.certificate", "summary.dynamics")

    def __init__(self, database: Database, files: Folder) -> None:
        super().__init__(database)
        self._files = files

    def add(self, file: IO[bytes], summary: Tree) -> ModelRecord:
        """A model's file that has been checked."""
        with self._adding(partial(shutil.copyfileobj, file), summary, None) as record:
            return record

    def adding(self, model: Model, job: JobRecord) -> AbstractContextManager[ModelRecord]:
        """Add a job's model in one transaction with whatever the caller does meanwhile."""
        return self._adding(partial(write_npz, model.to_tree()), model.summary(), job)

    def path(self, id: str) -> Path:
        return self._files.path(self.column(id, "id"))

    def delete(self, id: str) -> None:
        super().delete(id)
        self._files.delete(id)

    @contextmanager
    def _adding(
        self, fill: Callable[[IO[bytes]], None], summary: Tree, job: JobRecord | None
    ) -> Iterator[ModelRecord]:
        id = new_id()
        try:
            record = ModelRecord(
                id=id,
                name=summary["name"],
                job=job.id if job else None,
                solver=job.solver if job else None,
                created=datetime.now(UTC),
                size=self._files.write(id, fill),
                summary=summary,
            )
            with self.database.transaction():
                self.insert(record, id=id)
                yield record
        except Exception:
            self._files.delete(id)
            raise
