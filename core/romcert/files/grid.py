"""The cells of a table as places in its bytes. A string for each would treble the time to read."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from romcert.arrays import Indices

_PIECE = 2**14
"""Cells that are gathered at once: few enough to stay in the processor's cache."""


class Grid:
    """`widths` has the number of cells on each line. Lines and columns count from 0."""

    def __init__(self, text: str, separator: str) -> None:
        """A space stands for any run of white space."""
        self._bytes = data = np.frombuffer(bytearray(text + "\n", "utf-8"), np.uint8)
        self._spaced = spaced = separator == " "
        ends = np.flatnonzero(data <= 32 if spaced else (data == 10) | (data == ord(separator)))
        starts, last = np.append(0, ends[:-1] + 1), data[ends] == 10
        blank = (starts == ends) & (spaced or last & np.append(True, last[:-1]))
        data[ends] = 0
        past = np.cumsum(~blank)[last]
        self.widths: Indices = np.diff(past, prepend=0)
        self._firsts = past - self.widths
        # One more cell, which is empty, stands for those that a line lacks.
        self._starts, self._ends = (np.append(each[~blank], ends[-1]) for each in (starts, ends))

    @classmethod
    def of(cls, rows: Iterable[list[str]]) -> Self:
        lines = ("\0".join(row).replace("\n", " ") or " " * len(row) for row in rows)
        return cls("\n".join(lines), "\0")

    def row(self, line: int) -> list[str]:
        if not (width := self.widths[line]):
            return []
        first = self._firsts[line]
        text = str(self._bytes[self._starts[first] : self._ends[first + width - 1]].data, "utf-8")
        return [cell.strip() for cell in text.split("\0") if cell or not self._spaced]

    def used(self, first: int) -> list[int]:
        """The columns that are not empty from this line on."""
        cells = slice(self._firsts[first], -1)
        owners = np.repeat(self._firsts[first:], self.widths[first:])
        columns = np.arange(cells.start, cells.start + len(owners)) - owners
        filled = self._ends[cells] > self._starts[cells]
        return list(np.flatnonzero(np.bincount(columns[filled])).tolist())

    def pieces(self, lines: Indices, columns: Sequence[int]) -> Iterator[bytes]:
        """These cells, row by row, each with a zero byte after it."""
        wanted, step = np.array(columns), max(1, _PIECE // len(columns))
        for at in range(0, len(lines), step):
            some = lines[at : at + step, None]
            cells = np.where(self.widths[some] > wanted, self._firsts[some] + wanted, -1).ravel()
            sizes = self._ends[cells] + 1 - self._starts[cells]
            ends = np.cumsum(sizes)
            shifts = np.repeat(self._ends[cells] + 1 - ends, sizes)
            yield self._bytes[np.arange(ends[-1]) + shifts].tobytes()

    def cells(self, lines: Indices, columns: Sequence[int]) -> Iterator[str]:
        for piece in self.pieces(lines, columns):
            yield from map(str.strip, piece[:-1].decode().split("\0"))

    def initials(self, lines: Indices) -> NDArray[np.uint8]:
        """The first byte of each line that is no white space, or 0 if its first cell is empty."""
        packed = b"".join([b"\0", *self.pieces(lines, [0])]).translate(None, b" \t")
        found = np.frombuffer(packed, np.uint8)
        return np.asarray(found[1:][found[:-1] == 0])

    def holds(self, mark: str) -> bool:
        return bool((self._bytes == ord(mark)).any())
