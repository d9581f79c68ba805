"""Step responses whose entries are all mixes of a few coordinates, as those of a site are."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.responses.measured import (
    Entries,
    Measured,
    Miss,
    Recording,
    Responses,
    largest,
)


class Mixes(Measured):
    """Its entries are `start + coordinates @ shapes`. Only the coordinates are superposed."""

    def __init__(self, few: Responses, shapes: Matrix, start: Vector, rounding: Vector) -> None:
        self._few, self._shapes, self._start, self.rounding = few, shapes, start, rounding
        self.base_input, self.swings = few.base_input, few.swings
        self.free = few.free  # only its length is read

    @property
    def lag(self) -> int:
        return self._few.lag

    @property
    def first_steps(self) -> Matrix:
        return self._few.first_steps @ self._shapes

    def of(self, entries: Entries) -> Responses:
        shapes = self._shapes[:, entries]
        free = self._start[entries] + self._few.free @ shapes
        steps = tuple(each @ shapes for each in self._few.steps)
        return Responses(self.base_input, self.swings, free, steps, self.rounding[entries])

    @cached_property
    def motion(self) -> Vector:
        channels = np.vstack(self._few.channels)
        return np.hstack([largest(channels @ self._shapes[:, each]) for each in self.blocks])

    def misses(self, runs: Sequence[Recording]) -> list[Miss]:
        return [self._miss(run) for run in runs]

    def _miss(self, run: Recording) -> Miss:
        coordinates, found = self._few.superposed(run.inputs), []
        for entries in self.blocks:
            expected = self._start[entries] + coordinates @ self._shapes[:, entries]
            known = _Expected(self.base_input, self.swings, expected, (), self.rounding[entries])
            found.append(known.miss(run.inputs, run.of(entries)))
        return Miss(*np.hstack(found))


class _Expected(Responses):
    """In place of the free run, it holds the only superposition that it is asked for."""

    def superposed(self, inputs: Matrix) -> Matrix:
        return self.free
