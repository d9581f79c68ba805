"""Least squares for one kind of model, on stretches of stored runs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from romcert.arrays import Matrix
from romcert.learning.polynomial import equations, terms
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.regression import Regression
from romcert.learning.polynomial.terms import Family
from romcert.learning.snapshots import sampled
from romcert.learning.snapshots.folds import Fold, Study
from romcert.learning.snapshots.stretches import Follower, Stretch
from romcert.linalg import least_squares
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators

MOST_ROWS = 50_000
"""Steps in one regression. More average little further noise away, so they are thinned."""


@dataclass(frozen=True, eq=False)
class Shape:
    """A kind of model, at any rank."""

    study: Study
    families: set[Family]
    power: int
    """The degree in the parameters."""
    lag: int
    under_way: bool
    """The runs did not start at rest, so their first steps serve only as a history."""
    sampled: bool = False
    """The inputs were not held through each step, but sampled at its start."""

    @property
    def problem(self) -> PolynomialProblem:
        return self.study.modes.problem

    @property
    def degree(self) -> int:
        return max(map(sum, self.families))

    @property
    def warm_up(self) -> int:
        return self.lag * self.under_way

    def unknowns(self, rank: int) -> int:
        inputs = self.problem.input_size
        own = terms.count(self.families, rank, inputs) + self.lag * (rank + inputs)
        return own * terms.nodes(len(self.problem.varied), self.power)


@dataclass(frozen=True)
class Setting:
    theta: float
    ridge: float


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits of one shape and rank. Those that differ only in their ridge share a factorisation."""

    shape: Shape
    rank: int
    _regressions: dict[tuple[Fold, float], Regression] = field(default_factory=dict)

    def fit(self, fold: Fold, setting: Setting) -> Follower:
        problem = self.shape.problem
        coefficients = self.regression(fold, setting.theta).coefficients(setting.ridge)
        form = problem.input_size, self.shape.lag, problem.varied, setting.theta, problem.continuous
        operators = Operators(self._monomials, coefficients, *form)
        if self.shape.sampled:
            operators = self._in_samples.of(operators)
        return Follower(operators, problem.info.dt, self.shape.warm_up)

    def regression(self, fold: Fold, theta: float) -> Regression:
        if (fold, theta) not in self._regressions:
            problem, rank = self.shape.problem, self.rank
            sides = zip(*(self._equations(each, theta) for each in fold.kept), strict=True)
            variables, goals = map(np.vstack, sides)
            scales = equations.shared_scales(variables, rank, problem.input_size, self.shape.lag)
            rows = slice(None, None, -(-len(goals) // MOST_ROWS))
            found = Regression(self._monomials, variables[rows], goals[rows], scales)
            self._regressions[fold, theta] = found
        return self._regressions[fold, theta]

    def past(self, follower: Follower) -> Matrix:
        """The z and u before the first run from which the model takes that run's first steps."""
        run, lag, rank = self.shape.study.runs[0], self.shape.lag, self.rank
        operators, start = follower.stepping(run), run.coordinates[0, :rank]
        steps = np.hstack([run.coordinates[:lag, :rank], run.inputs[:lag]])
        past = np.tile(steps[0], (lag, 1))
        changes = np.diff(run.coordinates[: lag + 1, :rank], axis=0)
        variables = equations.with_delays(np.vstack([past, steps]), lag)
        variables[:, :rank] += operators.theta * changes
        missed = changes - operators.monomials(variables) @ operators.coefficients.T
        # Step k sees the state j + 1 steps before the start through the delay k + j + 1.
        delays = operators.dense[:, 1:][:, steps.shape[1] : steps.shape[1] * (lag + 1)]
        by_delay = np.pad(delays.reshape(rank, lag, -1)[:, :, :rank], [(0, 0), (0, lag), (0, 0)])
        gains = np.vstack([by_delay[:, k : k + lag].reshape(rank, -1) for k in range(lag)])
        past[:, :rank] = start + least_squares(gains, missed.reshape(-1, 1)).reshape(lag, rank)
        return past

    @cached_property
    def _monomials(self) -> Monomials:
        shape, problem = self.shape, self.shape.problem
        base = terms.monomials(shape.families, self.rank, problem.input_size)
        powers = terms.complete(len(problem.varied), shape.power)
        return terms.times(terms.with_delays(base, shape.lag), powers)

    @cached_property
    def _in_samples(self) -> sampled.Substitution:
        return sampled.Substitution(self._monomials, self.rank, self.shape.problem.input_size)

    def _equations(self, stretch: Stretch, theta: float) -> tuple[Matrix, Matrix]:
        """The variables of `Operators` at each step, and what the polynomial should give there."""
        run, problem, rank, lag = stretch.run, self.shape.problem, self.rank, self.shape.lag
        if slopes := run.slopes:
            inside = (stretch.first <= slopes.steps) & (slopes.steps <= stretch.last)
            variables = np.hstack([slopes.coordinates[inside, :rank], slopes.inputs[inside]])
            goals = slopes.rates[inside, :rank]
        else:
            inputs = sampled.at_middles(run.inputs) if self.shape.sampled else run.inputs
            variables, changes = equations.of_steps(run.coordinates[:, :rank], inputs, lag)
            steps = slice(max(stretch.first, self.shape.warm_up), stretch.last)
            variables, goals = equations.in_scheme(problem, variables[steps], changes[steps], theta)
        return equations.with_parameters(problem, variables, run.recording.parameters), goals
