"""Tables of numbers as spreadsheets, loggers and Fortran programs save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files import workbooks
from romcert.files.atomic import reading
from romcert.files.cells import NUMBER, SWITCHES, Row, is_value, split

_GAP = re.compile(r"[-+]?(nan|inf(inity)?)|n/?a|null|none|#[A-Z/0]+[!?]?", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[-+−(]?[.,]?\d")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DECORATION = re.compile(r"[-=_+]{3}|\*|sep=")
"""A rule, a deck's keyword such as *AMPLITUDE, or Excel's hint at the separator."""
_SUMMARY = re.compile(r"(totals?|summe?|mean|average|mittelwert):?", re.IGNORECASE)
_AS_PYTHON = str.maketrans("−dD,_", "-ee.?")


@dataclass(frozen=True)
class Table:
    """Cells stay text until they are asked for, so a column that is not used may hold anything."""

    header: list[list[str]]
    """The lines that may head the columns, from the top. Empty if there are only titles."""
    titles: list[str]
    """The text of every line above the rows."""
    rows: list[Row]
    columns: list[int]
    """Those that hold values, rather than remarks or nothing."""
    gap: int | None
    """A line among the rows that may be a row without its values."""

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] if column < len(row.cells) else "" for row in self.rows]

    def numbers(self, columns: Sequence[int]) -> Matrix:
        """(rows, columns), all finite."""
        found = np.empty((len(self.rows), len(columns)))
        for place, column in enumerate(columns):
            found[:, place] = self._numbers(column)
        return found

    def _numbers(self, column: int) -> Vector:
        cells = self.cells(column)
        if cells[0].lower() in SWITCHES:
            cells = [SWITCHES.get(cell.lower(), cell) for cell in cells]
        with suppress(ValueError):
            values = np.array("\0".join(cells).translate(_AS_PYTHON).split("\0"), np.float64)
            if np.isfinite(values).all():
                return values
        bad = next((row for row, cell in enumerate(cells) if not NUMBER.fullmatch(cell)), None)
        if bad is None:
            raise InvalidInput(f"a number in column {column + 1} is too large.")
        raise self.fault(bad, column, "number")

    def fault(self, row: int, column: int, expected: str) -> InvalidInput:
        cell = self.cells(column)[row]
        found = f"holds {cell[:40]!r}, which is not a {expected}" if cell else "is empty"
        title = " If that line is a title, start it with '# '." * (row == 0 and not self.header)
        return InvalidInput(f"line {self.rows[row].line}, column {column + 1} {found}.{title}")

    def counts(self, column: int) -> bool:
        """Whether it numbers the rows."""
        steps = self.steps(column)
        return steps is not None and bool((steps == 1).all())

    def steps(self, column: int) -> Vector | None:
        """From each of its numbers to the next. None if it holds anything else."""
        with suppress(InvalidInput):
            return np.diff(self._numbers(column))
        return None

    @cached_property
    def data_columns(self) -> list[int]:
        """Without the unnamed row numbers that pandas writes."""
        first = self.columns[0]
        unnamed = self.header and not any(self.header[-1][first : first + 1])
        return self.columns[bool(unnamed and self.columns[1:] and self.counts(first)) :]

    def require_every_row(self) -> None:
        """Without times, a row too few or too many would shift all that follow."""
        if self.gap is not None:
            raise InvalidInput(
                f"line {self.gap} holds no number, and may be a missing value. "
                "Remove it, or fill it in."
            )
        if any(map(_SUMMARY.fullmatch, self.rows[-1].cells)):
            raise InvalidInput(f"line {self.rows[-1].line} sums up the others. Remove it.")

    def require_plain_start(self) -> None:
        """pandas heads an array's columns 0, 1, 2. That is a row only if the next go on from it."""
        if self.header or len(self.rows) < 3 or not _numbers_columns(self.rows[0].cells):
            return
        later = [self.cells(column)[1:] for column in self.columns]
        # Its columns are all whole numbers, or have a point or an exponent throughout.
        if any(len({cell.lstrip("-").isdigit() for cell in cells}) > 1 for cells in later):
            return
        first, second, third = self.numbers(self.columns)[:3]
        bend, slope = np.abs(first - 2 * second + third).max(), np.abs(third - second).max()
        if bend > slope / 2 or "0.0" in later[0]:
            raise InvalidInput(
                f"line {self.rows[0].line} may be a header that numbers the columns. "
                "Put a line with their names above it, or in its place."
            )


