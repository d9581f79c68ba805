"""The compiled integrator: Dormand and Prince's method of order 8, with its own choice of steps.

One run, or a block of them, takes the same steps. Entry i of run r lies at `i * width + r`.
"""

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.kernels import BLOCK, Polynomial, evaluate, evaluate_block, spaced_copy
from romcert.model.dynamics.lanes import WIDTH, Row, load, onwards, row, store, zeros
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import add

TOLERANCE = 1e-9
"""Far below the error of any reduced model, and still within reach of every integrator."""
MOST_STEPS = 100
"""For each step of the model, on average. A stiff integrator in Python is as fast from here on."""
STAGES, SPARE = 12, 4
"""Rows of scratch: one for each stage of the method, and those for its working vectors."""


@inlined
def _combine(weights: Row, count: int, rates: Matrix, factor: float, out: Row) -> None:
    """`out = factor * weights[:count] @ rates[:count]`."""
    size = rates.shape[1]
    for at in range(0, size, WIDTH):
        total = zeros(WIDTH)
        for stage in range(count):
            total += load(row(rates, stage), at, WIDTH) * weights[stage]
        store(out, at, total * factor)


@inlined
def _excess(fine: Row, coarse: Row, z: Row, change: Row, n: int, width: int) -> float:
    """The error ÷ the tolerance in the worst run, from the estimates of orders 5 and 3."""
    worst = 0.0
    for run in range(width):
        size = squares = rough = 0.0
        for i in range(run, n * width, width):
            size = max(size, abs(z[i]), abs(change[i]))
            squares, rough = squares + fine[i] ** 2, rough + coarse[i] ** 2
        if squares != 0:
            excess = squares / (np.sqrt(squares + 0.01 * rough) * TOLERANCE * size + 1e-300)
            worst = max(worst, excess if np.isfinite(excess) else 1e10)
    return worst


@compiled
def integrate(
    polynomial: Polynomial,
    tableau: Matrix,
    dt: float,
    times: Vector,
    scratch: Vector,
    rates: Matrix,
    inputs: Floats,
    reduced: Floats,
) -> bool:
    """Fill `reduced` from the start in its first row. False if the model is stiff, or diverges.

    The rows of `tableau` are the weights of each stage, of the result, and of the two estimates.
    `scratch` is for the features. `rates` has a row for each stage, and `SPARE` more.
    """
    (count, steps, p), n = inputs.shape, reduced.shape[2]
    width = 1 if count == 1 else BLOCK
    features, z, change = row(scratch, 0), row(rates, STAGES), row(rates, STAGES + 1)
    fine, coarse = row(rates, STAGES + 2), row(rates, STAGES + 3)
    for lane in range(width):  # spare lanes repeat a run, so that they hold up no step
        features[lane] = 1.0
        spaced_copy(row(reduced, lane % count), 1, onwards(z, lane), width, n)
    k, now, longest, credit = 0, 0.0, dt, 10 * MOST_STEPS
    for moment, time in enumerate(times):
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
                held = onwards(features, (1 + n) * width + lane)
                spaced_copy(row(inputs, lane % count, k), 1, held, width, p)
            for stage in range(STAGES):
                _combine(row(tableau, stage), stage, rates, h, change)
                for i in range(n * width):
                    features[width + i] = z[i] + change[i]
                if width == 1:
                    evaluate(polynomial, features, row(rates, stage), 0)
                else:
                    evaluate_block(polynomial, features, row(rates, stage))
            for at in range(3):  # the change, and its two estimates
                _combine(row(tableau, STAGES + at), STAGES, rates, h, row(rates, STAGES + 1 + at))
            excess = _excess(fine, coarse, z, change, n, width)
            # The usual rule. A step that was cut short says nothing against a longer one.
            wanted = h * min(10.0, max(0.2, 0.9 / np.sqrt(np.sqrt(np.sqrt(excess + 1e-30)))))
            longest = wanted if excess > 1 or h > longest / 2 else max(wanted, longest)
            if excess <= 1:
                now = end if parts == 1 else now + h
                add(z, change, n * width)
        for run in range(count):
            spaced_copy(onwards(z, run), width, row(reduced, run, moment), 1, n)
    return True
