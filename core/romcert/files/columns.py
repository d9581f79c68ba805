"""What a table's header says: which column holds a quantity, in what unit, and which is time."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from romcert.arrays import Vector
from romcert.errors import InvalidInput
from romcert.files import clocks
from romcert.files.tables import Table
from romcert.files.units import convert, convertible

_WITH_UNIT = re.compile(r"(.*?)(?:\[(.*)\]|\((?!\d+\))(.*)\)|/([^][]*)| in ([^][]*))", re.DOTALL)
_LONGEST = 200
"""Characters of a heading that can be a name."""
_TIME = {"time", "timestamp", "datetime", "elapsed", "runtime", "zeit", "temps", "tiempo", "tempo"}
_ABOUT_TIME = {
    "sim",
    "simulation",
    "total",
    "flow",
    "run",
    "test",
    "relative",
    "date",
    "stamp",
    "t",
}
_TIME_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], "s"),
    **dict.fromkeys(["ms", "msec", "milliseconds"], "ms"),
    **dict.fromkeys(["us", "µs", "microseconds"], "us"),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], "min"),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], "h"),
    **dict.fromkeys(["d", "day", "days"], "day"),
    "ns": "ns",
}
_COUNTER = re.compile(r"|#|k|n|no\.?|(time ?)?step|index|row|sample|unnamed: 0", re.IGNORECASE)


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str: ...


def names_time(label: str) -> bool:
    """As "t", "Zeit (s)" and "sim_time_ms" do. A bare capital T is a temperature."""
    name, _ = _name_and_unit(label)
    words = _words(name)
    if words[1:] and words[-1] in _TIME_UNITS:
        words.pop()
    elif name in ("t", "T") or not words:
        return name == "t"
    if words in (["t"], ["seconds"], ["minutes"], ["hours"]):
        return not name.startswith("T")
    return set(words) <= _TIME | _ABOUT_TIME and bool(set(words) & _TIME)


@dataclass(frozen=True)
class Columns:
    table: Table
    sought: Sequence[str]
    """Names by which the line of headings is told from the other lines of the header."""

    @cached_property
    def _line(self) -> int:
        sought = {_plain(name).casefold() for name in self.sought}

        def matches(line: int) -> int:
            cells = self.table.header[line]
            return sum(names_time(c) or not sought.isdisjoint(_names(c, True)) for c in cells)

        return max(reversed(range(len(self.table.header))), key=matches, default=0)

    @cached_property
    def headings(self) -> list[str]:
        """One for each column, and empty where there is none."""
        cells = self.table.header[self._line] if self.table.header else []
        return cells + [""] * (self.table.columns[-1] + 1 - len(cells))

    @cached_property
    def _headed(self) -> dict[tuple[str, bool], list[int]]:
        found: dict[tuple[str, bool], list[int]] = {}
        for column, heading in enumerate(self.headings):
            for loose in False, True:
                for name in _names(heading, loose):
                    found.setdefault((name, loose), []).append(column)
        return found

    def find(self, name: str) -> int | None:
        """The column with this name, in any letter case unless that tells two apart."""
        exact = self._headed.get((_plain(name), False), [])
        loose = self._headed.get((_plain(name).casefold(), True), [])
        # The time t is not a temperature T.
        loose = [i for i in loose if names_time(name) or not names_time(self.headings[i])]
        if len(found := exact or loose) > 1:
            raise InvalidInput(f"{len(found)} columns are headed {name!r}.")
        return found[0] if found else None

    def named(self, names: Sequence[str]) -> list[int]:
        found = [self.find(name) for name in names]
        if None in found:
            listed = ", ".join(repr(each[:_LONGEST]) for each in self.headings[:20] if each)
            known = f"Its columns are {listed}." if listed else "It has no header."
            raise InvalidInput(
                f"no column is headed {names[found.index(None)]!r}. {known} Head them "
                f"{', '.join(names[:20])}, or name the ones to use, in that order, with `columns` "
                f"or --column.{self._encoding_hint}"
            )
        return [column for column in found if column is not None]

    def values(self, column: int, quantity: Named) -> tuple[Vector, str]:
        """Its numbers in the quantity's unit, and what to tell the user about that."""
        values, unit = self.table.numbers([column])[:, 0], self._unit(column, quantity)
        if unit in ("", quantity.unit) or (unit in ("1", "-") and not quantity.unit):
            return values, ""
        if not quantity.unit:
            return values, f"{quantity.name} has no unit, so its values in {unit} are unchanged."
        try:
            converted = convert(values, unit, quantity.unit)
        except InvalidInput as error:
            heading = self.headings[column]
            raise InvalidInput(f"in the column {heading!r}, {error}{self._encoding_hint}") from None
        return converted, f"{quantity.name} was converted from {unit} to {quantity.unit}."

    def _unit(self, column: int, quantity: Named) -> str:
        heading = self.headings[column]
        own = _plain(heading).casefold() == _plain(quantity.name).casefold()
        unit = self._stated_unit(column, "" if own else heading)
        if not quantity.unit:
            return unit
        if any(re.fullmatch("units?|einheit", each, re.IGNORECASE) for each in self.headings):
            raise InvalidInput("it has a column of units. Put each in its heading, as in 'P [kW]'.")
        # T_C may be in °C, or at a point C.
        hints = [*_plain(heading).split()[1:][-1:] * (not own), *self._beside(column, -1)]
        for hint in () if unit else hints:
            if hint != quantity.unit and convertible(hint, quantity.unit):
                raise InvalidInput(
                    f"the column {heading!r} may be in {hint}. State its unit in brackets after "
                    f"the name, as in '{quantity.name} [{quantity.unit}]'."
                )
        return unit

    def _stated_unit(self, column: int, heading: str) -> str:
        """In the heading, or in a line below it."""
        below = (self._beside(column, i) for i in range(1, len(self.table.header) - self._line))
        units = {_name_and_unit(heading)[1], *(text for texts in below for text in texts)} - {""}
        if len(units) > 1:
            units.discard("-")  # a place left open
        if len(units) > 1:
            texts = " and ".join(map(repr, sorted(units)[:2]))
            raise InvalidInput(f"column {column + 1} has both {texts} in the place of a unit.")
        return "".join(units)

    def _beside(self, column: int, lines: int) -> list[str]:
        """The text so many lines below its heading, if there is any, without brackets."""
        line = self._line + lines
        cells = self.table.header[line][column : column + 1] if line >= 0 else []
        return [re.sub(r"^[\[(](.*)[\])]$", r"\1", cell).strip() for cell in cells if cell]

    @property
    def _encoding_hint(self) -> str:
        garbled = "\ufffd" in "".join(self.table.titles)
        return " Its header is not UTF-8 text: save it again as CSV (UTF-8)." * garbled

    def counts_rows(self, column: int) -> bool:
        counter = self.table.header and _COUNTER.fullmatch(self.headings[column])
        return bool(counter) and self.table.counts(column)

    def rises(self, column: int) -> bool:
        steps = self.table.steps(column)
        return steps is not None and bool((steps >= 0).all() and steps.any())

    def time_columns(self, taken: Sequence[int]) -> list[int]:
        """Those headed as time, a first one in a unit of time, and any of clock times."""
        first = self.table.data_columns[0]
        units = [_name_and_unit(self.headings[first])[1]]
        units += self._beside(first, 1) if self.table.header[self._line + 1 :] else []
        timed = any(unit in _TIME_UNITS for unit in units) and self.rises(first)
        return [
            i
            for i in self.table.columns
            if i not in taken
            and (names_time(self.headings[i]) or self._is_clock(i) or (i == first and timed))
        ]

    def _is_clock(self, column: int) -> bool:
        first, last = self.table.rows[0].cells, self.table.rows[-1].cells
        return any(map(clocks.is_clock, first[column : column + 1] + last[column : column + 1]))

    def times(self, columns: Sequence[int]) -> tuple[Vector, str]:
        """The times in these columns, and their unit if they state one."""
        numeric = [column for column in columns if not self._is_clock(column)]
        if not numeric:
            return self._ascending(self._elapsed(columns), columns[-1]), "s"
        (times, unit), *others = map(self._numeric_times, numeric)
        for column, (other, its_unit) in zip(numeric[1:], others, strict=True):
            elapsed = convert(other - other[0], its_unit, unit)
            if not np.allclose(elapsed, times - times[0], rtol=1e-5, atol=0):
                raise InvalidInput(
                    f"columns {numeric[0] + 1} and {column + 1} hold different times. Keep one."
                )
        return self._ascending(times, numeric[0]), unit

    def _numeric_times(self, column: int) -> tuple[Vector, str]:
        heading = self.headings[column]
        suffix = _TIME_UNITS.get("".join(_words(_name_and_unit(heading)[0])[-1:]), "")
        unit = self._stated_unit(column, heading) or suffix
        return self.table.numbers([column])[:, 0], _TIME_UNITS.get(unit.lower(), unit)

    def _elapsed(self, columns: Sequence[int]) -> Vector:
        """From the last column with hours, and from a column of dates if that has none."""
        hours = [column for column in columns if ":" in self.table.cells(column)[0]]
        column = (hours or columns)[-1]
        cells = self.table.cells(column)
        dates = [self.table.cells(i) for i in columns if i != column]
        dates = [each for each in dates if re.fullmatch(r"[^:]*( 00:00:00)?", each[-1])]
        if dates and re.match(r"\d+:", cells[0]):
            cells = [
                f"{day.partition(' ')[0]} {hour}" for day, hour in zip(dates[0], cells, strict=True)
            ]
        for row, cell in enumerate(cells):
            if not clocks.is_clock(cell):
                raise self.table.fault(row, column, "clock time with its date" if dates else "time")
        return clocks.elapsed(cells, self._stated_unit(column, self.headings[column]))

    def _ascending(self, times: Vector, column: int) -> Vector:
        if (falls := np.diff(times) < 0).any():
            row, cells = int(falls.argmax()) + 1, self.table.cells(column)
            raise InvalidInput(
                f"on line {self.table.rows[row].line}, the time {cells[row]} follows "
                f"{cells[row - 1]}. Sort the rows, and give each run a file of its own."
            )
        return times


def _name_and_unit(heading: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(heading) if len(heading) <= _LONGEST else None
    if found is None:
        return heading, ""
    return found[1].strip(), "".join(filter(None, found.groups()[1:])).strip()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _names(heading: str, loose: bool) -> set[str]:
    """With and without what may be its unit."""
    names = {_plain(heading), _plain(_name_and_unit(heading)[0])} - {""}
    return {name.casefold() for name in names} if loose else names


def _plain(name: str) -> str:
    """An apostrophe is how a spreadsheet marks text, and an underscore stands for a space."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("'", "").replace("_", " ").split())
