"""Fits by least squares: to jittered points, to re-projected runs, and to recorded runs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from romcert.arrays import Matrix, Parameters
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.frames import Projected
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import spread
from romcert.learning.polynomial.regression import Regression
from romcert.learning.polynomial.sampling import JITTER, Sampler, TrainingRegion
from romcert.learning.polynomial.selection import Candidate
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators
from romcert.model.parameters import variables_of

OVERSAMPLING = 3
OFF_MANIFOLD = 1e-4
"""The share of the jitter that a lift's redundant variables keep. More biases their terms."""
THETAS = (0.0, 0.5, 1.0)
RIDGES = (*(10.0**-power for power in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12)), 0.0)
"""Strongest first: of two fits that are about as good, the first is chosen."""


def jittered(
    sampler: Sampler, region: TrainingRegion, monomials: Monomials, values: Parameters
) -> list[Candidate]:
    """For steps that are not polynomial: each form and ridge weight, from one set of queries."""
    problem, rank = sampler.problem, sampler.frame.rank
    # Far from the training, redundant variables such as q² leave the span of their modes.
    share = JITTER / 3 if len(sampler.frame.reference) > problem.size else JITTER
    points = region.jittered(OVERSAMPLING * len(monomials), problem.rng("jitter"), share)
    changes, attained = sampler(points, values), sampler.attainable(points)
    # Off a lift's manifold, the model is taught to return to it within a step.
    points = attained + OFF_MANIFOLD * (points - attained)
    changes += (attained - points)[:, :rank] / (problem.info.dt if problem.timing.continuous else 1)
    candidates: list[Candidate] = []
    for theta in _thetas(problem):
        between = points + theta * np.pad(changes, [(0, 0), (0, points.shape[1] - rank)])
        form = Operators(
            monomials,
            changes[:0],
            problem.info.input_size,
            theta=theta,
            continuous=problem.timing.continuous,
        )
        name = f"jittered re-projection, θ = {theta:g}"
        candidates += _ridged(problem, Regression(monomials, between, changes), form, name)
    return candidates


def along_trajectories(
    sampler: Sampler, monomials: Monomials, values: Parameters
) -> list[Candidate]:
    """Peherstorfer's scheme: step, project, and step again from there. Runs go side by side."""
    problem = sampler.problem
    signals = [trial.inputs for trial in problem.training]
    states = np.array(
        [sampler.frame.compress(t.initial_state[problem.observed]) for t in problem.training]
    )
    points, changes = [], []
    for k in range(max(map(len, signals))):
        going = [index for index, signal in enumerate(signals) if k < len(signal)]
        points.append(np.hstack([states[going], [signals[index][k] for index in going]]))
        changes.append(sampler(points[-1], values))
        states[going] += changes[-1] * (problem.info.dt if problem.timing.continuous else 1)
    regression = Regression(monomials, np.vstack(points), np.vstack(changes))
    if not problem.form.ridge:
        regression.require_full_rank()
    form = Operators(
        monomials, np.empty(0), problem.info.input_size, continuous=problem.timing.continuous
    )
    name = "trajectory re-projection"
    if problem.form.ridge:
        return list(_ridged(problem, regression, form, name))
    return [Candidate(name, replace(form, coefficients=regression.coefficients(0)))]


def to_recordings(
    problem: PolynomialProblem,
    runs: list[Projected],
    rank: int,
    base: Monomials,
    lag: int,
    name: str,
    *,
    strict: bool = False,
) -> Iterator[Candidate]:
    """Plain operator inference. With `strict`, rank deficiency needs a stated `ridge`."""
    monomials = terms.times(terms.with_delays(base, lag), parameter_terms(problem))
    for theta in (
        _thetas(problem) if problem.form.theta is not None or problem.timing.continuous else (0.0,)
    ):
        variables, changes = history(problem, runs, rank, lag)
        # A difference is the rate at the middle of its step, to second order.
        variables[:, :rank] += (0.5 if problem.timing.continuous else theta) * changes
        changes /= problem.info.dt if problem.timing.continuous else 1
        regression = Regression(
            monomials, variables, changes, shared_scales(problem, variables, rank, lag)
        )
        if strict and not problem.form.ridge:
            regression.require_full_rank()
        form = Operators(
            monomials,
            changes[:0],
            problem.info.input_size,
            lag,
            problem.varied,
            theta,
            problem.timing.continuous,
        )
        yield from _ridged(problem, regression, form, name)


