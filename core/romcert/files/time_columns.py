"""Which columns of a table are its time, and the times in them."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from romcert.arrays import Vector
from romcert.errors import InvalidInput
from romcert.files import clocks
from romcert.files.columns import Columns
from romcert.files.headings import TIME_UNITS, name_and_unit, names_time, words_of
from romcert.files.tables import Table
from romcert.files.units import convert


def time_columns(columns: Columns, taken: Sequence[int] = ()) -> list[int]:
    """Those headed as time, a first one in a unit of time, and any of clock times."""
    table, first = columns.table, columns.table.data_columns[0]
    units = [name_and_unit(columns.headings[first])[1], *columns.beside(first, 1)]
    timed = any(unit in TIME_UNITS for unit in units) and table.rises(first)
    return [
        i
        for i in sorted(set(table.columns) - set(taken))
        if names_time(columns.headings[i]) or _is_clock(table, i) or (i == first and timed)
    ]


def times_in(columns: Columns, found: Sequence[int]) -> tuple[Vector, str]:
    """They ascend. With their unit, if the table states one."""
    table = columns.table
    numeric = [column for column in found if not _is_clock(table, column)]
    if not numeric:
        return _ascending(table, _elapsed(columns, found), found[-1]), "s"
    (times, *others), unit = table.numbers(numeric).T, _unit(columns, numeric[0])
    for column, other in zip(numeric[1:], others, strict=True):
        elapsed = convert(other - other[0], _unit(columns, column), unit)
        if not np.allclose(elapsed, times - times[0], rtol=1e-5, atol=0):  # six printed digits
            raise InvalidInput(
                f"columns {numeric[0] + 1} and {column + 1} hold different times. Keep one."
            )
    return _ascending(table, times, numeric[0]), unit


def _is_clock(table: Table, column: int) -> bool:
    return any(map(clocks.is_clock, table.ends(column)))


def _unit(columns: Columns, column: int) -> str:
    heading = columns.headings[column]
    unit = columns.stated_unit(column, heading) or TIME_UNITS.get(
        "".join(words_of(heading)[-1:]), ""
    )
    return TIME_UNITS.get(unit.lower(), unit)


def _elapsed(columns: Columns, found: Sequence[int]) -> Vector:
    """From the last column with hours, and from a column of dates if that has none."""
    table = columns.table
    column = ([i for i in found if ":" in table.ends(i)[0]] or found)[-1]
    cells = table.cells(column)
    dates = [
        i for i in found if i != column and re.fullmatch("[^:]*( 00:00:00)?", table.ends(i)[1])
    ]
    if dates and re.match(r"\d+:", cells[0]):
        days = zip(table.cells(dates[0]), cells, strict=True)
        cells = [f"{day.partition(' ')[0]} {hour}" for day, hour in days]
    expected = "clock time with its date" if dates else "time"
    form = columns.stated_unit(column, columns.headings[column])
    return clocks.elapsed(cells, form, partial(table.fault, column=column, expected=expected))


def _ascending(table: Table, times: Vector, column: int) -> Vector:
    if (falls := np.diff(times) < 0).any():
        row = int(falls.argmax()) + 1
        raise InvalidInput(
            f"on line {table.line(row)}, the time {table.cell(row, column)} follows "
            f"{table.cell(row - 1, column)}. Sort the rows, and give each run a file of its own."
        )
    return times
