"""The rows of a fit to recorded runs: each step's variables, and what they should give."""

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.learning.polynomial.problem import PolynomialProblem


def with_delays(steps: Matrix, lag: int) -> Matrix:
    """Each row from row `lag` on, beside the `lag` rows before it, the latest first."""
    return np.hstack([steps[lag - back : len(steps) - back] for back in range(lag + 1)])


def of_steps(states: Matrix, inputs: Matrix, lag: int) -> tuple[Matrix, Matrix]:
    """z and u of each step with their delays, which are zero before the run, and z's change."""
    padded = np.pad(np.hstack([states[:-1], inputs]), [(lag, 0), (0, 0)])
    return with_delays(padded, lag), np.diff(states, axis=0)


def in_scheme(
    problem: PolynomialProblem, variables: Matrix, changes: Matrix, theta: float
) -> tuple[Matrix, Matrix]:
    """With z at the share `theta` of each step or, in continuous time, with rates for changes."""
    # A difference is the rate at the middle of its step, to second order.
    share, duration = (0.5, problem.info.dt) if problem.continuous else (theta, 1.0)
    within = variables.copy()
    within[:, : changes.shape[1]] += share * changes
    return within, changes / duration


def with_parameters(problem: PolynomialProblem, variables: Matrix, values: Parameters) -> Matrix:
    """With a further column for each parameter that varies."""
    design = [each.variable(values[each.name]) for each in problem.varied]
    return np.hstack([variables, np.tile(design, (len(variables), 1))])


def shared_scales(variables: Matrix, rank: int, inputs: int, lag: int) -> Vector:
    """One scale for all modes, so that the ridge damps the small, poorly excited ones most."""
    sizes = np.sqrt((variables[:, : rank + inputs] ** 2).mean(axis=0))
    sizes[:rank] = sizes[:rank].max()
    dynamic = np.tile(sizes, lag + 1)
    return np.append(dynamic, np.ones(variables.shape[1] - len(dynamic)))
