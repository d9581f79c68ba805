"""Dates and clock times, as loggers and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np

from romcert.arrays import Vector
from romcert.errors import InvalidInput

_DAY = 86400
_CLOCK = re.compile(
    r"(?=\d)(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d))?"
    r"(?:(?(date)(?:T|,? +))(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
    r"(?P<part>[.,]\d+)? ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def elapsed(cells: Sequence[str], form: str) -> Vector:
    """Seconds since the first of these clock times. A `form` such as hh:mm tells what 12:30 is."""
    clocks = [found for found in map(_CLOCK.fullmatch, cells) if found]
    for part in "date", "zone":
        if odd := [each[0] for each in clocks if bool(each[part]) != bool(clocks[0][part])]:
            raise InvalidInput(f"only one of the times {cells[0]} and {odd[0]} has a {part}.")
    seconds = np.array([_seconds(each, form.lower()) for each in clocks])
    if clocks[0]["date"]:
        days = _days([each["date"] for each in clocks])
    else:
        # A smaller step back is rows out of order, or a clock of twelve hours.
        midnights = (np.diff(seconds) < -_DAY / 2) & (seconds.max() < _DAY)
        days = np.concatenate([[0], np.cumsum(midnights)])
    return np.asarray(seconds - seconds[0] + _DAY * days)


def _seconds(clock: re.Match[str], form: str) -> float:
    if not clock["hour"]:
        return 0.0
    hour, minute = int(clock["hour"]), int(clock["minute"])
    part = float((clock["part"] or "0").replace(",", "."))
    if not (clock["second"] or clock["date"] or clock["half"]):
        if clock["part"] or form.startswith("m"):
            return 60 * hour + minute + part
        if not form.startswith("h"):
            raise InvalidInput(
                f"the time {clock[0]} may be in hours or in minutes. "
                "Head its column 'time [hh:mm]' or 'time [mm:ss]'."
            )
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].upper() == "PM")
    if (zone := clock["zone"] or "Z")[0] in "+-":
        ahead = 60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0)
        minute -= ahead if zone[0] == "+" else -ahead
    return 3600 * hour + 60 * minute + int(clock["second"] or 0) + part


def _days(dates: list[str]) -> Vector:
    """Since the first. 01/02/2024 is read only if day first and month first come to the same."""
    fields = {text: list(map(int, re.split(r"\D", text))) for text in dates}
    if dates[0][:4].isdigit():
        orders = [(0, 1, 2)]
    else:
        orders = [(2, 1, 0)] if "." in dates[0] else [(2, 1, 0), (2, 0, 1)]
    readings = set()
    for order in orders:
        with suppress(ValueError):
            days = {text: date(*(f[i] for i in order)).toordinal() for text, f in fields.items()}
            readings.add(tuple(days[text] - days[dates[0]] for text in dates))
    if len(readings) != 1:
        fault = "may have the day or the month first" if readings else "are not all in the calendar"
        raise InvalidInput(
            f"the dates from {dates[0]} to {dates[-1]} {fault}. Write them as in 2024-12-31."
        )
    return np.array(readings.pop(), np.float64)
