"""All that the coordinator owns: two SQLite files and two folders. docs/deployment.md has more."""

import secrets
from pathlib import Path

from filelock import FileLock, Timeout

from romcert.errors import InvalidInput
from romcert.wire.local import write_private
from romcert_server.store.answers import Answers
from romcert_server.store.backup import refuse_unfinished
from romcert_server.store.database import Database
from romcert_server.store.disk import Disk
from romcert_server.store.files import Folder
from romcert_server.store.jobs import Jobs
from romcert_server.store.models import Models
from romcert_server.store.schema import ANSWERS, RECORDS
from romcert_server.store.solvers import Solvers


class Store:
    def __init__(self, folder: Path, cache_bytes: int) -> None:
        refuse_unfinished(folder)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._lock = folder, FileLock(folder / "lock", thread_local=False)
        try:
            self._lock.acquire(timeout=1)
        except Timeout:
            raise InvalidInput(f"Another coordinator is using the data in {folder}.") from None
        self.disk = Disk(folder)
        records = Database(folder / "romcert.sqlite", RECORDS)
        self.solvers = Solvers(records)
        self.models = Models(records, Folder(folder / "models"))
        self.jobs = Jobs(records, Folder(folder / "specs"))
        self.answers = Answers(Database(folder / "answers.sqlite", ANSWERS), cache_bytes)
        self.disk.hold_reserve()

    def token(self) -> str:
        """The generated token, which lasts as long as the data."""
        path = self._folder / "token"
        if not path.exists() or not path.read_text(encoding="utf-8").strip():
            write_private(path, secrets.token_urlsafe(32))
        return path.read_text(encoding="utf-8").strip()
