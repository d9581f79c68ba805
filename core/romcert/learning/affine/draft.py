"""The best model that the queries so far allow, and what more queries would gain."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from romcert.arrays import EPS, Floats, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.affine import stability
from romcert.learning.affine.evidence import Evidence, certify
from romcert.learning.affine.problem import LinearProblem
from romcert.linalg import lengths, signed, spectral_radius, triangle
from romcert.model.certificates.growth import GrowthBound
from romcert.model.certificates.two_level import Position, RichModel
from romcert.model.dynamics.polynomial import Operators


@dataclass(frozen=True, eq=False)
class DraftRun:
    """A run that a draft is tried on. `start` indexes the initial states; −1 is the reference."""

    inputs: Matrix
    start: int = -1

    def first(self, evidence: Evidence, basis: Matrix) -> Vector:
        if self.start < 0:
            return np.zeros(basis.shape[1])
        return np.asarray(evidence.starts[: len(basis), self.start] @ basis)

    def states(self, evidence: Evidence, basis: Matrix, operators: Operators) -> Matrix:
        start = self.first(evidence, basis)[: operators.rank]
        return operators.simulate(start, self.inputs - evidence.base_input)


@dataclass(frozen=True, eq=False)
class Reduction:
    """A model of one rank. Its errors are in the rich model's eyes, on the training runs."""

    operators: Operators
    projection: str
    error: float
    bound: float


@dataclass(frozen=True, eq=False)
class Draft:
    """`basis` is W, in Krylov coordinates. Its first columns are those of any smaller model."""

    problem: LinearProblem
    training: list[DraftRun]
    evidence: Evidence
    growth: GrowthBound
    basis: Matrix
    singular_values: Vector
    measured: Vector = field(default_factory=lambda: np.empty(0))
    _reductions: dict[int, Reduction] = field(default_factory=dict, init=False)

    @cached_property
    def rich(self) -> RichModel:
        return certify(self.evidence, self.basis, self.growth, self.measured)

    @cached_property
    def distance(self) -> float:
        """The largest distance from an initial state in the training."""
        return max(float(lengths(rich - rich[0]).max()) for rich, _ in self._traces)

    @property
    def tail(self) -> float:
        return max(float(tail.max()) for _, tail in self._traces)

    def trace(self, run: DraftRun, rich: RichModel) -> tuple[Matrix, Vector]:
        """y and the tail."""
        start, inputs = run.first(self.evidence, self.basis), run.inputs
        states, tails = np.empty((len(inputs) + 1, len(start))), np.empty(len(inputs) + 1)
        for rows, chunk, tail in rich.trace(Position(start), inputs):
            states[rows], tails[rows] = chunk, tail
        return states, tails

    @property
    def round_off(self) -> Vector:
        """Of evaluating a state: a constant, and a factor of the coordinates' norm."""
        # A sum of m terms errs by m ε. The rest covers unwhitening, and adding the reference.
        constant = 16 * EPS * self.problem.norm(np.abs(self.problem.reference))
        return np.array([constant, (self.basis.shape[1] + 32) * EPS])

    def gap(self, run: DraftRun, rich: Matrix, operators: Operators) -> Matrix:
        """W y − V z, in the coordinates of W."""
        gap = rich.copy()
        try:
            gap[:, : operators.rank] -= run.states(self.evidence, self.basis, operators)
        except Diverged:
            gap[:] = 1e100
        return gap

    def projection_error(self, rank: int) -> float:
        """No model of this rank does better."""
        return float(self._projection_errors[rank]) if rank < self.basis.shape[1] else 0.0

    def reduction(self, rank: int) -> Reduction:
        if rank not in self._reductions:
            galerkin = stability.truncated(self.rich.operators, rank)
            options = [("Galerkin", galerkin)]
            radius = spectral_radius(galerkin.linear) - stability.SLACK
            if radius > 1 and radius > self._allowed_radius:
                rich, factor = self.rich.operators, self._observability
                options = list(stability.stable_variants(rich, rank, factor, self._allowed_radius))
            tried = (self._try(operators, name) for name, operators in options)
            self._reductions[rank] = min(tried, key=lambda each: each.bound)
        return self._reductions[rank]

    def _try(self, operators: Operators, name: str) -> Reduction:
        error = bound = 0.0
        for run, (rich, tail) in zip(self.training, self._traces, strict=True):
            gaps = lengths(self.gap(run, rich, operators))
            error, bound = max(error, gaps.max()), max(bound, (gaps + tail).max())
        if self.problem.any_input:
            bound = max(bound, self._worst_gap(operators) + self.tail)
        return Reduction(operators, name, float(error), float(bound))

    def _worst_gap(self, operators: Operators) -> float:
        """Over all inputs in the box: that of its middle, plus the sum of the impulse responses."""
        problem, rich = self.problem, self.rich.operators

        def gap(inputs: Matrix, start: int = -1) -> Floats:
            run = DraftRun(inputs, start)
            return self.gap(run, run.states(self.evidence, self.basis, rich), operators)

        middle = np.tile(problem.box.mean(axis=0), (problem.horizon, 1))
        starts = {each.start for each in self.training}
        worst, undisturbed = np.max([lengths(gap(middle, s)) for s in starts], axis=0), gap(middle)
        for impulse in np.diag(problem.box[1] - middle[0]):
            disturbed = gap(np.vstack([middle[0] + impulse, middle[1:]]))
            worst += lengths(disturbed - undisturbed).cumsum()
        return float(worst.max())

    @cached_property
    def _traces(self) -> list[tuple[Matrix, Vector]]:
        return [self.trace(each, self.rich) for each in self.training]

    @cached_property
    def _projection_errors(self) -> Vector:
        squares = [(rich[:, ::-1] ** 2).cumsum(axis=1).max(axis=0) for rich, _ in self._traces]
        return np.asarray(np.sqrt(np.max(squares, axis=0)[::-1]))

    @cached_property
    def _allowed_radius(self) -> float:
        return stability.allowed_radius(self.evidence)

    @cached_property
    def _observability(self) -> Matrix:
        # Longer than a run, so that slow modes have time to shrink too.
        return stability.observability(self.rich.operators, 4 * self.problem.horizon)

    @property
    def noise_only(self) -> RichModel:
        """The rich model as if nothing leaked: its tail is what no further vector can remove."""
        return replace(self.rich, residual=self.rich.residual[:0])


def by_training(evidence: Evidence, basis: Matrix, training: list[DraftRun]) -> Matrix:
    """Rows whose singular vectors are those of the training runs on `basis`."""
    operators = evidence.project(basis)[0]
    return np.vstack([triangle(each.states(evidence, basis, operators)) for each in training])


def ordered(basis: Matrix, factor: Matrix, weights: Vector) -> tuple[Matrix, Vector]:
    """W in the order of the POD of the training runs, and its singular values."""
    # Directions that the training leaves out follow in the order of their reachability.
    # Above round-off, and below any mode that the training excites.
    ties = 1e-12 * (np.linalg.norm(factor) or 1) * np.diag(weights / (weights.max() or 1))
    _, values, modes = np.linalg.svd(np.vstack([factor, ties]), full_matrices=False)
    return signed(basis @ modes.T), values