def delays_to_recordings(
    problem: PolynomialProblem, runs: list[Projected], markov: Operators, lag: int
) -> Iterator[Candidate]:
    """Delay terms for what `markov`, frozen, leaves unexplained on the recorded runs."""
    rank, width = markov.rank, markov.rank + markov.input_size
    variables, changes = history(problem, runs, rank, lag)
    between = np.delete(variables, np.s_[width : width * (lag + 1)], axis=1)
    between[:, :rank] += markov.theta * changes
    for rows in np.array_split(np.arange(len(between)), -(-len(between) // 4096)):
        changes[rows] -= markov.monomials(between[rows]) @ markov.coefficients.T
    delays = Monomials(width * (lag + 1), tuple((i,) for i in range(width, width * (lag + 1))))
    monomials = terms.times(delays, parameter_terms(problem))
    regression = Regression(
        monomials, variables, changes, shared_scales(problem, variables, rank, lag)
    )
    form = Operators(monomials, changes[:0], markov.input_size, lag, markov.parameters)
    for each in _ridged(
        problem, regression, form, f"delays fitted to the training runs, lag {lag}"
    ):
        yield replace(each, operators=extended(markov, each.operators))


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


def history(
    problem: PolynomialProblem, runs: list[Projected], rank: int, lag: int
) -> tuple[Matrix, Matrix]:
    """The variables of `Operators` at each recorded step, and the change of z in it."""
    variables, changes = [], []
    for run in runs:
        assert run.inputs is not None
        states, steps = run.coordinates[:, :rank], len(run.inputs)
        padded = np.pad(np.hstack([states[:-1], run.inputs]), [(lag, 0), (0, 0)])
        setting = variables_of(
            problem.varied, {each.name: run.parameters[each.name] for each in problem.varied}
        )
        past = [padded[lag - back : lag - back + steps] for back in range(lag + 1)]
        variables.append(np.hstack([*past, np.tile(setting, (steps, 1))]))
        changes.append(np.diff(states, axis=0))
    return np.vstack(variables), np.vstack(changes)


def shared_scales(problem: PolynomialProblem, variables: Matrix, rank: int, lag: int) -> Matrix:
    """One scale for all modes, so that the ridge damps the small, poorly excited ones most."""
    width = rank + problem.info.input_size
    sizes = np.sqrt((variables[:, :width] ** 2).mean(axis=0))
    sizes[:rank] = sizes[:rank].max()
    return np.append(np.tile(sizes, lag + 1), np.ones(len(problem.varied)))


def parameter_terms(problem: PolynomialProblem) -> Monomials:
    """The highest degree, up to 2, that the distinct parameter values of the runs determine."""
    runs = problem.snapshots or spread(problem)
    settings = len({tuple(sorted(run.parameters.items())) for run in runs})
    options = (terms.complete(len(problem.varied), degree) for degree in (2, 1, 0))
    return next(each for each in options if len(each) <= settings)


def _thetas(problem: PolynomialProblem) -> tuple[float, ...]:
    if problem.timing.continuous:
        return (0.0,)
    return THETAS if problem.form.theta is None else (problem.form.theta,)


def _ridged(
    problem: PolynomialProblem, regression: Regression, form: Operators, name: str
) -> Iterator[Candidate]:
    for ridge in (problem.form.ridge,) if isinstance(problem.form.ridge, float) else RIDGES:
        operators = replace(form, coefficients=regression.coefficients(ridge))
        yield Candidate(f"{name}, ridge {ridge:g}", operators, deficiency=regression.deficiency)
