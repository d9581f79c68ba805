"""The compiled loops. They trust their shapes and indices, which `Operators` has checked.

Indices are unsigned where it matters, or Numba tests each for a negative value.
"""

import numpy as np
from numba import njit

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.lanes import ROWS, multiply

NEWTON_ITERATIONS = 40


@njit(cache=True, inline="always")
def multiply_out(features: Floats, runs: Indices, width: int) -> None:
    """Fill in the higher monomials. Each feature is `width` neighbouring values."""
    for run in range(len(runs)):
        target, source = np.uint64(runs[run, 0] * width), np.uint64(runs[run, 1] * width)
        length, factor = np.uint64(runs[run, 2] * width), np.uint64(runs[run, 3] * width)
        if width == 1:
            value = features[factor]
            for i in range(length):
                features[target + i] = features[source + i] * value
        else:
            for start in range(np.uint64(0), length, np.uint64(width)):
                for i in range(np.uint64(width)):
                    features[target + start + i] = (
                        features[source + start + i] * features[factor + i]
                    )


@njit(cache=True, inline="always")
def _age(features: Floats, first: int, block: int, lag: int) -> None:
    """Move each of the newest `lag` blocks of variables one step into the past."""
    for i in range(first + block * lag - 1, first - 1, -1):
        features[np.uint64(i + block)] = features[np.uint64(i)]


@njit(cache=True, nogil=True)
def explicit(packed: Floats, runs: Indices, lag: int, inputs: Matrix, reduced: Matrix) -> None:
    """Fill `reduced[1:]` from `reduced[0]`."""
    n, p = reduced.shape[1], inputs.shape[1]
    features, change = np.zeros(packed.shape[1]), np.zeros(len(packed) * ROWS)
    features[0] = 1
    for i in range(n):
        features[1 + i] = reduced[0, i]
    for k in range(len(inputs)):
        for i in range(p):
            features[np.uint64(1 + n + i)] = inputs[k, i]
        multiply_out(features, runs, 1)
        multiply(packed, features, change)
        _age(features, 1, n + p, lag)
        for i in range(n):
            features[1 + i] += change[i]
            reduced[k + 1, i] = features[1 + i]


@njit(cache=True, nogil=True)
def explicit_batch(dense: Matrix, runs: Indices, lag: int, inputs: Floats, reduced: Floats) -> None:
    """The same for many runs at once, with one matrix product a step."""
    (width, steps, p), n = inputs.shape, reduced.shape[2]
    features, change = np.zeros((dense.shape[1], width)), np.empty((n, width))
    flat = features.reshape(-1)
    features[0] = 1
    features[1 : 1 + n] = reduced[:, 0].T
    for k in range(steps):
        for run in range(width):
            for i in range(p):
                features[1 + n + i, run] = inputs[run, k, i]
        multiply_out(flat, runs, width)
        np.dot(dense, features, change)
        _age(flat, width, (n + p) * width, lag)
        for i in range(n):
            for run in range(width):
                features[1 + i, run] += change[i, run]
        for run in range(width):
            for i in range(n):
                reduced[run, k + 1, i] = features[1 + i, run]


@njit(cache=True)
def evaluate(dense: Matrix, runs: Indices, features: Vector) -> Vector:
    """P, at the variables that `features` starts with."""
    multiply_out(features, runs, 1)
    return dense @ features


@njit(cache=True)
def jacobian(dense: Matrix, runs: Indices, features: Vector) -> Matrix:
    """∂P/∂z at filled `features`, by the chain rule backwards through the runs."""
    weights, n = dense.T.copy(), len(dense)
    for run in range(len(runs) - 1, -1, -1):
        target, source, length, factor = runs[run]
        for j in range(length):
            for i in range(n):
                weights[source + j, i] += weights[target + j, i] * features[factor]
                weights[factor, i] += weights[target + j, i] * features[source + j]
    return weights[1 : 1 + n].T.copy()


@njit(cache=True, nogil=True)
def implicit(
    dense: Matrix, runs: Indices, lag: int, theta: float, inputs: Matrix, reduced: Matrix
) -> None:
    """Solve each step by Newton's method. From a step with no solution on, `reduced` is NaN."""
    n, p = reduced.shape[1], inputs.shape[1]
    features, change, inverse = np.zeros(dense.shape[1]), np.zeros(n), np.eye(n)
    features[0], reduced[1:], stale = 1, np.nan, True
    for k in range(len(inputs)):
        features[1 + n : 1 + n + p] = inputs[k]
        previous = np.inf
        for _ in range(NEWTON_ITERATIONS):
            features[1 : 1 + n] = reduced[k] + theta * change
            defect = change - evaluate(dense, runs, features)
            if stale:
                slope = np.eye(n) - theta * jacobian(dense, runs, features)
                if not np.isfinite(slope).all() or np.linalg.slogdet(slope)[0] == 0:
                    return
                inverse = np.ascontiguousarray(np.linalg.inv(slope))
            correction = inverse @ defect
            change -= correction
            size, scale = np.abs(correction).max(), (np.abs(reduced[k]) + np.abs(change)).max()
            # Round-off ends the convergence of an ill-conditioned step early.
            if size <= 1e-14 * scale or (stale and previous / 2 <= size <= 1e-9 * scale):
                stale = False
                break
            stale, previous = not size < previous / 30, size
        else:
            return
        features[1 : 1 + n] = reduced[k]
        _age(features, 1, n + p, lag)
        reduced[k + 1] = reduced[k] + change


@njit(cache=True, nogil=True)
def accumulate(
    sources: Vector, rates: Vector, weights: Vector, feedback: float, sums: Vector, tail: Vector
) -> None:
    """Convolve `sources` with γ_l = Σ weights × rates^l, as positive recursions in `sums`.

    Source j grows by `feedback × (tail[j] + tail[j + 1])`. This fills `tail[1:]`.
    """
    margin = 1 - feedback * weights.sum()
    for j in range(len(sources)):
        total = 0.0
        for i in range(len(rates)):
            sums[i] = rates[i] * sums[i] + sources[j] + feedback * tail[j]
            total += weights[i] * sums[i]
        tail[j + 1] = total / margin if margin > 0 else np.inf
        for i in range(len(rates)):
            sums[i] += feedback * tail[j + 1]
