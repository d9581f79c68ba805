"""Choose among fitted models by rolling them out. A small residual alone proves nothing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.errors import Diverged, OutOfReach
from romcert.learning.polynomial.frames import Projected
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.linalg import spectral_radius
from romcert.model.dynamics.polynomial import Operators

FOLDS = 4
"""Each costs a fit of every candidate, and four keep most runs in each fit."""
LARGEST_COMPANION = 1000
"""Rows of a companion matrix whose eigenvalues take about a second."""
MUST_GAIN = 0.97
"""A later, more elaborate candidate must bring the error down to this share. Less is chance."""


class Unstable(OutOfReach):
    """No candidate survives its rollouts."""


@dataclass(frozen=True, eq=False)
class Candidate:
    method: str
    operators: Operators
    exact: bool = False
    evidence: str = "It approximates the step, and was chosen by validation rollouts."
    error: float | None = None
    """Relative, on the validation runs."""
    deficiency: str | None = None
    """What its data leave undetermined."""


def is_poor(error: float | None, projection_error: float) -> bool:
    """Whether a model is far off, and its dynamics rather than its basis are to blame."""
    # Good models err by up to twice the projection, and 1% serves most uses anyway.
    return (error or 0) > max(3 * projection_error, 0.01)


def fixed_at(operators: Operators, values: Parameters) -> Operators:
    """`values` may hold parameters that these operators do not depend on."""
    return operators.at({each.name: values[each.name] for each in operators.parameters})


def rollout(
    operators: Operators, start: Vector, inputs: Matrix, values: Parameters, dt: float
) -> Matrix:
    """Infinite throughout if it diverges."""
    try:
        return _discrete(operators, values, dt).simulate(start, inputs)
    except Diverged:
        return np.full((len(inputs) + 1, len(start)), np.inf)


def _discrete(operators: Operators, values: Parameters, dt: float) -> Operators:
    """A continuous model is scored by the midpoint rule, since that runs in the compiled kernel."""
    fixed = fixed_at(operators, values)
    if not fixed.continuous:
        return fixed
    return replace(fixed, coefficients=dt * fixed.coefficients, theta=0.5, continuous=False)


class RolloutScorer:
    def __init__(self, problem: PolynomialProblem, runs: list[Projected], rank: int) -> None:
        self._problem, self.rank, self._dt = problem, rank, problem.info.dt
        self.runs = [run for run in runs if run.inputs is not None]
        self._missed = sum(float(run.missed(rank).sum()) for run in self.runs)
        self._total = sum(float(run.missed(0).sum()) for run in self.runs) or 1.0

    @property
    def projection_error(self) -> float:
        return float(np.sqrt(self._missed / self._total))

    def scored(self, candidate: Candidate) -> Candidate:
        if candidate.error is not None or not self.runs:
            return candidate
        return replace(candidate, error=self._relative(self._squares(candidate, self.runs)))

    def cross_validated(
        self, fit: Callable[[list[Projected]], Iterable[Candidate]], training: list[Projected]
    ) -> list[Candidate]:
        """Fits to `training`, scored also on each run by the same kind of fit made without it.

        That score alone overrates timid fits, since leaving out an extreme run forces them all to
        extrapolate. So the error is its geometric mean with the error of the fit itself.
        """
        candidates = [self.scored(each) for each in fit(training)]
        others = [run for run in self.runs if run not in training]
        squares = np.array([self._squares(each, others) for each in candidates])
        for kept, held_out in _folds(training):
            squares += [self._squares(each, held_out) for each in fit(kept)]
        return [
            replace(each, error=(self._relative(total) * (each.error or 1e-300)) ** 0.5)
            for each, total in zip(candidates, squares, strict=True)
        ]

    def best(self, candidates: Iterable[Candidate]) -> Candidate:
        """The first, simplest one that is about as good as any, among those that are stable."""
        scored = [each for each in map(self.scored, candidates) if (each.error or 0) < np.inf]
        while scored:
            lowest = min(each.error or 0 for each in scored)
            choice = next(each for each in scored if MUST_GAIN * (each.error or 0) <= lowest)
            if self._stable(choice):
                return choice
            scored.remove(choice)
        raise Unstable(
            f"Every model of rank {self.rank} is unstable or diverges on the training runs. "
            "Try another `rank`, `degree` or `lag`."
        )

    @np.errstate(over="ignore")
    def _squares(self, candidate: Candidate, runs: list[Projected]) -> float:
        squares = 0.0
        for run in runs:
            assert run.inputs is not None
            states = self._rollout(candidate.operators, run, run.inputs)
            squares += float(((states - run.coordinates[:, : self.rank]) ** 2).sum())
            # A hundred times the motion is a divergence that has not yet overflowed.
            if not squares < 1e4 * self._total:
                return np.inf
        return squares

    def _relative(self, squares: float) -> float:
        return float(np.sqrt((squares + self._missed) / self._total))

    def _stable(self, candidate: Candidate) -> bool:
        """A linear model by its eigenvalues; any other on inputs that it was not fitted to."""
        if candidate.operators.degree <= 1:
            values = [run.parameters for run in self.runs] or [self._problem.middle_parameters]
            growth = max(
                radius_of(_discrete(candidate.operators, each, self._dt)) for each in values
            )
            # A conserved quantity has the eigenvalue 1, up to the round-off of the fit.
            return growth <= 1 + 1e-10 or self._solver_grows
        if candidate.exact:
            return True
        # Inputs 40% stronger cannot take a sound model five times as far.
        reach = 5 * max((np.abs(run.coordinates).max() for run in self.runs), default=0)
        rollouts = (self._rollout(candidate.operators, *each) for each in self._unseen_inputs())
        return all(np.abs(states).max() <= reach for states in rollouts)

    def _unseen_inputs(self) -> Iterator[tuple[Projected, Matrix]]:
        """Each run with a weaker and a stronger input, and with one that turns into another's."""
        for run, other in zip(self.runs, self.runs[1:] + self.runs[:1], strict=True):
            assert run.inputs is not None
            assert other.inputs is not None
            steps = min(len(run.inputs), len(other.inputs))
            blend = np.linspace(0, 1, steps)[:, None]
            mixed = (1 - blend) * run.inputs[:steps] + blend * other.inputs[:steps]
            for inputs in (0.6 * run.inputs, 1.4 * run.inputs, mixed) if mixed.size else ():
                yield run, np.clip(inputs, *self._problem.box)

    @property
    def _solver_grows(self) -> bool:
        """Whether a run ends far above its first half, as only an unstable model can."""
        sizes = (np.sqrt(run.missed(0)) for run in self.runs)
        # Steady heating only doubles in the second half.
        return any(each[-1] > 3 * each[: len(each) // 2 + 1].max() for each in sizes)

    def _rollout(self, operators: Operators, run: Projected, inputs: Matrix) -> Matrix:
        return rollout(operators, run.coordinates[0, : self.rank], inputs, run.parameters, self._dt)


def _folds(runs: list[Projected]) -> Iterator[tuple[list[Projected], list[Projected]]]:
    """What to fit to, and what to score on. A single run is fitted without its last third."""
    if len(runs) == 1:
        yield [runs[0].first(-(-2 * (len(runs[0].outside) - 1) // 3))], runs
        return
    for fold in range(count := min(FOLDS, len(runs))):
        yield [run for i, run in enumerate(runs) if i % count != fold], runs[fold::count]


def radius_of(operators: Operators) -> float:
    """The spectral radius of the companion matrix."""
    n = operators.rank
    if n * operators.lag > LARGEST_COMPANION:
        return _growth_rate(operators)
    companion = np.eye(n * (operators.lag + 1), k=-n)
    companion[:n] = np.hstack([operators.linear, *operators.delays[:, :, :n]])
    return spectral_radius(companion)


def _growth_rate(operators: Operators) -> float:
    """The same from a long free response, where the eigenvalues would take too long."""
    free = operators.coefficients * (operators.monomials.table[:, 0] >= 0)
    # Ten memories in each quarter let the start die away.
    inputs = np.zeros((40 * operators.lag, operators.input_size))
    try:
        run = replace(operators, coefficients=free).simulate(np.ones(operators.rank), inputs)
    except Diverged:
        return np.inf
    *_, before, last = (np.abs(part).max() for part in np.array_split(run, 4))
    return float((last / before) ** (4 / len(run))) if before else 0.0
