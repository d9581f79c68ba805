"""Fits by least squares: to jittered points, to re-projected runs, and to recorded runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from romcert.arrays import Matrix, Parameters
from romcert.learning.polynomial import equations, terms
from romcert.learning.polynomial.frames import Projected
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import spread
from romcert.learning.polynomial.regression import BLOCK_ROWS, Regression
from romcert.learning.polynomial.sampling import JITTER, Sampler, TrainingRegion
from romcert.learning.polynomial.selection import Candidate
from romcert.learning.polynomial.terms import Family
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators

OVERSAMPLING = 3
"""Queries for each unknown. With fewer, the fit follows what no polynomial can."""
OFF_MANIFOLD = 1e-4
"""The share of the jitter that a lift's redundant variables keep. More biases their terms."""
THETAS = (0.0, 0.5, 1.0)
"""Explicit, midpoint and implicit: the schemes that solvers use."""
RIDGES = (*(10.0**-power for power in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12)), 0.0)
"""Strongest first: of two fits that are about as good, the first is chosen."""


def jittered(
    sampler: Sampler, monomials: Monomials, values: Parameters, region: TrainingRegion
) -> list[Candidate]:
    """For steps that are not polynomial: each form and ridge weight, from one set of queries."""
    problem, rank = sampler.problem, sampler.frame.rank
    # Far from the training, redundant variables such as q² leave the span of their modes.
    share = JITTER / 3 if len(sampler.frame.reference) > problem.size else JITTER
    points = region.jittered(OVERSAMPLING * len(monomials), problem.rng("jitter"), share)
    changes, attained = sampler(points, values), sampler.attainable(points)
    # Off a lift's manifold, the model is taught to return to it within a step.
    points = attained + OFF_MANIFOLD * (points - attained)
    changes += (attained - points)[:, :rank] / (problem.info.dt if problem.continuous else 1)
    candidates: list[Candidate] = []
    for theta in _thetas(problem):
        between = points + theta * np.pad(changes, [(0, 0), (0, points.shape[1] - rank)])
        name = f"jittered re-projection, theta = {theta:g}"
        candidates += _ridged(problem, Regression(monomials, between, changes), name, theta=theta)
    return candidates


def along_trajectories(
    sampler: Sampler, monomials: Monomials, values: Parameters
) -> list[Candidate]:
    """Peherstorfer's scheme: step, project, and step again from there. Runs go side by side."""
    problem = sampler.problem
    signals = [run.inputs for run in problem.training]
    starts = (run.initial_state[problem.observed] for run in problem.training)
    states = np.array([sampler.frame.compress(start) for start in starts])
    points, changes = [], []
    for k in range(max(map(len, signals))):
        going = [index for index, signal in enumerate(signals) if k < len(signal)]
        points.append(np.hstack([states[going], [signals[index][k] for index in going]]))
        changes.append(sampler(points[-1], values))
        states[going] += changes[-1] * (problem.info.dt if problem.continuous else 1)
    regression = Regression(monomials, np.vstack(points), np.vstack(changes))
    if not problem.form.ridge:
        regression.require_full_rank()
    name = "trajectory re-projection"
    if problem.form.ridge:
        return _ridged(problem, regression, name)
    return [Candidate(name, _operators(problem, regression, 0))]


@dataclass(frozen=True, eq=False)
class Inference:
    """Fits of one rank to recorded runs, which all have their inputs. They cost no queries."""

    problem: PolynomialProblem
    runs: list[Projected]
    rank: int

    def whole(self, families: set[Family], lag: int, name: str) -> Iterator[Candidate]:
        """Plain operator inference."""
        problem, theta = self.problem, self.problem.form.theta or 0.0
        base = terms.with_delays(terms.monomials(families, self.rank, problem.input_size), lag)
        variables, goals = equations.in_scheme(problem, *self._history(lag), theta)
        fit = self._regression(base, variables, goals, lag)
        yield from _ridged(problem, fit, name, lag=lag, parameters=problem.varied, theta=theta)

    def delays(self, markov: Operators, lag: int) -> Iterator[Candidate]:
        """Delay terms for what `markov`, frozen, leaves unexplained."""
        width = self.rank + markov.input_size
        variables, changes = self._history(lag)
        between = np.delete(variables, np.s_[width : width * (lag + 1)], axis=1)
        between[:, : self.rank] += markov.theta * changes
        for rows in np.array_split(np.arange(len(between)), -(-len(between) // BLOCK_ROWS)):
            changes[rows] -= markov.monomials(between[rows]) @ markov.coefficients.T
        delays = terms.with_delays(Monomials(width, ()), lag)
        fit = self._regression(delays, variables, changes, lag)
        name = f"delays fitted to the training runs, lag {lag}"
        for each in _ridged(self.problem, fit, name, lag=lag, parameters=markov.parameters):
            yield replace(each, operators=extended(markov, each.operators))

    def _history(self, lag: int) -> tuple[Matrix, Matrix]:
        """The variables of `Operators` at each recorded step, and the change of z in it."""
        variables, changes = [], []
        for run in self.runs:
            assert run.inputs is not None
            known, change = equations.of_steps(run.coordinates[:, : self.rank], run.inputs, lag)
            variables.append(equations.with_parameters(self.problem, known, run.parameters))
            changes.append(change)
        return np.vstack(variables), np.vstack(changes)

    def _regression(self, base: Monomials, variables: Matrix, goal: Matrix, lag: int) -> Regression:
        problem = self.problem
        scales = equations.shared_scales(variables, self.rank, problem.input_size, lag)
        return Regression(terms.times(base, _parameter_terms(problem)), variables, goal, scales)


def extended(markov: Operators, delays: Operators) -> Operators:
    """The sum of a model without memory and one that has only delay terms."""
    width = markov.rank + markov.input_size
    moved = tuple(
        tuple(i + width * delays.lag * (i >= width) for i in term)
        for term in markov.monomials.terms
    )
    monomials = Monomials(delays.monomials.variables, moved + delays.monomials.terms)
    coefficients = np.hstack([markov.coefficients, delays.coefficients])
    return replace(markov, monomials=monomials, coefficients=coefficients, lag=delays.lag)


def _parameter_terms(problem: PolynomialProblem) -> Monomials:
    """The highest degree, up to 2, that the distinct parameter values of the runs determine."""
    runs = problem.snapshots or spread(problem)
    settings = len({tuple(sorted(run.parameters.items())) for run in runs})
    options = (terms.complete(len(problem.varied), degree) for degree in (2, 1, 0))
    return next(each for each in options if len(each) <= settings)


def _thetas(problem: PolynomialProblem) -> tuple[float, ...]:
    if problem.continuous:
        return (0.0,)
    return THETAS if problem.form.theta is None else (problem.form.theta,)


def _ridged(problem: PolynomialProblem, fit: Regression, name: str, **form: Any) -> list[Candidate]:
    """One for each ridge weight to try. `form` holds further fields of `Operators`."""
    ridges = (problem.form.ridge,) if isinstance(problem.form.ridge, float) else RIDGES
    found = {f"{name}, ridge {each:g}": _operators(problem, fit, each, **form) for each in ridges}
    return [Candidate(*each, deficiency=fit.deficiency) for each in found.items()]


def _operators(problem: PolynomialProblem, fit: Regression, ridge: float, **form: Any) -> Operators:
    form |= {"input_size": problem.input_size, "continuous": problem.continuous}
    return Operators(fit.monomials, fit.coefficients(ridge), **form)
