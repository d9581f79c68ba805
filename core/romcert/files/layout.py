"""Where in a grid of cells a table lies: its titles, its header and its rows."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from romcert import limits
from romcert.arrays import Indices
from romcert.errors import InvalidInput
from romcert.files.cells import COMMENT, NUMBER, is_value, spaced_headings
from romcert.files.grid import Grid

_MEANT_AS_VALUE = re.compile(
    r"[-+−(\"]?[.,]?\d|([-+]?(nan|inf(inity)?)|n/?a|null|none|#[A-Z/0]+[!?]?|true|false)$", re.I
)
"""What starts as a number does, or stands for a missing one."""
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DECORATION = re.compile(r"[-=_+]{3}|\*|sep=")
"""A rule, a deck's keyword such as *AMPLITUDE, or Excel's hint at the separator."""


class Layout:
    """Lines count from 0 here, and from 1 in messages."""

    def __init__(self, grid: Grid, separator: str, text: str, most_cells: int) -> None:
        self._grid, filled = grid, np.flatnonzero(grid.widths)
        odd = filled[np.isin(grid.initials(filled), [*b"\0#%!*"])]
        empty = np.array([line for line in odd if not any(grid.row(line))], np.int64)
        comments = {line for line in odd if _is_comment(grid.row(line)[0], separator)}
        filled = filled[~np.isin(filled, empty)]
        plain = filled[~np.isin(filled, [*comments])]

        self.lines: Indices = plain[_first_row(grid, plain, filled) :]
        """Those of the rows."""
        used = grid.used(self.lines[0])
        limits.within(most_cells, len(used) * len(self.lines), "its number of cells")
        self.columns = self._with_values(used)
        """Those that hold values, rather than remarks or nothing."""
        width = self.columns[-1] + 1

        above = [i for i in filled[filled < self.lines[0]] if not _DECORATION.match(grid.row(i)[0])]
        self.titles = [" ".join(grid.row(line)) for line in above]
        """The text of every line above the rows."""
        spaced = text.split("\n", self.lines[0]) if separator == " " else None
        widest = int(grid.widths[self.lines].max())
        self.header = _header(grid, above, comments, spaced, widest if spaced else width)
        """The lines that may head the columns, from the top. Empty if there are only titles."""
        self.gap = self._gap(empty, width)
        """A line among the rows that may be a row without its values."""
        self._require_even_rows(used, width, max(map(len, self.header), default=0))
        self._require_one_decimal_mark("," if separator == ";" else ".")

    def _with_values(self, used: list[int]) -> list[int]:
        first = zip(used, self._grid.cells(self.lines[:1], used), strict=True)
        return [
            column
            for column, cell in first
            if _MEANT_AS_VALUE.match(cell)
            or any(map(_MEANT_AS_VALUE.match, set(self._grid.cells(self.lines, [column]))))
        ]

    def _gap(self, empty: Indices, width: int) -> int | None:
        """A line of empty cells or, in a single column, a blank one."""
        lines, steps = self.lines, np.diff(self.lines)
        if width == 1 and len(steps) and np.ptp(steps):  # even ones are doubled line ends
            return int(lines[steps.argmax()]) + 1
        among = (empty >= lines[0] - (width == 1)) & (empty < lines[-1])
        return next(iter(empty[among & (self._grid.widths[empty] >= min(width, 2))].tolist()), None)

    def _require_even_rows(self, used: list[int], width: int, headings: int) -> None:
        """A cell too few or too many would move those after it into other columns."""
        for line in self.lines[self._grid.widths[self.lines] < width]:
            if any(map(is_value, cells := self._grid.row(line))):
                raise InvalidInput(
                    f"line {line + 1} has {len(cells)} cell(s), but others have {width}."
                )
        for column in (column for column in used if 0 < headings <= column):
            for line, cell in zip(self.lines, self._grid.cells(self.lines, [column]), strict=True):
                if cell and is_value(self._grid.row(line)[headings - 1]):
                    raise InvalidInput(
                        f"line {line + 1} has more cells than the header, which has {headings}."
                    )

    def _require_one_decimal_mark(self, usual: str) -> None:
        other = "." if usual == "," else ","
        marked = self._numbers_with(other)
        if (first := next(marked, None)) and any(self._numbers_with(usual)):
            raise InvalidInput(
                f"its numbers have both points and commas, as in {first[:40]!r}. "
                "Save them with one decimal mark and no thousands separator."
            )
        if first and all(map(_THOUSANDS.fullmatch, chain([first], marked))):
            raise InvalidInput(
                f"in {first!r}, the {other!r} may mark decimals or thousands. Save the table with "
                "commas between cells, decimal points and no thousands separator."
            )

    def _numbers_with(self, mark: str) -> Iterator[str]:
        cells = self._grid.cells(self.lines, self.columns) if self._grid.holds(mark) else ()
        return (cell for cell in cells if mark in cell and NUMBER.fullmatch(cell))


def numbers_columns(cells: list[str]) -> bool:
    """As pandas heads an array: 0, 1, 2."""
    return bool(cells) and all(cell == str(number) for number, cell in enumerate(cells))


def _is_comment(first: str, separator: str) -> bool:
    """A lone # or % may head a column, unless spaces are all that separates the cells."""
    return bool(COMMENT.match(first)) and (separator == " " or first not in ("#", "%"))


