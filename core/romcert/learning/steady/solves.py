"""Solves at points of the parameter box, whose sides run from −1 to 1."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.stats import qmc

from romcert.arrays import Matrix
from romcert.learning.oracle import Oracle
from romcert.model.steady import variables

ALL_CORNERS = 5
"""Up to so many parameters, every corner is solved. Beyond, they would outnumber the rest."""
CANDIDATES = 2048
"""Points at which the bound is watched: several for each solve of the largest default job."""


@dataclass(frozen=True, eq=False)
class Solves:
    points: Matrix
    states: Matrix

    @classmethod
    def at(cls, oracle: Oracle, points: Matrix, *, test: bool = False) -> "Solves":
        """The solver's replicas share them."""
        parameters = oracle.problem.parameters
        rows = (dict(zip(oracle.problem.varied, point, strict=True)) for point in points)
        sets = np.array([[each.value(row.get(each, 0)) for each in parameters] for row in rows])
        sets = oracle.pin(sets)
        return cls(variables(parameters, sets), oracle.solve(sets, test=test))

    def __len__(self) -> int:
        return len(self.points)

    def __add__(self, more: "Solves") -> "Solves":
        return Solves(np.vstack([self.points, more.points]), np.vstack([self.states, more.states]))


def first_points(size: int, rng: Generator) -> Matrix:
    """The middle, the corners, and enough others to fit the kernel's four numbers for each."""
    corners = list(product([-1.0, 1.0], repeat=size)) if size <= ALL_CORNERS else []
    return np.vstack([np.zeros(size), *corners, _spread(4 * size + 2, size, rng)])


def candidates(size: int, rng: Generator) -> Matrix:
    """Where the next solves may go. One in eight is a corner, where errors tend to peak."""
    corners = np.unique(rng.choice([-1.0, 1.0], (CANDIDATES // 8, size)), axis=0)
    return np.vstack([corners, _spread(CANDIDATES, size, rng)])


def _spread(count: int, size: int, rng: Generator) -> Matrix:
    """Denser towards the faces, as Chebyshev's nodes are."""
    return np.asarray(np.cos(np.pi * qmc.LatinHypercube(size, rng=rng).random(count)))
