"""The room on the data folder's disk.

Deleting a row takes room before it gives any. So large writes stop early, and a reserve file is
given up when something else fills the disk.
"""

import errno
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from romcert.wire.api import StorageFull

MARGIN = 2 * 2**20
"""Bytes that the databases need to empty their logs, and to write a few more rows."""
RESERVE = 2 * MARGIN
"""Bytes of the reserve file. Given up, it restores the margin, with as much again to spare."""
FULL = (
    "The coordinator cannot write: its disk is full. Free some space, or delete old solvers, "
    "jobs or models, and then retry."
)
_reserving = threading.Lock()


@contextmanager
def disk_space() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        name = getattr(error, "sqlite_errorname", "")
        if full or name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise StorageFull(FULL) from None
        raise


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder, self._reserve = folder, folder / "reserve"

    @property
    def free(self) -> int:
        return shutil.disk_usage(self._folder).free

    @property
    def exhausted(self) -> bool:
        """Even the reserve is used up."""
        return self.free < MARGIN / 16 and not self._reserve.exists()

    def require(self, size: int = 0) -> None:
        """Refuse to write so many bytes, unless the reserve and the margin remain."""
        self.require_reserve()
        if self.free < size + MARGIN:
            raise StorageFull(FULL)

    def require_reserve(self) -> None:
        """Its room, once it is given up, is only for ending and deleting things."""
        self.hold_reserve()
        if not self._reserve.exists():
            raise StorageFull(FULL)

    def hold_reserve(self) -> None:
        with _reserving:
            if self._reserve.exists() or self.free < RESERVE + MARGIN:
                return
            # Only writing shows that a quota has room. Random bytes cannot be compressed.
            with suppress(StorageFull), self.writing(), self._reserve.open("wb") as stream:
                stream.write(os.urandom(RESERVE + MARGIN))
                stream.truncate(RESERVE)

    @contextmanager
    def writing(self) -> Iterator[None]:
        if self.free < MARGIN / 2:
            self._reserve.unlink(missing_ok=True)
        try:
            with disk_space():
                yield
        except StorageFull:  # perhaps by a quota, which `free` does not show
            self._reserve.unlink(missing_ok=True)
            raise
