"""Runs that are too large for memory, in files that have no name and so outlive no process."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Protocol, Self

import numpy as np

from romcert.arrays import Indices, Matrix
from romcert.errors import OutOfReach

IN_MEMORY = 2**25
"""Values, 256 MB. So few stay in memory, where the many runs of a quick solver cost least."""
BAND = 2**22
"""Values in the rows that travel together: 32 MB, so that each panel gets a sizeable write."""
PANEL = 2**19
"""Values in the columns that lie together in a file: 4 MB, which any disk reads at full speed."""
RAM_DISKS = ("tmpfs", "ramfs")
REMEDY = "Set ROMCERT_SCRATCH to a folder with more room, or shorten the `horizon`."


class NoRoom(OutOfReach):
    """The scratch disk is too small, or full."""


class Table(Protocol):
    """A matrix that may be on disk. `table[rows]` and `table[rows, columns]` give arrays."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, key: Any, /) -> Matrix: ...


def spans(count: int, length: int) -> list[slice]:
    """`count` items, `length` at a time, or at least one."""
    length = max(length, 1)
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def band_rows(rows: int, columns: int) -> list[slice]:
    return spans(rows, BAND // columns)


def bands(table: Table) -> Iterator[Matrix]:
    """All its rows, a few at a time."""
    return (table[rows] for rows in band_rows(*table.shape))


def release(table: Table) -> None:
    """Give its room on disk back now, whoever still refers to it."""
    if isinstance(table, ScratchFile):
        table.close()


@contextmanager
def released_on_failure(table: Table) -> Iterator[None]:
    """An error refers to it for as long as the error is kept, and the next try needs the room."""
    try:
        yield
    except BaseException:
        release(table)
        raise


class ScratchFile:
    """A `Table` that is written by rows and mostly read by columns, so it lies in upright panels.

    It is never mapped: those pages would count as our memory, and a full disk would be a crash.
    """

    def __init__(self, folder: Path, rows: int, columns: int) -> None:
        self.shape, self._folder, self._width = (rows, columns), folder, max(1, PANEL // rows)
        with self._explaining():
            self._file = tempfile.TemporaryFile(prefix="romcert-", dir=folder)  # noqa: SIM115
        self._closing, self._reserved = weakref.finalize(self, _close, self._file), False
        self._latest: dict[tuple[int, range], Matrix] = {}

    def close(self) -> None:
        self._latest = {}
        self._closing()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Matrix:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        wanted = range(len(self))[rows]
        if isinstance(wanted, int):
            return np.asarray(self[wanted : wanted + 1, columns][0])
        stretch, pieces = range(wanted.start, max(wanted.start, wanted.stop)), []
        for panel, own in self._by_panel(columns):
            piece = self._read(panel, stretch)[:: wanted.step, own]
            pieces.append(piece if wanted.step == 1 else piece.copy())  # or it holds the panel
        return pieces[0] if len(pieces) == 1 else np.hstack([np.empty((len(wanted), 0)), *pieces])

    def __setitem__(self, rows: slice, values: Table) -> None:
        row, self._latest = rows.indices(len(self))[0], {}
        with self._explaining():
            self._reserve()
            for band in bands(values):
                for panel, columns in enumerate(spans(self.shape[1], self._width)):
                    self._seek(panel, row)
                    self._file.write(np.ascontiguousarray(band[:, columns], np.float64).data)
                row += len(band)
            self._file.flush()

    def _by_panel(self, columns: slice | Indices) -> Iterator[tuple[int, slice | Indices]]:
        width = self._width
        if isinstance(columns, slice):
            start, stop, step = columns.indices(self.shape[1])
            if step == 1:
                for first in range(start - start % width, stop, width):
                    yield first // width, slice(max(start - first, 0), stop - first)
                return
            columns = np.arange(start, stop, step)
        for group in np.split(columns, np.flatnonzero(np.diff(columns // width)) + 1):
            yield from ((int(first) // width, group % width) for first in group[:1])

    def _read(self, panel: int, rows: range) -> Matrix:
        """The latest is kept, since the next columns are mostly in it too."""
        if (panel, rows) not in self._latest:
            found = np.empty((len(rows), self._seek(panel, rows.start)))
            with self._explaining():
                self._file.readinto(found.reshape(-1).view(np.uint8).data)
            found.flags.writeable = False
            self._latest = {(panel, rows): found}
        return self._latest[panel, rows]

    def _seek(self, panel: int, row: int) -> int:
        """Returns the panel's width."""
        width = min(self._width, self.shape[1] - panel * self._width)
        self._file.seek(8 * (panel * self._width * len(self) + row * width))
        return width

    def _reserve(self) -> None:
        """At the first write, and in one piece: scattered writes would scatter it over the disk."""
        if not self._reserved and hasattr(os, "posix_fallocate"):
            with suppress(OSError):  # not every file system can, and a full one fails the writes
                os.posix_fallocate(self._file.fileno(), 0, 8 * len(self) * self.shape[1])
        self._reserved = True

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NoRoom(
                f"Cannot keep a run in {self._folder}: {error.strerror}. {REMEDY}"
            ) from None


class Scratch:
    """Where some runs are kept: in files in `folder` or, without one, in memory.

    A file goes when nothing refers to it any more, and at the latest when the `with` block ends.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self._files = folder, list[weakref.ref[ScratchFile]]()

    @classmethod
    def holding(cls, values: int) -> Self:
        """One with room for so many values, or `NoRoom`."""
        if values <= IN_MEMORY:
            return cls()
        rooms = {folder: _room(folder) for folder in _folders()}
        for folder in (each for each, room in rooms.items() if room >= 8 * values):
            return cls(folder)
        found = " and ".join(f"{each} has {_size(room)}" for each, room in rooms.items())
        raise NoRoom(
            f"The solver's runs need {_size(8 * values)} of scratch disk, but "
            f"{found or 'every temporary folder is in memory'}. {REMEDY}"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for each in self._files:
            if (file := each()) is not None:
                file.close()

    def empty(self, rows: int, columns: int) -> Matrix | ScratchFile:
        if self.folder is None or not rows:
            return np.empty((rows, columns))
        self._files.append(weakref.ref(file := ScratchFile(self.folder, rows, columns)))
        return file

    def filled(self, rows: int, columns: int, blocks: Iterable[Matrix]) -> Matrix | ScratchFile:
        """With these blocks of rows in turn. Each is copied before the next is asked for."""
        table, row = self.empty(rows, columns), 0
        with released_on_failure(table):
            for block in blocks if self.folder is None else regrouped(blocks, columns):
                table[row : (row := row + len(block))] = block
        return table


MEMORY = Scratch()


def regrouped(blocks: Iterable[Matrix], columns: int) -> Iterator[Matrix]:
    """The same rows in bands, which all share one buffer."""
    band, held = np.empty((max(1, BAND // columns), columns)), 0
    for block in blocks:
        while len(block):
            taken, block = block[: len(band) - held], block[len(band) - held :]
            band[held : (held := held + len(taken))] = taken
            if held == len(band):
                yield band
                held = 0
    yield band[:held]


def _folders() -> list[Path]:
    """The user's own, or else the usual ones that are on a disk."""
    if chosen := os.environ.get("ROMCERT_SCRATCH"):
        if not Path(chosen).is_dir():
            raise NoRoom(f"ROMCERT_SCRATCH is {chosen}, which is no folder.")
        return [Path(chosen)]
    usual = [Path(tempfile.gettempdir()).resolve(), Path("/var/tmp").resolve()]
    return [each for each in usual if os.access(each, os.W_OK) and not _in_memory(each)]


def _in_memory(folder: Path) -> bool:
    import psutil

    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    return (
        next((kinds[each] for each in (folder, *folder.parents) if each in kinds), "") in RAM_DISKS
    )


def _room(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # a write that failed is tried once more
        file.close()
