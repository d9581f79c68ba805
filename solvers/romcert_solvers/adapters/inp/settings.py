"""The amplitudes of a deck, and the numbers on its cards that a worker file makes vary."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self, TypeVar

import numpy as np
from pydantic import FiniteFloat, PositiveInt, model_validator

from romcert.arrays import Vector
from romcert.errors import InvalidInput
from romcert_solvers.adapters.decks import Varied, listed
from romcert_solvers.adapters.inp.cards import Card, having, plain
from romcert_solvers.adapters.outputs import about

LOADS = {"FILM": 3, "RADIATE": 3, "DFLUX": 3, "CFLUX": 3, "CLOAD": 3, "DLOAD": 3} | {
    "BOUNDARY": 4,
    "TEMPERATURE": 2,
}
"""The column that an amplitude scales. Of a film or a radiation, that is the sink's temperature."""
USUAL = LOADS | {"FILM": 4, "RADIATE": 4}
USUAL |= dict.fromkeys(["CONDUCTIVITY", "SPECIFICHEAT", "DENSITY", "ELASTIC", "EXPANSION"], 1)
"""The column that a parameter means, unless it says otherwise."""
FIXED = ("NODE", "ELEMENT", "NSET", "ELSET", "INITIAL CONDITIONS", "AMPLITUDE")
FIXED_IN_STEP = ("STEP", "HEAT TRANSFER", "DYNAMIC", "STATIC")
T = TypeVar("T")
Cell = tuple[Card, int, int]
"""By line and column, from 0."""


class Setting(Varied):
    amplitude: str | None = None
    card: str | None = None
    material: str | None = None
    set: str | int | list[str | int] | None = None
    """What the lines begin with."""
    column: PositiveInt | list[PositiveInt] | None = None
    factor: bool = False
    """It multiplies the deck's numbers, where otherwise it takes their place."""
    scale: FiniteFloat = 1.0
    """Its value where the deck's number, or the amplitude, is 1."""

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if bool(self.amplitude) == bool(self.card):
            raise ValueError("give either an `amplitude` or a `card`")
        if not self.scale:
            raise ValueError("a `scale` cannot be zero")
        for key in ("material", "set", "column", "factor"):
            if self.amplitude and getattr(self, key):
                raise ValueError(f"`{key}` goes with a `card`, not with an `amplitude`")
        return self

    def cells(self, cards: list[Card], usual: dict[str, int] = USUAL) -> dict[Cell, float]:
        """Where it is, with what the deck has there."""
        found, keyword = {}, plain(self.card or "").removeprefix("*")
        starts = {plain(str(each)) for each in _as_list(self.set)}
        for card in self._cards(cards, keyword):
            for line, row in enumerate(card.rows()):
                for column in self._columns(card, usual) if not starts or row[0] in starts else ():
                    if column > len(row):
                        raise card.fault(f"has no column {column} in {card.lines[line][:80]!r}")
                    found[card, line, column - 1] = card.number(row[column - 1])
        if missing := starts - {plain(card.lines[n]).split(",")[0] for card, n, _ in found}:
            raise InvalidInput(f"No line of *{keyword} begins with {min(missing)}.")
        if not found:
            raise InvalidInput(f"The deck has no *{keyword} there.")
        if len(values := sorted({*found.values()})) > 1 and not self.factor:
            raise InvalidInput(
                f"It stands for numbers that differ: {listed([f'{each:g}' for each in values])}. "
                "Choose by `set`, `material` or `column`, or scale them all by `factor = true`."
            )
        return found

    def _cards(self, cards: list[Card], keyword: str) -> list[Card]:
        if keyword in map(plain, FIXED + FIXED_IN_STEP):
            raise InvalidInput(f"The numbers of *{keyword} cannot vary.")
        owners, material = {}, None
        for card in cards:
            if card.keyword == "MATERIAL":
                material = card.options.get("NAME")
            owners[card] = material
        known = list(dict.fromkeys(filter(None, owners.values())))
        if self.material and plain(self.material) not in known:
            raise InvalidInput(f"The deck has no such material. It has: {listed(known)}.")
        if self.material and keyword in LOADS:
            raise InvalidInput(f"*{keyword} belongs to no `material`. Choose its lines by `set`.")
        named = having(cards, keyword)
        return [each for each in named if not self.material or owners[each] == plain(self.material)]

    def _columns(self, card: Card, usual: dict[str, int]) -> list[int]:
        if self.column:
            return _as_list(self.column)
        if card.keyword not in usual or card.options.get("TYPE", "ISO") != "ISO":
            raise card.fault("has several numbers. Say which by `column`, from 1")
        return [usual[card.keyword]]


