"""The best model that the queries so far allow, and what more queries would gain."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from romcert.arrays import EPS, Floats, Indices, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.affine import stability
from romcert.learning.affine.evidence import Evidence, certify
from romcert.learning.affine.powers import FEWEST_TIMES, gramian_factor, responses_at, spaced_times
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.aims import Aim, Reached
from romcert.learning.balancing import balanced
from romcert.linalg import lengths, signed, spectral_radius, triangle
from romcert.model.certificates.growth import GrowthBound
from romcert.model.certificates.two_level import RichModel
from romcert.model.dynamics.polynomial import Operators

KEPT = 2**23
"""Values of the responses to impulses: 64 MB. Beyond them, a sample stands for the steps up to
the next, which overstates a decaying response a little."""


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
            np.abs((rich - rich[0]) @ self._observed.T).max(axis=0) for rich, _ in self._traces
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

    def trace(self, run: DraftRun, rich: RichModel) -> tuple[Matrix, Vector]:
        """y and the tail."""
        return rich.trace(run.first(self.evidence, self.basis), run.inputs)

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
            sizes = self._sizes(self.gap(run, rich, operators))
            error = max(error, sizes[:, 0].max())
            bounds = np.maximum(bounds, (sizes + np.outer(tail, self._gains)).max(axis=0))
        worst = np.full(len(bounds), np.inf)
        if self.problem.any_input or self.problem.sizing.output_tolerance is not None:
            worst = self._worst_gap(operators)
            bounds = (
                np.maximum(bounds, worst + self.tail * self._gains)
                if self.problem.any_input
                else bounds
            )
            worst += self._worst_tail * self._gains
        return Reduction(
            operators, name, float(error), Reached(float(bounds[0]), bounds[1:], worst[1:])
        )

    @cached_property
    def _middles(self) -> list[tuple[DraftRun, Matrix]]:
        """The middle input from each start. Any run in scope is one of them, plus impulses."""
        middle = np.tile(self.box.mean(axis=0), (self.problem.horizon, 1))
        runs = [DraftRun(middle, start) for start in sorted({each.start for each in self.training})]
        return [(run, run.states(self.evidence, self.basis, self.rich.operators)) for run in runs]

    @cached_property
    def _times(self) -> Indices:
        """The steps after an impulse at which its response is kept."""
        affordable = KEPT // max(1, self.problem.input_size * self.basis.shape[1])
        return spaced_times(self.problem.horizon - 1, max(affordable, FEWEST_TIMES))

    def _impulses_of(self, operators: Operators) -> Floats:
        halves = np.diff(self.box, axis=0) / 2
        return responses_at(operators.linear, operators.input * halves, self._times).swapaxes(0, 1)

    @cached_property
    def _impulses(self) -> Floats:
        return self._impulses_of(self.rich.operators)

    def _added_up(self, sizes: Floats) -> Floats:
        """At each step, the sum so far of sizes that are known at `_times`."""
        every = np.repeat(sizes, np.diff(self._times, append=self.problem.horizon), axis=0)
        return np.concatenate([0 * sizes[:1], every.cumsum(axis=0)])

    def _worst_gap(self, operators: Operators) -> Vector:
        """Under any input in scope: of the state, and of each output."""
        try:
            own = self._impulses_of(operators)
        except Diverged:
            return np.full(len(self._gains), 1e100)
        middles = [self._sizes(self.gap(run, rich, operators)) for run, rich in self._middles]
        sizes, missing = (
            np.zeros((len(self._times), len(self._gains))),
            self.basis.shape[1] - operators.rank,
        )
        for rich, reduced in zip(self._impulses, own, strict=True):
            sizes += self._sizes(rich - np.pad(reduced, [(0, 0), (0, missing)]))
        return np.asarray((np.max(middles, axis=0) + self._added_up(sizes)).max(axis=0))

    @cached_property
    def _worst_tail(self) -> float:
        """Under any input in scope. Its sources are norms, so those of all impulses add up."""
        rich, base = self.rich, self.evidence.base_input
        middles = [rich.sources(states, run.inputs - base) for run, states in self._middles]
        first, later = 0.0, np.zeros(len(self._times))
        for index, response in enumerate(self._impulses):
            pulse = np.zeros((len(response) + 1, len(base)))
            pulse[0, index] = (self.box[1, index] - self.box[0, index]) / 2
            states = np.vstack([0 * response[0], response, response[-1]])
            sources = rich.sources(states, pulse, constant=False)
            first, later = first + sources[0], later + sources[1:]
        worst = np.max(middles, axis=0) + first + self._added_up(later)[:-1]
        return float(rich.tail_of(worst).max())

    @cached_property
    def _observed(self) -> Matrix:
        return self.outputs @ self.basis

    @cached_property
    def _gains(self) -> Vector:
        return np.append(1, self.output_gains)

    def _sizes(self, gap: Matrix) -> Matrix:
        return np.column_stack([lengths(gap), np.abs(gap @ self._observed.T)])

    @cached_property
    def _watched(self) -> Matrix:
        """The factor of the observability Gramian, with the state and each output by its aim."""
        rows = np.vstack(
            [
                self.aim.state_weight * np.eye(self.basis.shape[1]),
                self._observed * self.aim.output_weights[:, None],
            ]
        )
        return gramian_factor(
            self.rich.operators.linear.T, triangle(rows).T, self.problem.horizon
        ).T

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
