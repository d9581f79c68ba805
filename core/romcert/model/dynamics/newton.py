"""The compiled loop of an implicit polynomial, which solves each step by Newton's method."""

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics.caching import allocating
from romcert.model.dynamics.kernels import (
    CHANGE,
    FEATURES,
    NEWTON_ITERATIONS,
    Polynomial,
    ended_well,
    evaluate,
    hold,
    move,
    show_starts,
)
from romcert.model.dynamics.lanes import WIDTH, load, row, store, total, zeros
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import copy

RENEWAL = 100
"""Iterations that take as long as a new Jacobian and its inverse."""
NUMBERS, START, DEFECT, INVERSE = range(2, 6)
"""Further regions of a run's state. From the last on, each holds a column of the inverse."""
CREDIT = 0
"""Among the numbers: the iterations that the inverse may still waste."""


@allocating
def jacobian(dense: Matrix, runs: Indices, features: Vector) -> Matrix:
    """∂P/∂z at evaluated `features`, by the chain rule backwards through the runs."""
    weights, n = dense.T.copy(), len(dense)
    for run in range(len(runs) - 1, -1, -1):
        target, source, length, factor = runs[run]
        for j in range(length):
            for i in range(n):
                weights[source + j, i] += weights[target + j, i] * features[factor]
                weights[factor, i] += weights[target + j, i] * features[source + j]
    return weights[1 : 1 + n].T.copy()


@allocating
def _renew(dense: Matrix, runs: Indices, theta: float, state: Matrix) -> bool:
    """False if the slope of the defect has no inverse."""
    n = len(dense)
    slope = np.eye(n) - theta * jacobian(dense, runs, state[FEATURES])
    if not np.isfinite(slope).all() or np.linalg.slogdet(slope)[0] == 0:
        return False
    inverse = np.linalg.inv(slope)
    for i in range(n):
        for j in range(n):
            state[INVERSE + j, i] = inverse[i, j]
    state[NUMBERS, CREDIT] = RENEWAL
    return True


@inlined
def _find_defect(known: Polynomial, theta: float, n: int, state: Floats, run: int) -> None:
    """P(z + θ change) − change."""
    features, start = row(state, run, FEATURES), row(state, run, START)
    change, defect = row(state, run, CHANGE), row(state, run, DEFECT)
    for j in range(0, n, WIDTH):  # the start has the variables that share the last lane
        store(features, 1 + j, load(start, j, WIDTH) + load(change, j, WIDTH) * theta)
    evaluate(known, features, defect, 0)
    for j in range(0, n, WIDTH):
        store(defect, j, load(defect, j, WIDTH) - load(change, j, WIDTH))


@inlined
def _correct(n: int, state: Floats, run: int) -> tuple[float, float]:
    """Add the inverse times the defect to the change. Return the sizes of both."""
    change, defect = row(state, run, CHANGE), row(state, run, DEFECT)
    size = level = zeros(WIDTH)
    for j in range(0, n, WIDTH):
        even = odd = zeros(WIDTH)
        for i in range(0, n, 2):
            even += load(row(state, run, INVERSE + i), j, WIDTH) * defect[i]
            odd += load(row(state, run, INVERSE + i + 1), j, WIDTH) * defect[i + 1]
        moved = load(change, j, WIDTH) + (even + odd)
        store(change, j, moved)
        size, level = size + abs(even + odd), level + abs(moved)
    return total(size), total(level)


@allocating
def implicit(
    known: tuple[Polynomial, Matrix, float], state: Floats, inputs: Floats, reduced: Floats
) -> bool:
    """As `explicit`. From a step with no solution on, `reduced` is NaN."""
    polynomial, dense, theta = known
    (_, runs, lag), n = polynomial, reduced.shape[2]
    show_starts(state, reduced)
    for run in range(len(state)):
        z, start, numbers = (
            row(state, run, FEATURES, 1),
            row(state, run, START),
            row(state, run, NUMBERS),
        )
        for k in range(inputs.shape[1]):
            hold(state, run, inputs, reduced, k)
            copy(z, start, n + -n % WIDTH)
            previous, stale, extent = np.inf, numbers[CREDIT] <= 0, 0.0
            for i in range(n):
                extent += abs(start[i])
            for iteration in range(NEWTON_ITERATIONS + 1):
                _find_defect(polynomial, theta, n, state, run)
                failed = iteration == NEWTON_ITERATIONS
                if failed or (stale and not _renew(dense, runs, theta, state[run])):
                    reduced[run, k + 1 :] = np.nan
                    return False
                size, level = _correct(n, state, run)
                level += extent
                # What is left is about the correction times the rate at which they shrink.
                left = size * min(1.0, size / previous) if iteration else size
                # Round-off ends the convergence of an ill-conditioned step early.
                if left <= 1e-14 * level or (stale and previous / 2 <= size <= 1e-9 * level):
                    break
                stale, previous = not size < previous / 8, size
            # An old inverse costs iterations. It is renewed when they have cost as much as that.
            numbers[CREDIT] -= max(0, iteration - 2)
            copy(start, z, n)
            move(state, run, lag, inputs, reduced, k)
    return ended_well(inputs, reduced)
