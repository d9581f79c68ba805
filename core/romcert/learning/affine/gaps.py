"""How far a smaller model is from the richer one: along a run, and under any input in scope."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.affine.growth import HUGE
from romcert.learning.affine.powers import FEWEST_TIMES, responses_at, spaced_times
from romcert.linalg import lengths
from romcert.model.certificates.two_level import RichModel
from romcert.model.dynamics.polynomial import Operators

KEPT = 2**23
"""Values of the responses to impulses: 64 MB. Beyond them, a sample stands for the steps up to
the next, which overstates a decaying response a little."""


@dataclass(frozen=True, eq=False)
class Gauge:
    """Sizes have a column for the state, and one for each of the `outputs`, which act on y."""

    outputs: Matrix

    def between(self, rich: Matrix, reduced: Matrix) -> Matrix:
        """The reduced coordinates are the first of the rich ones."""
        rank = reduced.shape[1]
        near, far = rich[:, :rank] - reduced, rich[:, rank:]
        seen = near @ self.outputs[:, :rank].T + far @ self.outputs[:, rank:].T
        return np.column_stack([np.hypot(lengths(near), lengths(far)), np.abs(seen)])

    def gaps(self, rich: Matrix, simulate: Callable[[], Matrix]) -> Matrix:
        """The same, for a reduced run that may diverge."""
        try:
            return self.between(rich, simulate())
        except Diverged:
            return np.full((len(rich), 1 + len(self.outputs)), HUGE)


@dataclass(frozen=True, eq=False)
class WorstCase:
    """Any run in scope is that of the middle input from one of the `starts`, plus impulses."""

    rich: RichModel
    box: Matrix
    horizon: int
    starts: list[Vector]
    gauge: Gauge

    def gap(self, operators: Operators) -> Vector:
        """Of the state, and of each output."""
        sizes = np.zeros((len(self._times), 1 + len(self.gauge.outputs)))
        try:
            own = self._impulses_of(operators)
        except Diverged:
            return np.asarray(sizes[0] + HUGE)
        for pair in zip(self._impulses, own, strict=True):
            sizes += self.gauge.between(*pair)
        rank, run = operators.rank, partial(operators.simulate, inputs=self._held)
        middles = [self.gauge.gaps(rich, partial(run, rich[0, :rank])) for rich in self._middles]
        return np.asarray((np.max(middles, axis=0) + self._added_up(sizes)).max(axis=0))

    @cached_property
    def tail(self) -> float:
        """Its sources are norms, so those of all impulses add up."""
        middles = [self.rich.sources(states, self._held) for states in self._middles]
        first, later = 0.0, np.zeros(len(self._times))
        for index, response in enumerate(self._impulses):
            pulse = np.zeros((len(response) + 1, len(self._halves)))
            pulse[0, index] = self._halves[index]
            states = np.vstack([0 * response[0], response, response[-1]])
            sources = self.rich.sources(states, pulse, constant=False)
            first, later = first + sources[0], later + sources[1:]
        worst = np.max(middles, axis=0) + first + self._added_up(later)[:-1]
        return float(self.rich.tail_of(worst).max())

    @property
    def _halves(self) -> Vector:
        return np.asarray((self.box[1] - self.box[0]) / 2)

    @property
    def _held(self) -> Matrix:
        return np.tile(self.box.mean(axis=0) - self.rich.base_input, (self.horizon, 1))

    @cached_property
    def _middles(self) -> list[Matrix]:
        return [self.rich.operators.simulate(start, self._held) for start in self.starts]

    @cached_property
    def _times(self) -> Indices:
        """The steps after an impulse at which its response is kept."""
        affordable = KEPT // max(1, self.rich.operators.input.size)
        return spaced_times(self.horizon - 1, max(affordable, FEWEST_TIMES))

    @cached_property
    def _impulses(self) -> Floats:
        return self._impulses_of(self.rich.operators)

    def _impulses_of(self, operators: Operators) -> Floats:
        pulses = operators.input * self._halves
        return responses_at(operators.linear, pulses, self._times).swapaxes(0, 1)

    def _added_up(self, sizes: Floats) -> Floats:
        """At each step, the sum so far of sizes that are known at `_times`."""
        every = np.repeat(sizes, np.diff(self._times, append=self.horizon), axis=0)
        return np.concatenate([0 * sizes[:1], every.cumsum(axis=0)])