def _first_row(grid: Grid, lines: Indices, filled: Indices) -> int:
    """The first with values where the last has them, or a damaged one right above that."""
    rows = map(grid.row, lines[::-1])
    if (last := next((cells for cells in rows if any(map(is_value, cells))), None)) is None:
        end = "".join(f" Its last line is {' '.join(grid.row(i))[:80]!r}." for i in filled[-1:])
        raise InvalidInput(f"no line holds numbers.{end}")
    places = [i for i, cell in enumerate(last) if is_value(cell)]
    start = next(
        index
        for index, cells in enumerate(map(grid.row, lines))
        if len(cells) > places[-1] and all(is_value(cells[i]) for i in places)
    )
    for line in lines[:start][::-1]:
        if not _is_damaged(grid.row(line), places, len(last), has_header=line > filled[0]):
            break
        start -= 1
    return start


def _is_damaged(row: list[str], places: list[int], width: int, has_header: bool) -> bool:
    """Whether a line that is not all values is a row with a fault, and not a heading."""
    cells = [row[i] for i in places if i < len(row) and row[i]]
    if not cells or (not row[0] and numbers_columns(row[1:])):
        return False
    if all(map(_MEANT_AS_VALUE.match, cells)):
        return True
    if width == 1:  # as in "about 14.5"
        return has_header and any(map(is_value, " ".join(row).split()))
    values = set(filter(is_value, cells))
    units = has_header and values == {"1"} and row[0].strip("[]()") in ("s", "ms", "min", "h")
    channels = row[0].lower().startswith("time") and all(map(str.isdigit, values))
    return bool(values) and not (units or channels) and (len(row) >= width or is_value(row[0]))


def _header(
    grid: Grid, above: list[int], comments: set[int], spaced: list[str] | None, width: int
) -> list[list[str]]:
    """From the first line with a cell for each column. Shorter ones below it may hold units."""
    header: list[list[str]] = []
    for line in above:
        cells, comment = grid.row(line), line in comments
        if spaced and (comment or not any(map(is_value, cells))):
            cells = spaced_headings(spaced[line], width) or cells
        if spaced and len(cells) != width:  # only the count tells whose is whose
            header = header if comment else []
        elif (len(cells) >= width and any(cells[width > 1 :])) or (header and not comment):
            header.append([re.sub(r"^[#%!]+\s*(?=[^\W\d])", "", cells[0]), *cells[1:]])
    return header
