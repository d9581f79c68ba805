"""The compiled loops. They trust their shapes and indices, which `Operators` has checked.

Indices are unsigned where it matters, or Numba tests each for a negative value.
"""

import numpy as np
from numba import njit

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.lanes import ROWS, WIDTH, multiply, product, scale

NEWTON_ITERATIONS = 40
BLOCK = 32
"""Runs that share one matrix product. Their features stay in the cache."""


@njit(cache=True, inline="always")
def multiply_out(features: Vector, runs: Indices) -> None:
    """Fill in the higher monomials. A run spills into the next, and the last into spare entries."""
    for run in range(len(runs)):
        scale(features, runs[run, 0], runs[run, 1], runs[run, 2], features[np.uint64(runs[run, 3])])


@njit(cache=True, inline="always")
def _multiply_out_block(features: Vector, runs: Indices) -> None:
    """The same where each feature is `BLOCK` neighbouring values."""
    for run in range(len(runs)):
        for j in range(runs[run, 2]):
            target, source = (runs[run, 0] + j) * BLOCK, (runs[run, 1] + j) * BLOCK
            for i in range(0, BLOCK, WIDTH):
                product(features, target + i, source + i, runs[run, 3] * BLOCK + i)


@njit(cache=True, inline="always")
def _age(features: Floats, first: int, block: int, lag: int) -> None:
    """Move each of the newest `lag` blocks of variables one step into the past."""
    for i in range(first + block * lag - 1, first - 1, -1):
        features[np.uint64(i + block)] = features[np.uint64(i)]


@njit(cache=True, nogil=True)
def explicit(packed: Floats, runs: Indices, lag: int, inputs: Matrix, reduced: Matrix) -> None:
    """Fill `reduced[1:]` from `reduced[0]`."""
    n, p = reduced.shape[1], inputs.shape[1]
    features, change = np.zeros(packed.shape[1] + WIDTH), np.zeros(len(packed) * ROWS)
    features[0] = 1
    for i in range(n):
        features[1 + i] = reduced[0, i]
    for k in range(len(inputs)):
        for i in range(p):
            features[np.uint64(1 + n + i)] = inputs[k, i]
        multiply_out(features, runs)
        multiply(packed, features, change, k % 2 == 1)
        _age(features, 1, n + p, lag)
        for i in range(n):
            features[1 + i] += change[i]
            reduced[k + 1, i] = features[1 + i]


@njit(cache=True, nogil=True)
def explicit_batch(dense: Matrix, runs: Indices, lag: int, inputs: Floats, reduced: Floats) -> None:
    """The same for up to `BLOCK` runs at once, with one matrix product a step."""
    (count, steps, p), n = inputs.shape, reduced.shape[2]
    memory, change = np.zeros(dense.shape[1] * BLOCK + 8), np.empty((n, BLOCK))
    aligned = -np.int64(memory.ctypes.data) // 8 % 8  # to a cache line
    flat = memory[aligned : aligned + dense.shape[1] * BLOCK]
    features = flat.reshape((-1, BLOCK))
    features[0] = 1
    features[1 : 1 + n, :count] = reduced[:, 0].T
    for k in range(steps):
        for run in range(count):
            for i in range(p):
                features[1 + n + i, run] = inputs[run, k, i]
        _multiply_out_block(flat, runs)
        np.dot(dense, features, change)
        _age(flat, BLOCK, (n + p) * BLOCK, lag)
        for i in range(n):
            for run in range(BLOCK):
                features[1 + i, run] += change[i, run]
        for run in range(count):
            for i in range(n):
                reduced[run, k + 1, i] = features[1 + i, run]


@njit(cache=True)
def evaluate(dense: Matrix, runs: Indices, features: Vector) -> Vector:
    """P, at the variables that `features` starts with. It needs `WIDTH` spare entries."""
    multiply_out(features, runs)
    return dense @ features[: dense.shape[1]]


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
    features, change, inverse = np.zeros(dense.shape[1] + WIDTH), np.zeros(n), np.eye(n)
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
            size, level = np.abs(correction).max(), (np.abs(reduced[k]) + np.abs(change)).max()
            # Round-off ends the convergence of an ill-conditioned step early.
            if size <= 1e-14 * level or (stale and previous / 2 <= size <= 1e-9 * level):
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
