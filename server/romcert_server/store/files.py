"""A folder of files named by id. A file is on disk before its row is, and goes after it."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

from romcert.files.atomic import replacing, sync_folder
from romcert_server.store.disk import MARGIN, Disk


class Folder:
    def __init__(self, path: Path) -> None:
        path.mkdir(mode=0o700, exist_ok=True)
        for draft in path.glob(".*.tmp"):
            draft.unlink()
        self._path, self._disk = path, Disk(path.parent)

    def path(self, id: str) -> Path:
        return self._path / f"{id}.npz"

    def write(self, id: str, fill: Callable[[IO[bytes]], None]) -> int:
        """Return its size in bytes."""
        self._disk.require_reserve()
        with self._disk.writing(), replacing(self.path(id)) as stream:
            fill(stream)
            if stream.tell() > MARGIN / 16:  # a smaller file takes no more than its row
                self._disk.require()
        sync_folder(self._path)
        return self.path(id).stat().st_size

    def delete(self, id: str) -> None:
        self.path(id).unlink(missing_ok=True)
