"""A folder of files named by id. A file is on disk before its row is, and goes after it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import IO

from romcert.files.atomic import replacing
from romcert_server.store.database import disk_space


class Folder:
    def __init__(self, path: Path) -> None:
        path.mkdir(mode=0o700, exist_ok=True)
        for draft in path.glob(".*.tmp"):
            draft.unlink()
        self._path = path

    def path(self, id: str) -> Path:
        return self._path / f"{id}.npz"

    def write(self, id: str, fill: Callable[[IO[bytes]], None]) -> int:
        """Return its size in bytes."""
        with disk_space(), replacing(self.path(id)) as stream:
            fill(stream)
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)  # makes the rename last
        finally:
            os.close(folder)
        return self.path(id).stat().st_size

    def delete(self, id: str) -> None:
        self.path(id).unlink(missing_ok=True)
