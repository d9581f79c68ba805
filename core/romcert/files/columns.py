"""What a table's header says: which column holds a quantity, and in what unit."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.headings import LONGEST, name_and_unit, names_time
from romcert.files.tables import Table
from romcert.files.units import convert, convertible

_COUNTER = re.compile(r"|#|k|n|no\.?|(time ?)?step|index|row|sample|unnamed: 0", re.IGNORECASE)
_SAMPLE = np.array([0.0, 1.0])
"""Two units that agree on these are one."""


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str: ...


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
            listed = ", ".join(repr(each[:LONGEST]) for each in self.headings[:20] if each)
            known = f"Its columns are {listed}." if listed else "It has no header."
            raise InvalidInput(
                f"no column is headed {names[found.index(None)]!r}. {known} Head them "
                f"{', '.join(names[:20])}, or name the ones to use, in that order, with `columns` "
                f"or --column.{self._encoding_hint}"
            )
        return [column for column in found if column is not None]

    def of(self, quantities: Sequence[Named], wanted: Sequence[str] = ()) -> list[int]:
        """The `wanted` columns, or those headed by the quantities' names."""
        names = [each.name for each in quantities]
        if wanted and len(wanted) != len(names):
            raise InvalidInput(
                f"name one column for each of {', '.join(names[:20])}, in that order."
            )
        found = self.named(wanted or names)
        if not wanted and len(set(found)) < len(found):
            raise InvalidInput(f"each of {', '.join(names[:20])} needs a column of its own.")
        return found

    def values(self, found: Sequence[int], quantities: Sequence[Named]) -> tuple[Matrix, list[str]]:
        """In the quantities' units, with what to tell the user about each."""
        read = [self._values(*pair) for pair in zip(found, quantities, strict=True)]
        none = np.empty((len(self.table), 0))
        return np.column_stack([none, *(each for each, _ in read)]), [note for _, note in read]

    def _values(self, column: int, quantity: Named) -> tuple[Vector, str]:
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
        if np.array_equal(convert(_SAMPLE, unit, quantity.unit), _SAMPLE):  # °C and degC
            return values, ""
        return converted, f"{quantity.name} was converted from {unit} to {quantity.unit}."

    @cached_property
    def _lists_units(self) -> bool:
        return any(re.fullmatch("units?|einheit", each, re.IGNORECASE) for each in self.headings)

    def _unit(self, column: int, quantity: Named) -> str:
        heading = self.headings[column]
        own = _plain(heading).casefold() == _plain(quantity.name).casefold()
        unit = self.stated_unit(column, "" if own else heading)
        if not quantity.unit:
            return unit
        if self._lists_units:
            raise InvalidInput("it has a column of units. Put each in its heading, as in 'P [kW]'.")
        # T_C may be in °C, or at a point C.
        hints = [*_plain(heading).split()[1:][-1:] * (not own), *self.beside(column, -1)]
        for hint in () if unit else hints:
            if hint != quantity.unit and convertible(hint, quantity.unit):
                raise InvalidInput(
                    f"the column {heading!r} may be in {hint}. State its unit in brackets after "
                    f"the name, as in '{quantity.name} [{quantity.unit}]'."
                )
        return unit

    def stated_unit(self, column: int, heading: str) -> str:
        """In the heading, or in a line below it."""
        below = (self.beside(column, i) for i in range(1, len(self.table.header) - self._line))
        units = {name_and_unit(heading)[1], *(text for texts in below for text in texts)} - {""}
        if len(units) > 1:
            units.discard("-")  # a place left open
        if len(units) > 1:
            texts = " and ".join(map(repr, sorted(units)[:2]))
            raise InvalidInput(f"column {column + 1} has both {texts} in the place of a unit.")
        return "".join(units)

    def beside(self, column: int, lines: int) -> list[str]:
        """The text so many lines below its heading, if there is any, without brackets."""
        line = self._line + lines
        cells = (
            self.table.header[line][column : column + 1]
            if 0 <= line < len(self.table.header)
            else []
        )
        return [re.sub(r"^[\[(](.*)[\])]$", r"\1", cell).strip() for cell in cells if cell]

    @property
    def _encoding_hint(self) -> str:
        garbled = "\ufffd" in "".join(self.table.titles)
        return " Its header is not UTF-8 text: save it again as CSV (UTF-8)." * garbled

    def counts_rows(self, column: int) -> bool:
        counter = self.table.header and _COUNTER.fullmatch(self.headings[column])
        return bool(counter) and self.table.counts(column)


def _names(heading: str, loose: bool) -> set[str]:
    """With and without what may be its unit."""
    names = {_plain(heading), _plain(name_and_unit(heading)[0])} - {""}
    return {name.casefold() for name in names} if loose else names


def _plain(name: str) -> str:
    """An apostrophe is how a spreadsheet marks text, and an underscore stands for a space."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("'", "").replace("_", " ").split())
