"""The best model that the queries so far allow, and what more queries would gain."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romcert.arrays import EPS, Floats, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.affine import stability
from romcert.learning.affine.compression import compress, project, rich_model
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.krylov import Krylov
from romcert.learning.noise import Envelope
from romcert.linalg import lengths, signed, spectral_radius, triangle
from romcert.model.certificates.growth import GrowthBound
from romcert.model.certificates.two_level import RichModel
from romcert.model.operators import Operators


@dataclass(frozen=True, eq=False)
class Exercise:
    """A run that a draft is tried on. `start` indexes the initial states; −1 is the reference."""

    inputs: Matrix
    start: int = -1

    def first(self, krylov: Krylov, basis: Matrix) -> Vector:
        if self.start < 0:
            return np.zeros(basis.shape[1])
        return krylov.seeds["starts"][: len(basis), self.start] @ basis

    def states(self, krylov: Krylov, basis: Matrix, operators: Operators) -> Matrix:
        start = self.first(krylov, basis)[: operators.rank]
        return operators.simulate(start, self.inputs - krylov.job.base_input)


@dataclass(frozen=True, eq=False)
class Reduction:
    """A model of one rank. Its errors are in the rich model's eyes, on the training runs."""

    operators: Operators
    projection: str
    error: float
    bound: float


class Draft:
    def __init__(
        self, explorer: Explorer, growth: GrowthBound, surplus: Envelope, training: list[Exercise]
    ) -> None:
        self.krylov, self.job, self.training = explorer.krylov, explorer.job, training
        basis, weights = compress(explorer, self.job.spec.rank or 1)
        self.basis, self.singular_values = self._ordered(basis, weights)
        self.certify(growth, surplus, np.empty(0))

    def certify(self, growth: GrowthBound, surplus: Envelope, measured: Vector) -> None:
        """Bound the same W anew. `surplus` is the noise of runs beyond that of the probes."""
        self.noise = self.krylov.noise + surplus
        self.rich = rich_model(self.krylov, self.basis, growth, self.noise, measured)
        self._traces = [self.trace(each, self.rich) for each in self.training]
        self._reductions: dict[int, Reduction] = {}

    @cached_property
    def distance(self) -> float:
        """The largest distance from an initial state in the training."""
        return max(float(lengths(rich - rich[0]).max()) for rich, _ in self._traces)

    @property
    def tail(self) -> float:
        return max(float(tail.max()) for _, tail in self._traces)

    def trace(self, exercise: Exercise, rich: RichModel) -> tuple[Matrix, Vector]:
        """y and the tail."""
        start, inputs = exercise.first(self.krylov, self.basis), exercise.inputs
        states, tails = np.empty((len(inputs) + 1, len(start))), np.empty(len(inputs) + 1)
        for rows, chunk, tail in rich.trace(start, 0.0, inputs):
            states[rows], tails[rows] = chunk, tail
        return states, tails

    def changes(self, rich: Matrix) -> Matrix:
        """W y for each row, in the solver's own entries."""
        return self.job.whitening.unwhiten(self.krylov.basis.combine(rich @ self.basis.T))

    @property
    def round_off(self) -> Vector:
        """Of evaluating a state: a constant, and a factor of the coordinates' norm."""
        constant = 16 * EPS * self.job.norm(np.abs(self.job.reference))
        return np.array([constant, (self.basis.shape[1] + 32) * EPS])

    def gap(self, exercise: Exercise, rich: Matrix, operators: Operators) -> Matrix:
        """W y − V z, in the coordinates of W."""
        gap = rich.copy()
        try:
            gap[:, : operators.rank] -= exercise.states(self.krylov, self.basis, operators)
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
        for exercise, (rich, tail) in zip(self.training, self._traces, strict=True):
            gaps = lengths(self.gap(exercise, rich, operators))
            error, bound = max(error, gaps.max()), max(bound, (gaps + tail).max())
        if self.job.any_input:
            bound = max(bound, self._worst_gap(operators) + self.tail)
        return Reduction(operators, name, float(error), float(bound))

    def _worst_gap(self, operators: Operators) -> float:
        """Over all inputs in the box: that of its middle, plus the sum of the impulse responses."""
        job, rich = self.job, self.rich.operators

        def gap(inputs: Matrix, start: int = -1) -> Floats:
            exercise = Exercise(inputs, start)
            return self.gap(exercise, exercise.states(self.krylov, self.basis, rich), operators)

        middle = np.tile(job.box.mean(axis=0), (job.horizon, 1))
        starts = {each.start for each in self.training}
        worst, undisturbed = np.max([lengths(gap(middle, s)) for s in starts], axis=0), gap(middle)
        for impulse in np.diag(job.box[1] - middle[0]):
            worst += lengths(
                gap(np.vstack([middle[0] + impulse, middle[1:]])) - undisturbed
            ).cumsum()
        return float(worst.max())

    def _ordered(self, basis: Matrix, weights: Vector) -> tuple[Matrix, Vector]:
        """W in the order of the POD of the training runs, unless the user gave a basis."""
        operators = project(self.krylov, basis)[0]
        runs = (each.states(self.krylov, basis, operators) for each in self.training)
        factor = np.vstack([triangle(run) for run in runs])
        if self.job.spec.basis is not None:
            return basis, np.linalg.norm(factor, axis=0)
        # Directions that the training leaves out follow in the order of their reachability.
        ties = 1e-12 * (np.linalg.norm(factor) or 1) * np.diag(weights / (weights.max() or 1))
        _, values, modes = np.linalg.svd(np.vstack([factor, ties]), full_matrices=False)
        return signed(basis @ modes.T), values

    @cached_property
    def _projection_errors(self) -> Vector:
        squares = [(rich[:, ::-1] ** 2).cumsum(axis=1).max(axis=0) for rich, _ in self._traces]
        return np.asarray(np.sqrt(np.max(squares, axis=0)[::-1]))

    @cached_property
    def _allowed_radius(self) -> float:
        return stability.allowed_radius(self.krylov)

    @cached_property
    def _observability(self) -> Matrix:
        return stability.observability(self.rich.operators, 4 * self.job.horizon)

    @property
    def noise_only(self) -> RichModel:
        """The rich model as if nothing leaked: its tail is what no further vector can remove."""
        return replace(self.rich, residual=self.rich.residual[:0])
