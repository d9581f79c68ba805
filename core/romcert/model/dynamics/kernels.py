"""The compiled loops. They trust their shapes and indices, which `Operators` has checked.

Indices are unsigned where it matters, or Numba tests each for a negative value.
"""

import numpy as np
from numba import njit

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.lanes import WIDTH, load, store, total, zeros

NEWTON_ITERATIONS = 40
"""Newton's method needs under ten if a solution is near. The rest is for a poor first guess."""
RENEWAL = 100
"""Iterations that take as long as a new Jacobian and its inverse."""
ROWS = 5
"""Rows of a product in flight. With more, their sums would not fit in sixteen registers."""
BLOCK = 2 * WIDTH
"""Runs that step side by side."""
SHORT = 4
"""Monomials to multiply out at once. Most runs of the schedule are short."""


@compiled
def aligned_zeros(size: int) -> Vector:
    """Starting on a cache line, so that no lane lies across two."""
    memory = np.zeros(size + 8)
    return memory[-np.int64(memory.ctypes.data) // 8 % 8 :][:size]


@njit(inline="always")
def _multiply_out(features: Vector, runs: Indices) -> None:
    """Fill in the higher monomials. A run spills into the next, and the last into spare entries."""
    for run in range(len(runs)):
        target, source, factor = runs[run, 0], runs[run, 1], features[np.uint64(runs[run, 3])]
        for j in range(0, runs[run, 2], SHORT):
            store(features, target + j, load(features, source + j, SHORT) * factor)


@njit(inline="always")
def _multiply_out_block(features: Vector, runs: Indices) -> None:
    """The same where each feature is `BLOCK` neighbouring values."""
    for run in range(len(runs)):
        target, source = runs[run, 0] * BLOCK, runs[run, 1] * BLOCK
        factor = load(features, runs[run, 3] * BLOCK, BLOCK)
        for j in range(0, runs[run, 2] * BLOCK, BLOCK):
            store(features, target + j, load(features, source + j, BLOCK) * factor)


@njit(inline="always")
def multiply(padded: Matrix, row: int, features: Vector, out: Vector) -> None:
    """`ROWS` entries of `out = padded @ features`."""
    columns = padded.shape[1]
    a = b = c = d = e = zeros(WIDTH)
    for j in range(0, columns, WIDTH):
        x, at = load(features, j, WIDTH), row * columns + j
        a += x * load(padded, at, WIDTH)
        b += x * load(padded, at + columns, WIDTH)
        c += x * load(padded, at + 2 * columns, WIDTH)
        d += x * load(padded, at + 3 * columns, WIDTH)
        e += x * load(padded, at + 4 * columns, WIDTH)
    for i, entry in enumerate((total(a), total(b), total(c), total(d), total(e))):
        out[np.uint64(row + i)] = entry


@njit(inline="always")
def multiply_block(padded: Matrix, row: int, features: Vector, out: Vector) -> None:
    """The same where each entry of `features` and `out` is `BLOCK` neighbouring values."""
    a = b = c = d = e = zeros(BLOCK)
    for j in range(padded.shape[1]):
        x = load(features, j * BLOCK, BLOCK)
        a += x * padded[row, j]
        b += x * padded[row + 1, j]
        c += x * padded[row + 2, j]
        d += x * padded[row + 3, j]
        e += x * padded[row + 4, j]
    for i, entry in enumerate((a, b, c, d, e)):
        store(out, (row + i) * BLOCK, entry)


@compiled
def evaluate(padded: Matrix, runs: Indices, features: Vector, out: Vector) -> None:
    """P, at the variables that `features` starts with. It needs `SHORT` spare entries."""
    _multiply_out(features, runs)
    for row in range(0, len(padded), ROWS):
        multiply(padded, row, features, out)


@njit(inline="always")
def evaluate_block(padded: Matrix, runs: Indices, features: Vector, out: Vector) -> None:
    _multiply_out_block(features, runs)
    for row in range(0, len(padded), ROWS):
        multiply_block(padded, row, features, out)


@njit(inline="always")
def age(features: Floats, first: int, block: int, lag: int) -> None:
    """Move each of the newest `lag` blocks of variables one step into the past."""
    for i in range(first + block * lag - 1, first - 1, -1):
        features[np.uint64(i + block)] = features[np.uint64(i)]


@compiled
def explicit(
    padded: Matrix, runs: Indices, lag: int, past: Vector, inputs: Matrix, reduced: Matrix
) -> None:
    """Fill `reduced[1:]` from `reduced[0]`. `padded` has multiples of `ROWS` and `WIDTH`."""
    (rows, columns), n, p = padded.shape, reduced.shape[1], inputs.shape[1]
    features, change = aligned_zeros(columns + SHORT), np.zeros(rows)
    features[0] = 1
    for i in range(n):
        features[1 + i] = reduced[0, i]
    for i in range(len(past)):
        features[1 + n + p + i] = past[i]
    for k in range(len(inputs)):
        for i in range(p):
            features[np.uint64(1 + n + i)] = inputs[k, i]
        _multiply_out(features, runs)
        for row in range(0, rows, ROWS):
            # Every other step starts with the last rows, which are still in the cache.
            multiply(padded, rows - ROWS - row if k % 2 else row, features, change)
        age(features, 1, n + p, lag)
        for i in range(n):
            features[1 + i] += change[i]
            reduced[k + 1, i] = features[1 + i]


@compiled
def explicit_batch(
    padded: Matrix, runs: Indices, lag: int, inputs: Floats, reduced: Floats
) -> None:
    """The same for up to `BLOCK` runs at once."""
    (rows, columns), (count, steps, p), n = padded.shape, inputs.shape, reduced.shape[2]
    flat, change = aligned_zeros(columns * BLOCK), aligned_zeros(rows * BLOCK)
    features = flat.reshape((-1, BLOCK))
    features[0] = 1
    features[1 : 1 + n, :count] = reduced[:, 0].T
    for k in range(steps):
        for run in range(count):
            for i in range(p):
                features[1 + n + i, run] = inputs[run, k, i]
        evaluate_block(padded, runs, flat, change)
        age(flat, BLOCK, (n + p) * BLOCK, lag)
        for at in range(0, n * BLOCK, BLOCK):
            store(flat, BLOCK + at, load(flat, BLOCK + at, BLOCK) + load(change, at, BLOCK))
        for run in range(count):
            for i in range(n):
                reduced[run, k + 1, i] = features[1 + i, run]


@compiled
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


@compiled
def _renew(inverse: Matrix, slope: Matrix) -> bool:
    """False if the `slope` has no inverse."""
    if not np.isfinite(slope).all() or np.linalg.slogdet(slope)[0] == 0:
        return False
    inverse[: len(slope), : len(slope)] = np.linalg.inv(slope)
    return True


@compiled
def implicit(
    dense: Matrix,
    padded: Matrix,
    runs: Indices,
    lag: int,
    theta: float,
    past: Vector,
    inputs: Matrix,
    reduced: Matrix,
) -> None:
    """Solve each step by Newton's method. From a step with no solution on, `reduced` is NaN."""
    (rows, columns), n, p = padded.shape, reduced.shape[1], inputs.shape[1]
    width = rows + -rows % WIDTH
    features, inverse = (
        aligned_zeros(columns + SHORT),
        aligned_zeros(rows * width).reshape(rows, -1),
    )
    change, defect, correction = aligned_zeros(3 * width).reshape((3, width))
    features[0], stale, wasted = 1, True, 0
    features[1 + n + p :][: len(past)] = past
    for k in range(len(inputs)):
        for i in range(p):
            features[1 + n + i] = inputs[k, i]
        previous = np.inf
        for iteration in range(NEWTON_ITERATIONS + 1):
            for i in range(n):
                features[1 + i] = reduced[k, i] + theta * change[i]
            evaluate(padded, runs, features, defect)
            fresh, solvable = stale, iteration < NEWTON_ITERATIONS
            if fresh and solvable:
                slope = np.eye(n) - theta * jacobian(dense, runs, features)
                solvable, wasted = _renew(inverse, slope), 0
            if not solvable:
                reduced[k + 1 :] = np.nan
                return
            for i in range(n):
                defect[i] -= change[i]
            for row in range(0, rows, ROWS):
                multiply(inverse, row, defect, correction)
            size = level = 0.0
            for i in range(n):
                change[i] += correction[i]
                size, level = size + abs(correction[i]), level + abs(reduced[k, i]) + abs(change[i])
            # What is left is about the correction times the rate at which they shrink.
            left = size * min(1.0, size / previous) if iteration else size
            # Round-off ends the convergence of an ill-conditioned step early.
            if left <= 1e-14 * level or (fresh and previous / 2 <= size <= 1e-9 * level):
                break
            stale, previous = not size < previous / 8, size
        # An old Jacobian costs iterations. It is renewed when those have cost as much as that does.
        wasted += max(0, iteration - 2)
        stale = wasted > RENEWAL
        for i in range(n):
            features[1 + i] = reduced[k, i]
            reduced[k + 1, i] = reduced[k, i] + change[i]
        age(features, 1, n + p, lag)


@compiled
def accumulate(
    sources: Vector, rates: Vector, weights: Vector, feedback: float, sums: Vector, tail: Vector
) -> None:
    """Convolve `sources` with γ_l = Σ weights × rates^l, as positive recursions in `sums`.

    Source j grows by `feedback × (tail[j] + tail[j + 1])`. This fills `tail[1:]`.
    """
    margin = 1 - feedback * sum(weights)  # NumPy's sum would import SciPy, by way of Numba
    for j in range(len(sources)):
        total = 0.0
        for i in range(len(rates)):
            sums[i] = rates[i] * sums[i] + sources[j] + feedback * tail[j]
            total += weights[i] * sums[i]
        tail[j + 1] = total / margin if margin > 0 else np.inf
        for i in range(len(rates)):
            sums[i] += feedback * tail[j + 1]
