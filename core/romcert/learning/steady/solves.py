"""Solves at points of the parameter box, whose sides run from −1 to 1."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from romcert.arrays import Matrix, Vector
from romcert.errors import SolverError
from romcert.learning.oracle import Oracle
from romcert.model.steady import variables

ALL_CORNERS = 5
"""Up to so many parameters, every corner is solved. Beyond, they would outnumber the rest."""
CANDIDATES = 2048
"""Points at which the bound is watched: several for each solve of the largest default job."""
FAILURES = 3
"""For each answer, and one more. A solver that fails so often is broken, or the ranges are."""


@dataclass(frozen=True, eq=False)
class Solves:
    points: Matrix
    states: Matrix
    failures: Matrix
    """The points at which the solver gave no answer."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def tried(self) -> int:
        return len(self.points) + len(self.failures)

    def __add__(self, more: "Solves") -> "Solves":
        return Solves(*map(np.vstack, zip(vars(self).values(), vars(more).values(), strict=True)))


class Asker:
    """It goes on past a design that the solver fails at, unless the solver fails at most."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle, self._solved, self._failed = oracle, 0, 0

    def at(self, points: Matrix, *, test: bool = False) -> Solves:
        parameters, varied = self.oracle.problem.parameters, self.oracle.problem.varied
        rows = (dict(zip(varied, point, strict=True)) for point in points)
        sets = np.array([[each.value(row.get(each, 0)) for each in parameters] for row in rows])
        points = variables(parameters, sets := self.oracle.pin(sets))
        solved, states = self.solve(sets, test=test)
        return Solves(points[solved], states, points[~solved])

    def solve(self, sets: Matrix, *, test: bool) -> tuple[NDArray[np.bool], Matrix]:
        """Which sets have an answer, and those answers. The solver's replicas share them."""
        found, replicas = list[Vector | None](), self.oracle.problem.info.concurrency
        while rest := len(sets) - len(found):
            # A failure loses the other answers of its batch.
            width = replicas if self._failed or replicas == 1 else rest
            found += self._batch(sets[len(found) :][:width], test)
        states = np.reshape(
            [row for row in found if row is not None], (-1, self.oracle.problem.size)
        )
        return np.array([row is not None for row in found]), states

    def _batch(self, sets: Matrix, test: bool) -> list[Vector | None]:
        try:
            states = self.oracle.solve(sets, test=test)
        except SolverError as failure:
            if len(sets) > 1:
                replicas = self.oracle.problem.info.concurrency
                parts = np.array_split(
                    sets, -(-len(sets) // replicas) if len(sets) > replicas else len(sets)
                )
                return [row for part in parts for row in self._batch(part, test)]
            self._failed += 1
            if self._failed >= FAILURES * (1 + self._solved):
                tried = self._failed + self._solved
                raise SolverError(
                    f"{self._failed} of {tried} solves failed. {failure}"
                ) from failure
            return [None]
        self._solved += len(states)
        return [*states]


def first_points(size: int, rng: Generator) -> Matrix:
    """The middle, enough others to fit the kernel's four numbers for each, and the corners.

    Those come last, since a solver that fails at them may well be sound.
    """
    corners = list(product([-1.0, 1.0], repeat=size)) if size <= ALL_CORNERS else []
    return np.vstack([np.zeros(size), _spread(4 * size + 2, size, rng), *corners])


def candidates(size: int, rng: Generator) -> Matrix:
    """Where the next solves may go. One in eight is a corner, where errors tend to peak."""
    corners = np.unique(rng.choice([-1.0, 1.0], (CANDIDATES // 8, size)), axis=0)
    return np.vstack([corners, _spread(CANDIDATES, size, rng)])


def _spread(count: int, size: int, rng: Generator) -> Matrix:
    """Denser towards the faces, as Chebyshev's nodes are."""
    from scipy.stats import qmc  # half a second, which only steady jobs should pay

    return np.asarray(np.cos(np.pi * qmc.LatinHypercube(size, rng=rng).random(count)))
