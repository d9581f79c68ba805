"""How a job names files, and what to take from them."""

import glob
import os
from collections.abc import Mapping
from pathlib import Path

from romcert.errors import InvalidInput
from romcert.schema import Record


class Source(Record):
    """`{file = "x.mat", name = "V"}`, or `{file = "x.csv", columns = ["flux"]}`."""

    file: Path
    name: str | None = None
    """Of a variable, or of a workbook's sheet."""
    columns: list[str] = []
    hold: bool = False
    """Each value of a signal holds until the next, in place of a ramp."""

    @classmethod
    def of(cls, value: object) -> "Source | None":
        """None for a value that names no file."""
        if isinstance(value, str | os.PathLike):
            return cls(file=Path(value))
        if isinstance(value, Mapping) and "file" in value:
            return cls.parsed(value, "file entry")
        return None

    def paths(self, folder: Path) -> list[Path]:
        """The file or, in the order of their names, those that match it as a pattern."""
        if not any(mark in str(self.file) for mark in "*?"):
            return [folder / self.file]
        found = glob.glob(str(self.file), root_dir=folder, recursive=True)  # noqa: PTH207
        if not found:
            raise InvalidInput(f"No file in {folder.resolve()} matches {str(self.file)!r}.")
        return sorted(folder / each for each in found)
