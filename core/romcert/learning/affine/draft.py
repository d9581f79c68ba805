"""The best model that the queries so far allow, and what more queries would gain."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.affine import stability
from romcert.learning.affine.evidence import Evidence, certify
from romcert.learning.affine.gaps import Gauge, WorstCase
from romcert.learning.affine.powers import gramian_factor
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.aims import Aim, Reached
from romcert.learning.balancing import balanced
from romcert.linalg import lengths, spectral_radius, triangle
from romcert.model.certificates.growth import GrowthBound
from romcert.model.certificates.two_level import RichModel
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
    reached: Reached

    @property
    def bound(self) -> float:
        return self.reached.state


@dataclass(frozen=True, eq=False)
class Draft:
    """`basis` is W, in Krylov coordinates. Its first columns are those of any smaller model."""

    problem: LinearProblem
    training: list[DraftRun]
    evidence: Evidence
    growth: GrowthBound
    basis: Matrix
    singular_values: Vector
    box: Matrix
    """The inputs in scope."""
    outputs: Matrix
    """C, in Krylov coordinates."""
    output_gains: Vector
    measured: Vector = field(default_factory=lambda: np.empty(0))
    _reductions: dict[int, Reduction] = field(default_factory=dict, init=False)
    _traced: dict[DraftRun, tuple[Matrix, Vector]] = field(default_factory=dict, init=False)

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

    @cached_property
    def aim(self) -> Aim:
        moves = [
            np.abs((rich - rich[0]) @ self.gauge.outputs.T).max(axis=0) for rich, _ in self._traces
        ]
        outputs = np.max(moves, axis=0)
        return Aim.of(self.problem, Reached(self.distance, outputs, outputs))

    def serving_outputs(self) -> "Draft":
        """With W in the order in which it carries the inputs to the outputs."""
        rich, horizon = self.rich.operators, self.problem.horizon
        sources = np.column_stack(
            [
                rich.constant,
                rich.input * self.problem.input_swing,
                self.basis.T @ self.evidence.starts[: len(self.basis)],
            ]
        )
        modes = balanced(gramian_factor(rich.linear, sources, horizon), self._watched)[0]
        return replace(self, basis=self.basis @ np.linalg.qr(modes, mode="complete")[0])

    def trace(self, run: DraftRun) -> tuple[Matrix, Vector]:
        """y and the tail. Those of a training run are kept."""
        if (found := self._traced.get(run)) is None:
            found = self.rich.trace(run.first(self.evidence, self.basis), run.inputs)
            if run in self.training:
                self._traced[run] = found
        return found

    @property
    def round_off(self) -> Vector:
        """Of evaluating a state: a constant, and a factor of the coordinates' norm."""
        # A sum of m terms errs by m ε. The rest covers unwhitening, and adding the reference.
        constant = 16 * EPS * self.problem.norm(np.abs(self.problem.reference))
        return np.array([constant, (self.basis.shape[1] + 32) * EPS])

    def gaps(self, run: DraftRun, rich: Matrix, operators: Operators, gauge: Gauge) -> Matrix:
        """The sizes of W y − V z."""
        return gauge.gaps(rich, partial(run.states, self.evidence, self.basis, operators))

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
            if self.problem.sizing.output_tolerance is not None:
                options += stability.stable_variants(
                    self.rich.operators, rank, self._watched, self._allowed_radius
                )
            tried = (self._try(operators, name) for name, operators in options)
            self._reductions[rank] = min(tried, key=lambda each: self.aim.excess(each.reached))
        return self._reductions[rank]

    def _try(self, operators: Operators, name: str) -> Reduction:
        error, bounds = 0.0, np.zeros(len(self._gains))
        for run, (rich, tail) in zip(self.training, self._traces, strict=True):
            sizes = self.gaps(run, rich, operators, self.gauge)
            error = max(error, sizes[:, 0].max())
            bounds = np.maximum(bounds, (sizes + np.outer(tail, self._gains)).max(axis=0))
        worst = np.full(len(bounds), np.inf)
        if self.problem.any_input or self.problem.sizing.output_tolerance is not None:
            worst = self._worst.gap(operators)
            if self.problem.any_input:
                bounds = np.maximum(bounds, worst + self.tail * self._gains)
            worst += self._worst.tail * self._gains
        return Reduction(
            operators, name, float(error), Reached(float(bounds[0]), bounds[1:], worst[1:])
        )

    @cached_property
    def _worst(self) -> WorstCase:
        runs = {each.start: each for each in self.training}.values()
        starts = [each.first(self.evidence, self.basis) for each in runs]
        return WorstCase(self.rich, self.box, self.problem.horizon, starts, self.gauge)

    @cached_property
    def _gains(self) -> Vector:
        return np.append(1, self.output_gains)

    @cached_property
    def gauge(self) -> Gauge:
        return Gauge(self.outputs @ self.basis)

    @cached_property
    def _watched(self) -> Matrix:
        """The factor of the observability Gramian, with the state and each output by its aim."""
        rows = np.vstack(
            [
                self.aim.state_weight * np.eye(self.basis.shape[1]),
                self.gauge.outputs * self.aim.output_weights[:, None],
            ]
        )
        return gramian_factor(
            self.rich.operators.linear.T, triangle(rows).T, self.problem.horizon
        ).T

    @property
    def _traces(self) -> list[tuple[Matrix, Vector]]:
        return [self.trace(each) for each in self.training]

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

    def noise_tail(self, run: DraftRun, rich: Matrix) -> Vector:
        """The tail as if nothing leaked, which no further vector can remove."""
        tight = replace(self.rich, residual=self.rich.residual[:0])
        return tight.tail_of(tight.sources(rich, run.inputs - tight.base_input))
