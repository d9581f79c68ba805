"""Dates and clock times, as loggers and spreadsheets write them."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.numerals import shapes

_DAY = 86400
_CLOCK = re.compile(
    r"(?=\d)(?P<date>(?P<one>(?P<year>\d{4})|\d\d?)[-/.](?P<two>\d\d?)[-/.]"
    r"(?P<three>(?(year)\d\d?|(?:\d{4}|\d\d))))?"
    r"(?:(?(date)(?:T|,? +))(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
    r"(?:[.,](?P<part>\d{1,18}))? ?(?P<half>[AP]M)? ?"
    r"(?P<zone>Z|UTC|(?P<sign>[-+])(?P<ahead>\d\d)(?::?(?P<ahead_minutes>\d\d))?)?)?",
    re.ASCII | re.IGNORECASE,
)


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def elapsed(cells: Sequence[str], form: str, fault: Callable[[int], InvalidInput]) -> Vector:
    """Seconds since the first of these clock times. A `form` such as hh:mm tells what 12:30 is."""
    alike: dict[str, list[int]] = defaultdict(list)
    for row, shape in enumerate(shapes("\0".join(cells), "\0")):
        alike[shape].append(row)
    found, first = np.empty((len(cells), 4)), _CLOCK.fullmatch(cells[0])
    for rows in alike.values():
        if first is None or (clock := _CLOCK.fullmatch(cells[rows[0]])) is None:
            raise fault(rows[0])
        for part in "date", "zone":
            if bool(clock[part]) != bool(first[part]):
                raise InvalidInput(f"only one of the times {first[0]} and {clock[0]} has a {part}.")
        found[rows] = _numbers(clock, [cells[row] for row in rows], form.lower())
    if np.isnan(seconds := found[:, 3]).any():
        raise fault(int(np.isnan(seconds).argmax()))
    if first and first["date"]:
        days = _days(found[:, :3], first, cells[-1])
    else:
        # A smaller step back is rows out of order, or a clock of twelve hours.
        midnights = (np.diff(seconds) < -_DAY / 2) & (seconds.max() < _DAY)
        days = np.concatenate([[0], np.cumsum(midnights)])
    return np.asarray(seconds - seconds[0] + _DAY * days)


def _numbers(clock: re.Match[str], cells: list[str], form: str) -> Matrix:
    """The three numbers of the date, and the seconds, of cells with their digits where its are."""
    digits = np.array(cells, "S").view(np.uint8).reshape(len(cells), -1)

    def number(name: str) -> Vector:
        own = digits[:, slice(*clock.span(name))] - ord("0")
        return np.asarray(own @ 10.0 ** np.arange(own.shape[1])[::-1])

    hour, minute, second = map(number, ("hour", "minute", "second"))
    impossible = np.maximum(minute, second) > 59
    if clock["hour"] and not (clock["second"] or clock["date"] or clock["half"]):
        if clock["part"] or form.startswith("m"):
            hour, minute, second = second, hour, minute
        elif not form.startswith("h"):
            raise InvalidInput(
                f"the time {clock[0]} may be in hours or in minutes. "
                "Head its column 'time [hh:mm]' or 'time [mm:ss]'."
            )
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].upper() == "PM")
    minute -= (60 * number("ahead") + number("ahead_minutes")) * (1 if clock["sign"] == "+" else -1)
    seconds = 3600 * hour + 60 * minute + second + number("part") / 10 ** len(clock["part"] or "")
    seconds[impossible] = np.nan
    return np.column_stack([*map(number, ("one", "two", "three")), seconds])


def _days(dates: Matrix, first: re.Match[str], last: str) -> Vector:
    """Since the first. 01/02/2024 is read only if day first and month first come to the same."""
    _, places, which = np.unique(dates @ [1e8, 1e4, 1], return_index=True, return_inverse=True)
    orders = [[2, 1, 0]] if "." in first["date"] else [[2, 1, 0], [2, 0, 1]]
    readings = set()
    for order in [[0, 1, 2]] if first["year"] else orders:
        with suppress(ValueError):
            days = [
                date(*each).toordinal() for each in dates[places][:, order].astype(int).tolist()
            ]
            readings.add(tuple(day - days[which[0]] for day in days))
    if len(readings) != 1:
        fault = "may have the day or the month first" if readings else "are not all in the calendar"
        raise InvalidInput(
            f"the dates from {first[0]} to {last} {fault}. Write them as in 2024-12-31."
        )
    return np.array(readings.pop(), np.float64)[which]
