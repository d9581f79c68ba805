"""Tables of numbers as spreadsheets, loggers and Fortran programs save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files import workbooks
from romcert.files.atomic import reading
from romcert.files.cells import NUMBER, SWITCHES, split
from romcert.files.grid import Grid
from romcert.files.layout import Layout, numbers_columns

_SUMMARY = re.compile(r"(totals?|summe?|mean|average|mittelwert):?", re.IGNORECASE)
_AS_IN_C = bytes.maketrans(b"dD,", b"ee.")


class Table:
    """Cells stay text until they are asked for, so a column that is not used may hold anything."""

    def __init__(self, grid: Grid, layout: Layout) -> None:
        self._grid, self._layout = grid, layout
        self.header, self.titles, self.columns = layout.header, layout.titles, layout.columns
        self._first, self._last = (grid.row(layout.lines[row]) for row in (0, -1))

    def __len__(self) -> int:
        return len(self._layout.lines)

    def line(self, row: int) -> int:
        return int(self._layout.lines[row]) + 1

    def cells(self, column: int, rows: slice = slice(None)) -> list[str]:
        return [*self._grid.cells(self._layout.lines[rows], [column])]

    def ends(self, column: int) -> tuple[str, str]:
        """Its first and its last cell."""
        return "".join(self._first[column : column + 1]), "".join(self._last[column : column + 1])

    def cell(self, row: int, column: int) -> str:
        return self.cells(column, slice(row, row + 1))[0]

    def numbers(self, columns: Sequence[int]) -> Matrix:
        """(rows, columns), all finite."""
        if (found := self._parsed(columns)) is not None:
            return found
        return np.column_stack([self._by_cell(column) for column in columns])

    def _parsed(self, columns: Sequence[int]) -> Matrix | None:
        """None unless every cell is a finite number."""
        found = []
        for piece in self._grid.pieces(self._layout.lines, columns):
            line = piece.translate(_AS_IN_C).decode().replace("−", "-") + "0"
            try:
                found.append(np.loadtxt([line], delimiter="\0", comments=None)[:-1])
            except ValueError:
                return None
        values = np.concatenate(found).reshape(len(self), -1)
        return values if np.isfinite(values).all() else None

    def _by_cell(self, column: int) -> Vector:
        """For switches among the numbers, and to find a fault."""
        if (found := self._parsed([column])) is not None:
            return found[:, 0]
        cells = [cell.lower() for cell in self.cells(column)]
        if cells[0] in SWITCHES:
            cells = [SWITCHES.get(cell, cell) for cell in cells]
            if set(cells) <= {"0", "1"}:
                return np.array(cells, np.float64)
        for row in (row for row, cell in enumerate(cells) if not NUMBER.fullmatch(cell)):
            raise self.fault(row, column, "number")
        raise InvalidInput(f"a number in column {column + 1} is too large.")

    def fault(self, row: int, column: int, expected: str) -> InvalidInput:
        cell = self.cell(row, column)
        found = f"holds {cell[:40]!r}, which is not a {expected}" if cell else "is empty"
        title = " If that line is a title, start it with '# '." * (row == 0 and not self.header)
        return InvalidInput(f"line {self.line(row)}, column {column + 1} {found}.{title}")

    def counts(self, column: int) -> bool:
        """Whether it numbers the rows."""
        values = self._parsed([column])
        return values is not None and bool((np.diff(values[:, 0]) == 1).all())

    def rises(self, column: int) -> bool:
        values = self._parsed([column])
        return values is not None and bool((np.diff(values[:, 0]) >= 0).all() and np.ptp(values))

    @cached_property
    def data_columns(self) -> list[int]:
        """Without the unnamed row numbers that pandas writes."""
        first = self.columns[0]
        unnamed = self.header and not any(self.header[-1][first : first + 1])
        return self.columns[bool(unnamed and self.columns[1:] and self.counts(first)) :]

    def require_every_row(self) -> None:
        """Without times, a row too few or too many would shift all that follow."""
        if (gap := self._layout.gap) is not None:
            raise InvalidInput(
                f"line {gap + 1} holds no number, and may be a missing value. "
                "Remove it, or fill it in."
            )
        if any(map(_SUMMARY.fullmatch, self._last)):
            raise InvalidInput(f"line {self.line(-1)} sums up the others. Remove it.")

    def require_plain_start(self) -> None:
        """pandas heads an array's columns 0, 1, 2, and nothing tells that from a row."""
        if not self.header and len(self) > 1 and numbers_columns(self._first):
            raise InvalidInput(
                f"line {self.line(0)} may be a header that numbers the columns, as pandas writes "
                "it. If it is, remove it. If it is a row, write 0.0 for its 0, or add a header."
            )


def read_numbers(path: Path, sheet: str | None = None, *, sized: bool = False) -> Matrix:
    """All the numbers in a table, below any titles and headers.

    If it is `sized`, the caller refuses a row too many. So a state may start with a bare 0.
    """
    table = read_table(path, sheet)
    with about(path):
        table.require_every_row()
        if not sized or len(table.columns) > 2:
            table.require_plain_start()
        return table.numbers(table.data_columns)


def read_table(path: Path, sheet: str | None = None) -> Table:
    with reading(path):
        limits.within(limits.ARRAY_BYTES, path.stat().st_size, f"The size of {path} in bytes")
        data = path.read_bytes()
    return parse_table(str(path), data, sheet, limits.ARRAY_BYTES)


def parse_table(name: str, data: bytes, sheet: str | None, most_bytes: int) -> Table:
    """From text or, if its `name` says so, from a workbook. What is ambiguous is refused."""
    with about(name):
        limits.within(most_bytes, len(data), "its size in bytes")
        if name.lower().endswith(workbooks.SUFFIXES):
            grid = Grid.of(workbooks.sheet_rows(data, sheet, most_bytes))
            return Table(grid, Layout(grid, ",", "", most_bytes))
        if b"\0" in data:
            raise InvalidInput("it is not UTF-8 text. Save it again as CSV (UTF-8), or as .xlsx.")
        # A row takes some 100 bytes of memory, however short it is.
        limits.within(most_bytes // 16, max(map(data.count, b"\r\n")), "its number of lines")
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
        grid, separator = split(text)
        return Table(grid, Layout(grid, separator, text, most_bytes))


@contextmanager
def about(name: object) -> Iterator[None]:
    """Start each error with the name of its file."""
    try:
        yield
    except (InvalidInput, csv.Error) as error:
        kind = type(error) if isinstance(error, InvalidInput) else InvalidInput
        raise kind(f"{name}: {error}") from None
