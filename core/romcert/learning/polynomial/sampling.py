"""Re-projection: step from states inside the reduced space, so that answers carry no memory."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.errors import SolverError
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial.frames import Projected
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.model.frame import Frame
from romcert.model.outputs import row_chunks

T = TypeVar("T")
JITTER = 0.3
"""In standard deviations of each coordinate: enough to leave the runs' thin manifold, and little
enough that a low degree still fits."""
ONE_SIDED = np.array([48, -36, 16, -3]) / 12
"""A fourth-order first derivative from the changes after 1 to 4 steps."""


@dataclass(frozen=True, eq=False)
class TrainingRegion:
    """Where the training lies in the variables (z, u)."""

    points: Matrix
    centre: Vector
    extent: Vector
    """Half the width of a box around the points, never flat."""
    deviation: Vector
    limits: Matrix
    """(2, variables). A solver may fail or bend just outside the range of its inputs."""

    @classmethod
    def of(cls, problem: PolynomialProblem, runs: list[Projected], rank: int) -> "TrainingRegion":
        rng, pool = problem.rng("cloud"), np.vstack([run.inputs for run in problem.training])

        def points(run: Projected) -> Matrix:
            states = run.coordinates[:, :rank]
            if run.inputs is None:
                return np.hstack([states, pool[rng.integers(len(pool), size=len(states))]])
            return np.hstack([states[:-1], run.inputs])

        rows = np.vstack([points(run) for run in runs])
        low, high = np.hstack([[rows.min(0)[:rank], rows.max(0)[:rank]], problem.box])
        half, deviation = (high - low) / 2, rows.std(axis=0)
        # Runs that stand still give no scale, so take a small share of the state.
        widest = half[:rank].max() or 1e-3 * float(problem.norm(problem.reference)) or 1.0
        # Small modes get wide steps, or round-off would swamp their coefficients.
        inputs = np.where(half[rank:] > 0, half[rank:], np.abs(problem.input_swing) / 4)
        extent = np.append(np.maximum(half[:rank], widest / 10), inputs)
        floor = np.append(np.full(rank, 1e-6 * widest), inputs / 10)
        limited = np.append(np.zeros(rank), half[rank:]) > 0
        limits = np.where(limited, [low, high], [[-np.inf], [np.inf]])
        return cls(rows, (low + high) / 2, extent, np.maximum(deviation, floor), limits)

    def jittered(self, count: int, rng: Generator, share: float = JITTER) -> Matrix:
        """Points spread evenly along the runs, each moved a little."""
        places = np.linspace(0, len(self.points) - 1, count).astype(int)
        noise = rng.standard_normal((count, len(self.centre)))
        return np.asarray((self.points[places] + share * self.deviation * noise).clip(*self.limits))

    def shrunk(self, factor: float) -> "TrainingRegion":
        return replace(self, extent=factor * self.extent, deviation=factor * self.deviation)


def shrinking(region: TrainingRegion, work: Callable[[TrainingRegion], T]) -> T:
    """Do `work` nearer to the training each time that the solver rejects a point."""
    # Round-off in the coefficients grows as the points close in, so a hundredth is the last.
    for factor in (1, 0.3, 0.1):
        with suppress(SolverError):
            return work(region.shrunk(factor))
    return work(region.shrunk(0.01))


@dataclass(frozen=True, eq=False)
class Sampler:
    """Answers points (z, u) with what P must equal there: the change in a step, or its rate.

    `derivative` is None for a discrete model, or else "rhs", "euler" or "burst".
    """

    problem: PolynomialProblem
    oracle: Oracle
    frame: Frame
    derivative: str | None = None

    def __call__(self, points: Matrix, parameters: Parameters, *, test: bool = False) -> Matrix:
        rows = self.oracle.batch_rows
        chunks = (points[start : start + rows] for start in range(0, len(points), rows))
        return np.vstack([self._answer(chunk, parameters, test) for chunk in chunks])

    def attainable(self, points: Matrix) -> Matrix:
        """The points that the queries really have: a lift recomputes its redundant variables."""
        frame = self.frame
        if frame.lift is None:
            return points
        chunks = row_chunks(points[:, : frame.rank], len(frame.basis))
        states = np.vstack([frame.compress(self._states(chunk)) for chunk in chunks])
        return np.hstack([states, points[:, frame.rank :]])

    def bursts(self, starts: Matrix, inputs: Floats, parameters: Parameters) -> Floats:
        """Short runs that are not re-projected: (q, n), (steps, q, p) -> (steps + 1, q, n)."""
        states = self._states(starts)
        later = self.oracle.bursts(states, self.oracle.pin_bits(inputs), parameters)
        return np.array([starts, *(starts + self._change(states, each) for each in later)])

    def _answer(self, points: Matrix, parameters: Parameters, test: bool) -> Matrix:
        oracle, frame = self.oracle, self.frame
        states = self._states(points[:, : frame.rank])
        inputs = oracle.pin_bits(points[:, frame.rank :])
        if self.derivative == "burst":
            later = oracle.bursts(states, np.array([inputs] * len(ONE_SIDED)), parameters)
            rates = sum(w * (each - states) for w, each in zip(ONE_SIDED, later, strict=True))
        else:
            rates = oracle.step(states, inputs, parameters, test=test, rhs=self.derivative == "rhs")
            if self.derivative is None:
                return self._change(states, rates)
            rates = rates - states * (self.derivative == "euler")
        rates = np.asarray(rates) / (1 if self.derivative == "rhs" else self.problem.info.dt)
        return frame.project(rates if frame.lift is None else frame.lift.lift_ddts(states, rates))

    def _states(self, reduced: Matrix) -> Matrix:
        states = self.frame.expand(reduced)
        if not np.isfinite(states).all():
            raise SolverError("A sample lies outside the domain of the lift.")
        return self.oracle.pin_bits(states)

    def _change(self, before: Matrix, after: Matrix) -> Matrix:
        if (lift := self.frame.lift) is not None:
            before, after = lift.lift(before), lift.lift(after)
        if not np.isfinite(after).all():
            raise SolverError("A step leaves the domain of the lift.")
        return self.frame.project(after - before)
