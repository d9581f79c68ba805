"""A consistent copy of a coordinator's data, made while it runs."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from romcert.errors import InvalidInput, RomcertError
from romcert.files.atomic import sync_folder

UNFINISHED = "unfinished-backup"
"""A file that marks the copy until all of it is on disk."""
FILES = {"jobs": "specs", "models": "models"}
"""The folder with a file for each row of a table."""


def back_up(source: Path, target: Path) -> None:
    if not (source / "romcert.sqlite").is_file():
        raise InvalidInput(f"{source} holds no coordinator's data. Name it with --data.")
    refuse_unfinished(source)
    if target.exists() and [*target.glob("*")] != [target / UNFINISHED]:
        raise InvalidInput(f"{target} exists. Name a new folder.")
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        (target / UNFINISHED).touch()
        _copy(source, target)
        for folder in filter(Path.is_dir, [*target.iterdir(), target]):
            sync_folder(folder)
    except (OSError, sqlite3.Error) as error:
        _discard(target)
        raise RomcertError(f"The backup failed, and {target} holds none: {error}.") from None
    (target / UNFINISHED).unlink()
    sync_folder(target)


def _discard(target: Path) -> None:
    """All but the mark. `serve` would take a missing folder for a new, empty one."""
    for path in set(target.iterdir()) - {target / UNFINISHED}:
        with suppress(OSError):
            (shutil.rmtree if path.is_dir() else os.unlink)(path)


def refuse_unfinished(folder: Path) -> None:
    if (folder / UNFINISHED).exists():
        raise InvalidInput(f"{folder} is a backup that did not finish. Use another one.")


def _copy(source: Path, target: Path) -> None:
    """The databases first: a file is written before its row, so each copied row has its file."""
    for path in source.glob("*.sqlite"):
        (target / path.name).touch(mode=0o600)
        with _opened(path) as live, _opened(target / path.name) as copy:
            live.backup(copy)
    files = [path for folder in FILES.values() for path in source.glob(f"{folder}/*.npz")]
    for path in [*source.glob("token"), *files]:
        (copied := target / path.relative_to(source)).parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # someone has deleted it meanwhile
            shutil.copy(path, copied)
            with copied.open("r+b") as stream:
                os.fsync(stream.fileno())
    _drop_deleted(source, target)


def _drop_deleted(source: Path, target: Path) -> None:
    """The rows whose files were deleted before they could be copied."""
    with _opened(source / "romcert.sqlite") as live, _opened(target / "romcert.sqlite") as copy:
        for table, folder in FILES.items():
            listing = f"SELECT id FROM {table}"
            for (id,) in set(copy.execute(listing)) - set(live.execute(listing)):
                if not (target / folder / f"{id}.npz").exists():
                    copy.execute(f"DELETE FROM {table} WHERE id = ?", (id,))
        copy.commit()


def _opened(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path))