def read_numbers(path: Path, sheet: str | None = None) -> Matrix:
    """All the numbers in a table, below any titles and headers."""
    table = read_table(path, sheet)
    with about(path):
        table.require_every_row()
        if len(table.columns) > 2:  # many a small matrix starts with 0, 1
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
            return _laid_out(workbooks.sheet_rows(data, sheet, most_bytes), ",")
        if b"\0" in data:
            raise InvalidInput("it is not UTF-8 text. Save it again as CSV (UTF-8), or as .xlsx.")
        # A row takes some 200 bytes of memory, however short it is.
        limits.within(most_bytes // 16, max(map(data.count, b"\r\n")), "its number of lines")
        return _laid_out(*split(data.decode("utf-8-sig", "replace")))


@contextmanager
def about(name: object) -> Iterator[None]:
    """Start each error with the name of its file."""
    try:
        yield
    except (InvalidInput, csv.Error) as error:
        kind = type(error) if isinstance(error, InvalidInput) else InvalidInput
        raise kind(f"{name}: {error}") from None


def _laid_out(lines: list[Row], separator: str) -> Table:
    filled = [row for row in lines if any(row.cells)]
    start = _first_row(filled)
    rows = [row for row in filled[start:] if not row.comment]
    columns = _with_values(rows)
    width = columns[-1] + 1
    above = [row for row in filled[:start] if not _DECORATION.match(row.cells[0])]
    header = _header(
        above, max(len(r.cells) for r in rows) if separator == " " else width, separator
    )
    _require_even_rows(rows, width, max(map(len, header), default=0))
    _require_one_decimal_mark(rows, "," if separator == ";" else ".")
    titles = [" ".join(row.cells) for row in above]
    return Table(header, titles, rows, columns, _gap(lines, rows, width))


def _first_row(rows: list[Row]) -> int:
    """The first with values where the last has them, or a damaged one right above that."""
    last = next((r for r in reversed(rows) if not r.comment and any(map(is_value, r.cells))), None)
    if last is None:
        end = f" Its last line is {' '.join(rows[-1].cells)[:80]!r}." if rows else ""
        raise InvalidInput(f"no line holds numbers.{end}")
    places = [i for i, cell in enumerate(last.cells) if is_value(cell)]
    start = next(
        index
        for index, (_, cells, comment) in enumerate(rows)
        if not comment and len(cells) > places[-1] and all(is_value(cells[i]) for i in places)
    )
    while start and _is_damaged(rows[start - 1], places, len(last.cells), start > 1):
        start -= 1
    return start


def _is_damaged(row: Row, places: list[int], width: int, has_header: bool) -> bool:
    """Whether a line that is not all values is a row with a fault, and not a heading."""
    cells = [row.cells[i] for i in places if i < len(row.cells)]
    if row.comment or not any(cells) or (not row.cells[0] and _numbers_columns(row.cells[1:])):
        return False
    if all(_GAP.fullmatch(cell) or _STARTS_AS_NUMBER.match(cell) for cell in cells if cell):
        return True
    if width == 1:  # as in "about 14.5"
        return has_header and any(map(is_value, " ".join(row.cells).split()))
    values, first = {cell for cell in cells if is_value(cell)}, row.cells[0]
    units = has_header and values == {"1"} and first.strip("[]()") in ("s", "ms", "min", "h")
    channels = first.lower().startswith("time") and all(map(str.isdigit, values))
    return bool(values) and not (units or channels) and (len(row.cells) >= width or is_value(first))


def _numbers_columns(cells: list[str]) -> bool:
    return bool(cells) and all(cell == str(number) for number, cell in enumerate(cells))


def _with_values(rows: list[Row]) -> list[int]:
    found: set[int] = set()
    for _, cells, _ in rows:
        found.update(
            i for i, cell in enumerate(cells) if i not in found and _is_meant_as_value(cell)
        )
    return sorted(found)


def _is_meant_as_value(cell: str) -> bool:
    return is_value(cell) or bool(_GAP.fullmatch(cell) or _STARTS_AS_NUMBER.match(cell))


def _header(above: list[Row], width: int, separator: str) -> list[list[str]]:
    """From the first line with a cell for each column. Shorter ones below it may hold units."""
    header: list[list[str]] = []
    for _, cells, comment in above:
        if separator == " " and len(cells) != width:  # only the count tells whose heading is whose
            header = header if comment else []
        elif (len(cells) >= width and any(cells[width > 1 :])) or (header and not comment):
            header.append([re.sub(r"^[#%!]+\s*(?=[^\W\d])", "", cells[0]), *cells[1:]])
    return header


def _require_even_rows(rows: list[Row], width: int, headings: int) -> None:
    """A cell too few or too many would move those after it into other columns."""
    for line, cells, _ in rows:
        if len(cells) < width and any(map(is_value, cells)):
            raise InvalidInput(f"line {line} has {len(cells)} cell(s), but others have {width}.")
        if headings and any(cells[headings:]) and is_value(cells[headings - 1]):
            raise InvalidInput(f"line {line} has more cells than the header, which has {headings}.")


def _require_one_decimal_mark(rows: list[Row], usual: str) -> None:
    other = "." if usual == "," else ","
    cells = [cell for row in rows for cell in row.cells]
    marked = [cell for cell in cells if other in cell and NUMBER.fullmatch(cell)]
    if marked and any(usual in cell and NUMBER.fullmatch(cell) for cell in cells):
        raise InvalidInput(
            f"its numbers have both points and commas, as in {marked[0][:40]!r}. "
            "Save them with one decimal mark and no thousands separator."
        )
    if marked and all(map(_THOUSANDS.fullmatch, marked)):
        raise InvalidInput(
            f"in {marked[0]!r}, the {other!r} may mark decimals or thousands. "
            "Save the table with commas between cells, decimal points and no thousands separator."
        )


def _gap(lines: list[Row], rows: list[Row], width: int) -> int | None:
    """A line of empty cells or, in a single column, a blank one."""
    first, last = rows[0].line - (width == 1), rows[-1].line
    empty = (row.line for row in lines if first <= row.line < last and not any(row.cells))
    steps = np.diff([row.line for row in rows])
    if width == 1 and len(steps) and steps.max() > steps.min():  # even ones are doubled line ends
        return rows[steps.argmax()].line + 1
    return next(empty, None)
