"""The states that the solver takes.

It may refuse, say, a negative concentration. No run of it passes through such states.
"""

from contextlib import suppress

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import SolverError
from romcert.learning.affine.krylov import Krylov

HALVINGS = 8
"""Of the way to states that the solver rejects, which leaves a gap as narrow as a sweep does."""


class Domain:
    """It is asked under the `held` input. States are changes from the reference."""

    def __init__(self, krylov: Krylov, held: Vector) -> None:
        self._krylov, self._problem, self._held = krylov, krylov.problem, held

    def part_of(self, box: Matrix) -> tuple[Matrix, Matrix]:
        """The part of `box` that the solver takes, and the same up to where it rejects states."""
        taken, limits = box.copy(), box.copy()
        for side, end in enumerate(box):
            if self._answers(end):
                continue
            good, bad = self._retreat(end), end
            for _ in range(HALVINGS):
                middle = self._between(good, bad)
                good, bad = (middle, bad) if self._answers(middle) else (good, middle)
            taken[side], limits[side] = good, bad
        return taken, limits

    def _retreat(self, end: Vector) -> Vector:
        """A change that the solver takes: `end`, within the values that the probes' centre has."""
        centre, reference = self._krylov.centre, self._problem.reference
        state = reference + end
        for entries in self._problem.field_slices:
            state[entries] = state[entries].clip(centre[entries].min(), centre[entries].max())
        return (state if self._answers(state - reference) else centre) - reference

    def _between(self, good: Vector, bad: Vector) -> Vector:
        """Halfway for the entries that have farthest to go, since a field has one limit for all."""
        way = bad - good
        for entries in self._problem.field_slices:
            half = np.abs(way[entries]).max() / 2
            way[entries] = way[entries].clip(-half, half)
        return good + way

    def _answers(self, change: Vector) -> bool:
        state = self._problem.reference + change
        with suppress(SolverError):
            self._krylov.oracle.step(state[None], self._held[None], test=True)
            return True
        return False
