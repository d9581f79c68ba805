"""An interpolant of the solves so far, with a guess of where it errs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.aims import OUTPUT_SHARE, Aim, Reached
from romcert.learning.noise import quantum
from romcert.learning.problem import Problem
from romcert.learning.ranks import has_tolerance
from romcert.learning.steady.likelihood import likeliest_kernel, whitener
from romcert.learning.steady.solves import Solves, candidates
from romcert.linalg import lengths, orthonormal, triangle
from romcert.model import Model
from romcert.model.certificates.steady import Doubt, near_failures
from romcert.model.dynamics.steady import Kernel, SteadyMap
from romcert.model.frame import Frame
from romcert.model.steady import evaluate
from romcert.spec.groups import Sizing

DEFAULT_TOLERANCE = 1e-3
"""Wider than for a solver in time, since here each digit costs about twice the solves."""
TRUNCATION = 0.01
"""Of the aim: what the basis may leave out. Modes cost no solves, so they get little of it."""
RANK_SLACK = 5.0
"""Times what a stated rank leaves out: the aim, since more solves could hardly halve that bound."""
EVEN_DOUBT = 2.0
"""Times the typical doubt, added everywhere. Otherwise a test where the kernel is too sure of
itself sets the factor for the whole range, and the largest bound is two or three times larger."""


@dataclass(frozen=True, eq=False)
class Modes:
    """Of states and outputs side by side, each in units of its aim, so that no output is lost."""

    problem: Problem
    aim: Aim
    solves: Solves

    def coefficients(self, states: Matrix) -> Matrix:
        directions, own = self._found
        return own if states is self.solves.states else self._scaled(states) @ directions.T

    @cached_property
    def frame(self) -> tuple[Frame, Matrix]:
        """With the matrix that takes coefficients to its coordinates."""
        problem = self.problem
        basis, turn = np.linalg.qr(self._found[0][:, : problem.size].T)
        basis = problem.whitening.unwhiten(basis.T).T
        return Frame(self._mean, basis, problem.norm), turn.T / self.aim.state_weight

    @cached_property
    def _mean(self) -> Vector:
        return np.asarray(self.solves.states.mean(axis=0))

    @cached_property
    def _found(self) -> tuple[Matrix, Matrix]:
        """The directions, as rows, and the coefficients of its own solves."""
        # An SVD of all of it would also form every direction, and few are kept.
        scaled = self._scaled(self.solves.states)
        left, values, _ = np.linalg.svd(triangle(scaled.T).T, full_matrices=False)
        left_out = np.sqrt(np.square(left * values)[:, ::-1].cumsum(axis=1)).max(axis=0)
        rank = self.problem.sizing.rank or max(1, int((left_out > TRUNCATION).sum()))
        directions = orthonormal(scaled.T @ left[:, : min(rank, self.problem.size)])
        return directions.T, scaled @ directions

    def _scaled(self, states: Matrix) -> Matrix:
        problem, changes = self.problem, states - self._mean
        outputs = changes @ problem.output_rows.T * self.aim.output_weights
        return np.hstack([problem.whitening.whiten(changes) * self.aim.state_weight, outputs])


@dataclass(frozen=True, eq=False)
class Draft:
    """Every error and limit has a column for the state, and then one for each output."""

    problem: Problem
    solves: Solves
    modes: Modes
    kernel: Kernel
    scatter: Vector
    """Between a solve and its repeat."""

    @classmethod
    def of(cls, problem: Problem, solves: Solves, repeat: Solves) -> "Draft":
        modes = Modes(problem, _aim(problem, solves.states), solves)
        kernel = likeliest_kernel(solves.points, modes.coefficients(solves.states))
        return cls(
            problem, solves, modes, kernel, _sizes(problem, repeat.states - solves.states[0])[0]
        )

    @property
    def limits(self) -> Vector:
        limits = self.modes.aim.limits
        aimed = np.append(limits.state, np.minimum(limits.outputs, limits.worst_outputs))
        return (
            np.maximum(aimed, RANK_SLACK * self._truncation) if self.problem.sizing.rank else aimed
        )

    @cached_property
    def _truncation(self) -> Vector:
        kept = self.modes.frame[0].expand(self._coordinates(self.solves))
        return np.asarray(_sizes(self.problem, self.solves.states - kept).max(axis=0))

    @cached_property
    def interpolant(self) -> SteadyMap:
        return self.through(self.solves)

    def through(self, solves: Solves) -> SteadyMap:
        """With the same basis and kernel."""
        white, coordinates = whitener(self.kernel, solves.points), self._coordinates(solves)
        weights = white.T @ (white @ coordinates)
        return SteadyMap(self.problem.parameters, self.kernel, solves.points, weights)

    def model(self, steady: SteadyMap) -> Model:
        return self.problem.model(self.modes.frame[0], steady)

    @cached_property
    def doubt(self) -> Doubt:
        problem, solves, (frame, _) = self.problem, self.solves, self.modes.frame
        white, weights = whitener(self.kernel, solves.points), self.interpolant.weights
        # Left out, solve i is missed by weights_i / K⁻¹_ii, with a variance of 1 / K⁻¹_ii.
        surprises = weights / np.linalg.norm(white, axis=0)[:, None]
        seen = np.abs(surprises @ (problem.output_rows @ frame.basis).T)
        sizes = np.column_stack([lengths(surprises), seen])
        # Sums of large weights cancel, and another machine adds them in another order.
        terms = np.abs(frame.reference) + np.abs(frame.basis) @ np.abs(weights).sum(axis=0)
        round_off = EPS * np.append(problem.norm(terms), np.abs(problem.output_rows) @ terms)
        floors = self._truncation + self.scatter + round_off + np.finfo(float).tiny
        local = Doubt(self.kernel, solves.points, white, sizes, floors)
        points = self.bounded(candidates(len(problem.varied), problem.rng("typical doubt")))
        typical = np.sqrt(
            np.square(local(points, self.kernel(points, solves.points)) - floors).mean(axis=0)
        )
        return replace(local, floors=floors + EVEN_DOUBT * typical)

    def doubts(self, points: Matrix) -> Matrix:
        return self.doubt(points, self.kernel(points, self.solves.points))

    def bounded(self, points: Matrix) -> Matrix:
        """Those that lie nearer to one of its solves than to any of its failures."""
        return points[~near_failures(points, self.solves.points, self.solves.failures)]

    def score(self, solves: Solves) -> float:
        """The least factor by which its doubts cover its errors at these solves, if bounded."""
        model = self.model(self.interpolant)
        predicted = model.frame.expand(evaluate(model, None, solves.points)[0])
        errors = _sizes(self.problem, solves.states - predicted)
        void = near_failures(solves.points, self.solves.points, solves.failures)
        return float((errors / self.doubts(solves.points))[~void].max())

    def most_doubted(self, candidates: Matrix, count: int) -> Matrix:
        """Each is chosen as if those before it were solved: a pivoted Cholesky factorisation."""
        kernel, cross = self.kernel, self.kernel(candidates, self.solves.points)
        urgency = (self.doubt.scales(candidates, cross) / self.limits).max(axis=1) ** 2
        variances = self.doubt.deviations(candidates, cross) ** 2
        known, chosen = cross @ self.doubt.whitener.T, list[int]()
        for _ in range(count):
            merits = urgency * variances
            merits[chosen] = -np.inf
            chosen.append(best := int(merits.argmax()))
            covariances = kernel(candidates, candidates[[best]])[:, 0] - known @ known[best]
            known = np.column_stack([known, covariances / variances[best] ** 0.5])
            variances = np.maximum(variances - known[:, -1] ** 2, kernel.noise)
        return candidates[chosen]

    def _coordinates(self, solves: Solves) -> Matrix:
        return self.modes.coefficients(solves.states) @ self.modes.frame[1]


def _sizes(problem: Problem, changes: Matrix) -> Matrix:
    return np.column_stack([problem.norm(changes), np.abs(changes @ problem.output_rows.T)])


def _diameter(rows: Matrix) -> float:
    """The largest distance between two. With one row at zero, its square cancels no digits."""
    squares = (products := rows @ rows.T).diagonal()
    return float(np.sqrt((squares[:, None] + squares - 2 * products).max()))


def _aim(problem: Problem, states: Matrix) -> Aim:
    """The largest change is that between two solves."""
    rows = problem.output_rows
    # An output such as a balance is constant but for rounding, and that is not to be chased.
    rounding = max(quantum(states)[0], 1e-12) * np.abs(rows) @ np.abs(states).max(axis=0)
    outputs = np.maximum(np.ptp(states @ rows.T, axis=0), 10 * rounding / OUTPUT_SHARE)
    motion = Reached(_diameter(problem.whitening.whiten(states - states[0])), outputs, outputs)
    if not has_tolerance(problem.sizing):
        problem = replace(problem, sizing=Sizing(tolerance=DEFAULT_TOLERANCE))
    return Aim.of(problem, motion)
