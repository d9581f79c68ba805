"""The compiled integrator: Dormand and Prince's method of order 8, with its own choice of steps.

One run, or a block of them, takes the same steps. Entry i of run r lies at `i * width + r`.
"""

import numpy as np
from numba import njit

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.kernels import BLOCK, SHORT, aligned_zeros, evaluate, evaluate_block
from romcert.model.dynamics.lanes import WIDTH, load, store, zeros

TOLERANCE = 1e-9
"""Far below the error of any reduced model, and still within reach of every integrator."""
MOST_STEPS = 100
"""For each step of the model, on average. A stiff integrator in Python is as fast from here on."""
STAGES = 12


@njit(inline="always")
def _combine(weights: Vector, count: int, rates: Matrix, factor: float, out: Vector) -> None:
    """`out = factor * weights[:count] @ rates[:count]`."""
    size = rates.shape[1]
    for at in range(0, size, WIDTH):
        total = zeros(WIDTH)
        for stage in range(count):
            total += load(rates, stage * size + at, WIDTH) * weights[np.uint64(stage)]
        store(out, at, total * factor)


@njit(inline="always")
def _excess(fine: Vector, coarse: Vector, z: Vector, change: Vector, width: int) -> float:
    """The error ÷ the tolerance in the worst run, from the estimates of orders 5 and 3."""
    worst = 0.0
    for run in range(width):
        size = squares = rough = 0.0
        for i in range(run, len(z), width):
            size = max(size, abs(z[i]), abs(change[i]))
            squares, rough = squares + fine[i] ** 2, rough + coarse[i] ** 2
        if squares != 0:
            excess = squares / (np.sqrt(squares + 0.01 * rough) * TOLERANCE * size + 1e-300)
            worst = max(worst, excess if np.isfinite(excess) else 1e10)
    return worst


@compiled
def integrate(
    padded: Matrix,
    runs: Indices,
    tableau: Matrix,
    dt: float,
    times: Vector,
    inputs: Floats,
    reduced: Floats,
) -> bool:
    """Fill `reduced` from the start in its first row. False if the model is stiff, or diverges.

    The rows of `tableau` are the weights of each stage, of the result, and of the two estimates.
    """
    (count, steps, p), n = inputs.shape, reduced.shape[2]
    width = 1 if count == 1 else BLOCK
    size = len(padded) * width + -len(padded) * width % WIDTH
    features = aligned_zeros(padded.shape[1] * width + SHORT)
    rates = aligned_zeros(STAGES * size).reshape((STAGES, size))
    z, change, fine, coarse = aligned_zeros(4 * size).reshape((4, size))
    features[:width] = 1
    for lane in range(width):  # spare lanes repeat a run, so that they hold up no step
        z[lane : n * width : width] = reduced[lane % count, 0]
    k, now, longest, credit = 0, 0.0, dt, 10 * MOST_STEPS
    for row, time in enumerate(times):
        while now < time:
            if k + 1 < steps and now >= (k + 1) * dt:
                k, credit = k + 1, credit + MOST_STEPS
            # No step may cross a jump of the input.
            end = min(time, (k + 1) * dt) if k + 1 < steps else time
            parts = np.ceil((end - now) / longest)
            h = (end - now) / parts
            if (credit := credit - 1) < 0 or now + h == now:
                return False
            for lane in range(width):
                for i in range(p):
                    features[(1 + n + i) * width + lane] = inputs[lane % count, k, i]
            for stage in range(STAGES):
                _combine(tableau[stage], stage, rates, h, change)
                for i in range(n * width):
                    features[np.uint64(width + i)] = z[i] + change[i]
                if width == 1:
                    evaluate(padded, runs, features, rates[stage])
                else:
                    evaluate_block(padded, runs, features, rates[stage])
            for at, out in enumerate((change, fine, coarse)):
                _combine(tableau[STAGES + at], STAGES, rates, h, out)
            excess = _excess(fine, coarse, z, change, width)
            # The usual rule. A step that was cut short says nothing against a longer one.
            wanted = h * min(10.0, max(0.2, 0.9 / np.sqrt(np.sqrt(np.sqrt(excess + 1e-30)))))
            longest = wanted if excess > 1 or h > longest / 2 else max(wanted, longest)
            if excess <= 1:
                now = end if parts == 1 else now + h
                for i in range(size):
                    z[i] += change[i]
        for run in range(count):
            for i in range(n):
                reduced[run, row, i] = z[i * width + run]
    return True
