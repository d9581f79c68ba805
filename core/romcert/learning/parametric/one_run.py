"""A site from a single run that stirs all inputs: a regression of each state on the one before."""

from contextlib import suppress

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.parametric.sites import Site, largest_errors, step_courses
from romcert.learning.problem import Problem
from romcert.learning.responses.experiments import with_outputs
from romcert.learning.responses.measured import Run, rounding_of
from romcert.learning.responses.realisation import FINEST
from romcert.linalg import least_squares, lengths
from romcert.model.dynamics import Operators

STEPS_EACH = 3
"""For each unknown of the regression. With fewer, a good fit would say little of other inputs."""
ORDERS = 6
"""Tried, from the number of modes that stand above the rounding down to half of it."""


def rounding_in(problem: Problem, run: Run) -> Vector:
    return with_outputs(problem, rounding_of([run.values[:, : problem.size]]), rss=True)


def identified(problem: Problem, values: dict[str, float], run: Run) -> tuple[Site, Vector] | None:
    """With the largest errors that it leaves in the run. Nothing vouches for it: it only trains."""
    size, rounding = problem.size, rounding_in(problem, run)
    changes = run.values[:, :size] - problem.reference
    scaled = changes / (rounding[:size] + FINEST * np.abs(changes).max() + 1e-300)
    left, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    seen = int((sizes > 0.7 * (len(scaled) ** 0.5 + size**0.5)).sum())  # rounding reaches 0.58
    if (top := min(seen, len(run.inputs) // STEPS_EACH - 1 - problem.input_size)) < 1:
        return None
    shares = (run.inputs - problem.base_input) / problem.input_swing
    found = list[tuple[float, Operators, Matrix]]()
    for order in np.unique(np.linspace(top / 2, top, ORDERS).round().clip(1).astype(int)):
        operators = _regressed(left[:, :order], shares)
        with suppress(Diverged), np.errstate(over="ignore", invalid="ignore"):
            states = operators.simulate(np.zeros(order), shares)
            if np.abs(states).max() < 2:  # the columns that it follows have unit length
                misfit = np.linalg.norm(scaled - states @ least_squares(states, scaled))
                found.append((float(misfit), operators, states))
    if not found:
        return None
    _, operators, states = min(found, key=lambda each: each[0])
    shapes = least_squares(states, changes)
    left_over = largest_errors(problem, with_outputs(problem, changes - states @ shapes))
    courses, doubt = step_courses(operators, problem.horizon), np.zeros((3, len(left_over)))
    return Site(values, courses, shapes, rounding, doubt, run), left_over


def _regressed(states: Matrix, inputs: Matrix) -> Operators:
    known = np.column_stack([np.ones(len(inputs)), inputs, states[:-1]])
    sizes = np.where(known.any(axis=0), lengths(known.T), np.inf)  # an input may have one value
    step = least_squares(known / sizes, states[1:]).T / sizes
    constant, gains, linear = np.split(step, [1, 1 + inputs.shape[1]], axis=1)
    return Operators.affine(linear, gains, constant[:, 0])
