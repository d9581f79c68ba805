"""A consistent copy of a coordinator's data, made while it runs."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from romcert.errors import InvalidInput


def back_up(source: Path, target: Path) -> None:
    """The databases first: a file is written before its row, so each copied row has its file."""
    if not (source / "romcert.sqlite").is_file():
        raise InvalidInput(f"{source} holds no coordinator's data. Name it with --data.")
    if target.exists():
        raise InvalidInput(f"{target} exists. Name a new folder.")
    target.mkdir(mode=0o700, parents=True)
    for path in source.glob("*.sqlite"):
        (target / path.name).touch(mode=0o600)
        with (
            closing(sqlite3.connect(path)) as live,
            closing(sqlite3.connect(target / path.name)) as copy,
        ):
            live.backup(copy)
    for path in [*source.glob("token"), *source.glob("*/*.npz")]:
        (copied := target / path.relative_to(source)).parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # someone has deleted it meanwhile
            shutil.copy(path, copied)
