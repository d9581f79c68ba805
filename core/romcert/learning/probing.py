"""Tests of a solver along lines through its working range."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Matrix, Vector
from romcert.learning import noise
from romcert.learning.oracle import Oracle
from romcert.learning.problem import Problem

BEND = 10.0
"""A defect this many times the close-range noise is nonlinearity. A few samples of noise seldom
lie below a tenth of its peak."""
HIGHEST_DEGREE = 5
"""To look for. Above it, a model of any useful rank has too many terms."""
ABRUPT = 1e3
"""A polynomial's highest terms stand this far above the noise. A series fades into it."""


def polynomial_degree(orders: Sequence[float], level: float, highest: int) -> int | None:
    """Of a step whose terms of each order have these sizes, if it is a polynomial."""
    degree = next((d for d, size in enumerate(orders) if size <= BEND * level), len(orders)) - 1
    return None if degree > highest or (degree > 2 and orders[degree] < ABRUPT * level) else degree


@dataclass(frozen=True, eq=False)
class Response:
    """The solver at the reference state: with the base input, and with each input swung alone."""

    problem: Problem
    answers: Matrix

    @classmethod
    def measure(cls, oracle: Oracle) -> "Response":
        problem = oracle.problem
        swings = np.vstack([0 * problem.base_input, np.diag(problem.input_swing)])
        inputs = problem.base_input + swings
        states = np.broadcast_to(problem.reference, (len(inputs), problem.size))
        return cls(problem, oracle.step(states, inputs, test=True))

    @property
    def changes(self) -> Matrix:
        """The drift d, then B times each swing."""
        return np.vstack(
            [self.answers[0] - self.problem.reference, self.answers[1:] - self.answers[0]]
        )

    @cached_property
    def input_gains(self) -> Vector:
        return self.problem.norm(self.changes[1:]) / np.abs(self.problem.input_swing)

    def sizes(self, states: Matrix, inputs: Matrix, answers: Matrix) -> Vector:
        """What the noise of each query is taken to grow with."""
        norm, reference = self.problem.norm, self.problem.reference
        moved = ([norm(row - reference) for row in rows] for rows in (states, answers))
        return np.asarray(sum(moved, self.driven(inputs)))

    def driven(self, inputs: Matrix) -> Vector:
        """The part of `sizes` that comes from the inputs."""
        return np.asarray(np.abs(inputs - self.problem.base_input) @ self.input_gains)


class Line:
    """The solver's answers on the segment between two queries, t = 0 and t = 1."""

    # Off centre, because an odd nonlinearity such as a symmetric clip is straight in the middle.
    INNER = 0.6637
    SPREAD = (0, 0.1031, 0.2719, 0.4583, INNER, 0.8797, 1)
    # Uneven, because the rounding errors of an evenly spaced ramp often cancel.
    UNEVEN = np.array([0, 1, 2**0.5 - 1, 3**0.5 - 1, 5**0.5 - 2])

    def __init__(self, oracle: Oracle, response: Response, states: Matrix, inputs: Matrix) -> None:
        self._oracle, self._response = oracle, response
        self._states, self._inputs = states, inputs
        self._known: dict[float, Vector] = {}

    def queries(self, places: ArrayLike) -> tuple[Matrix, Matrix]:
        t = np.asarray(places)[:, None]
        states, inputs = (low + t * (high - low) for low, high in (self._states, self._inputs))
        return states, np.clip(inputs, self._inputs.min(axis=0), self._inputs.max(axis=0))

    def answers(self, places: ArrayLike) -> Matrix:
        wanted = np.asarray(places).tolist()
        if new := [t for t in wanted if t not in self._known]:
            answers = self._oracle.step(*self.queries(new), test=True)
            self._known.update(zip(new, answers, strict=True))
        return np.array([self._known[t] for t in wanted])

    def size(self, place: float) -> float:
        return float(self._response.sizes(*self.queries([place]), self.answers([place]))[0])

    def misfit(self, places: ArrayLike, degree: int) -> float:
        """How far the answers at `places` are from any polynomial of this degree."""
        t = np.asarray(places)
        vandermonde = chebyshev.chebvander(2 * (t - t.min()) / np.ptp(t) - 1, degree)
        complement = np.linalg.qr(vandermonde, mode="complete")[0][:, degree + 1 :]
        return float(np.linalg.norm(complement.T @ self._changes(places), axis=1).max())

    def bend(self) -> float:
        return self.misfit([0, self.INNER, 1], 1)

    def scatter(self, start: float) -> float:
        """The noise at close range, where a cubic leaves nothing of a smooth step."""
        return self.misfit(start + noise.CLOSE * self.UNEVEN, 3)

    def rounding(self) -> tuple[float, str]:
        return noise.quantum(np.array(list(self._known.values())))

    def floor(self) -> float:
        """The noise that the number format alone can cause, at the larger end."""
        problem = self._oracle.problem
        size = max(self.size(0), self.size(1)) + float(problem.norm(np.abs(problem.reference)))
        return max(self.rounding()[0] * size, self.fixed_rounding())

    def fixed_rounding(self) -> float:
        problem = self._oracle.problem
        half_unit = noise.last_decimal(np.array(list(self._known.values()))) / 2
        return half_unit * float(problem.norm(np.ones(problem.size)))

    def _changes(self, places: ArrayLike) -> Floats:
        answers = self.answers(places)
        return self._oracle.problem.whitening.whiten(answers - answers[0])