@dataclass(frozen=True)
class Amplitude:
    card: Card
    times: Vector
    values: Vector

    @classmethod
    def of(cls, card: Card) -> "Amplitude":
        card.allow("NAME", "TIME", "SHIFTX", "SHIFTY", "DEFINITION")
        if card.options.get("DEFINITION", "TABULAR") != "TABULAR":
            raise card.fault("is no table, and CalculiX knows no other DEFINITION")
        rows = card.rows()
        if not rows or any(len(row) not in (2, 4, 6, 8) for row in rows):
            raise card.fault("needs one to four pairs of time and value on each line")
        shift = [card.number(card.options.get(name, "")) for name in ("SHIFTX", "SHIFTY")]
        pairs = np.reshape([card.number(cell) for row in rows for cell in row], (-1, 2)) + shift
        if (np.diff(pairs[:, 0]) < 0).any():
            raise card.fault("has times that go back")
        return cls(card, *pairs.T)

    def at(self, times: Vector) -> Vector:
        return np.asarray(np.interp(times, self.times, self.values))

    def varies_from(self, time: float) -> bool:
        return bool((self.values[self.times > time] != self.at(np.array([time]))).any())


def used_amplitudes(cards: list[Card]) -> dict[str, Amplitude]:
    """Those that a load follows, in the order of their cards."""
    defined, used = dict[str, Card](), set[str]()
    for card in having(cards, "AMPLITUDE"):
        if defined.setdefault(card.options.get("NAME", ""), card) is not card:
            raise card.fault("has the NAME of an earlier one")
    for card in (each for each in cards if each.keyword != "STEP"):
        for option, name in card.options.items():
            if option.endswith("TIMEDELAY"):
                raise card.fault("has a TIME DELAY, which romcert does not support")
            if option.endswith("AMPLITUDE"):
                if name not in defined:
                    raise card.fault(f"follows the amplitude {name[:80]}, which the deck lacks")
                used.add(name)
    return {name: Amplitude.of(card) for name, card in defined.items() if name in used}


def with_amplitude(cards: list[Card], setting: Setting, name: str) -> list[Card]:
    """The same deck, where the constant loads of an input follow a new amplitude."""
    opening = cards.index(having(cards, "STEP")[0])
    if plain(setting.card or "").removeprefix("*") not in LOADS or setting.column:
        raise InvalidInput(f"An input is the load, with no `column`, of: {listed([*LOADS])}.")
    with about("Within the *STEP"):
        found, step = setting.cells(cards[opening:], LOADS), list[Card]()
    for card in cards[opening:]:
        if not (chosen := {(line, column): "1." for c, line, column in found if c is card}):
            step.append(card)
            continue
        if "AMPLITUDE" in card.options:
            raise card.fault(f"follows the amplitude {card.options['AMPLITUDE']} already")
        lines = card.lines if setting.factor else card.with_cells(chosen).lines
        # Where two lines meet on a node or face the later one wins, so their order must stay.
        moved = {line for line, _ in chosen}
        for index, (follows, run) in enumerate(groupby(range(len(lines)), moved.__contains__)):
            options = ({"AMPLITUDE": name} if follows else {}) | ({"OP": None} if index else {})
            step.append(replace(card.with_options(options), lines=[lines[line] for line in run]))
    own = 1.0 if setting.factor else next(iter(found.values()))
    return [*cards[:opening], Card(f"*AMPLITUDE, NAME={name}", [f"0., {own:.12e}"]), *step]


def _as_list(value: T | list[T] | None) -> list[T]:
    return value if isinstance(value, list) else [] if value is None else [value]
