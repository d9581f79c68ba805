"""The cards of a deck that change from call to call."""

from collections.abc import Mapping

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert_solvers.adapters.decks import Clock, Varied, from_time_zero, listed
from romcert_solvers.adapters.inp.cards import WIDTH, Card, plain
from romcert_solvers.adapters.inp.settings import (
    Amplitude,
    Cell,
    Setting,
    used_amplitudes,
    with_amplitude,
)
from romcert_solvers.adapters.outputs import about
from romcert_solvers.adapters.writing import Numbers

NUMBERS = Numbers(format="%.12e", width=WIDTH)


class Loads:
    """Where in the deck each input and parameter goes."""

    def __init__(
        self,
        cards: list[Card],
        inputs: Mapping[str, Setting] | None,
        parameters: Mapping[str, Setting],
        clock: Clock | None,
    ) -> None:
        """Without `inputs`, each amplitude that is no parameter is one."""
        self._clock, names = clock, dict[str, str]()
        for index, (label, each) in enumerate((inputs or {}).items()):
            names[label] = plain(each.amplitude or f"ROMCERT_{index}")
            with about(f"The input {label!r}"):
                cards = with_amplitude(cards, each, names[label]) if each.card else cards
        self.cards, self._free = cards, used_amplitudes(cards)
        self._known = list(self._free)
        self._held: dict[str, tuple[Amplitude, float]] = {}
        self._cells: dict[Cell, tuple[str, float]] = {}
        for name, each in parameters.items():
            with about(f"The parameter {name!r}"):
                self._add_parameter(name, each)
        self.inputs: Mapping[str, Varied] = inputs or {}
        if clock and inputs is None:
            names = {name: name for name in self._free}
            self.inputs = dict.fromkeys(names, Varied())
        self._driven = list[Amplitude]()
        self._scales = np.array([inputs[label].scale if inputs else 1.0 for label in names])
        for label, name in names.items():
            with about(f"The input {label!r}"):
                self._driven.append(self._take(name))
        for name, left in self._free.items():
            if clock and left.varies_from(clock.increment):
                raise left.card.fault(f"varies in time, so name {name} among the `inputs`")

    def own(self, times: Vector) -> Matrix:
        """What the deck gives each input at these times."""
        amplitudes = np.reshape([each.at(times) for each in self._driven], (-1, len(times)))
        return np.asarray(amplitudes.T * self._scales)

    def changed(self, inputs: Matrix, values: Parameters) -> dict[Card, Card]:
        """The cards that differ from the deck's, by those whose place they take."""
        texts: dict[Card, dict[tuple[int, int], str]] = {}
        for (card, line, column), (name, factor) in self._cells.items():
            texts.setdefault(card, {})[line, column] = NUMBERS.texts([factor * values[name]])[0]
        changed = {card: card.with_cells(cells) for card, cells in texts.items()}
        for name, (each, scale) in self._held.items():
            changed[each.card] = _table(each, [0.0], [values[name] / scale])
        # An implicit increment reads its loads at its end.
        times = self._clock.times(len(inputs)) if self._clock else np.zeros(1)
        for each, column in zip(self._driven, (inputs / self._scales).T, strict=True):
            changed[each.card] = _table(
                each, times.tolist(), from_time_zero(each.at(times[:2]), column).tolist()
            )
        return changed

    def _add_parameter(self, name: str, setting: Setting) -> None:
        if setting.amplitude:
            self._held[name] = self._take(plain(setting.amplitude)), setting.scale
            return
        for cell, own in setting.cells(self.cards).items():
            if cell in self._cells:
                raise cell[0].fault(f"has a number that {self._cells[cell][0]!r} sets already")
            self._cells[cell] = name, (own if setting.factor else 1.0) / setting.scale

    def _take(self, name: str) -> Amplitude:
        if name in self._free:
            return self._free.pop(name)
        if name in self._known:
            raise InvalidInput(f"Another input or parameter has the amplitude {name} already.")
        raise InvalidInput(
            f"No load follows an amplitude {name}. They follow: {listed(self._known)}."
        )


def _table(amplitude: Amplitude, times: list[float], values: list[float]) -> Card:
    lines = map("{}, {}".format, NUMBERS.texts(times), NUMBERS.texts(values))
    return Card(f"*AMPLITUDE, NAME={amplitude.card.options['NAME']}", list(lines))
