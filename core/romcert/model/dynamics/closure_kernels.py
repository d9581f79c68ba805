"""The compiled loops of a `Closure`. They trust the arrays that `ClosureLoops` has laid out.

The features are 1 and the variables, which `place` maps to the point x, and then the value of the
kernel at each centre. `step` maps all of them to the change of z.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from romcert.arrays import Floats, Matrix, Vector
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.kernels import BLOCK, ROWS, age, aligned_zeros, multiply, multiply_block
from romcert.model.dynamics.lanes import WIDTH, as_exponent, clipped, load, root, store, zeros

TILE = 4 * WIDTH
"""Centres in flight. Four registers hide the latency of a chain of products."""
FARTHEST = 200.0
"""The kernel is below 1e-80 from here on. Much farther, its products would be slow subnormals."""
ROUNDER = 1.5 * 2**52 + 1023
"""Adding it rounds to a whole number, and leaves that in the last bits as a biased exponent."""
TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
"""Of exp, to round-off within ± ln(2) / 2."""
LN2 = math.log(2)


@njit(inline="always")
def _matern(squares: Any) -> Any:
    """(1 + r + r² / 3) exp(−r), for a tile of r². The C library's exp takes one at a time."""
    squares = clipped(squares, 0.0, FARTHEST**2)
    distances = root(squares)
    rounded = distances * (-1 / LN2) + ROUNDER
    rest, series = (rounded + -ROUNDER) * -LN2 + distances * -1.0, zeros(TILE)
    for coefficient in TAYLOR:
        series = series * rest + coefficient
    return (squares * (1 / 3) + distances + 1.0) * series * as_exponent(rounded)


@njit(inline="always")
def _begin(features: Vector, start: Vector, base: Vector, lag: int) -> None:
    """Before its start, a run stands still under the base input."""
    n, p = len(start), len(base)
    features[0] = 1
    for back in range(lag + 1):
        for i in range(n + p):
            features[1 + back * (n + p) + i] = start[i] if i < n else base[i - n]


@compiled
def single(
    step: Matrix,
    place: Matrix,
    lag: int,
    base: Vector,
    tiles: Floats,
    past: Vector,
    inputs: Matrix,
    reduced: Matrix,
) -> None:
    """Fill `reduced[1:]` from `reduced[0]`."""
    (count, size, _), n, p = tiles.shape, reduced.shape[1], inputs.shape[1]
    features, change = aligned_zeros(step.shape[1]), np.zeros(len(step))
    extended = np.ones(2 + len(place))
    point = extended[2:]
    _begin(features, reduced[0], base, lag)
    for i in range(len(past)):
        features[1 + n + p + i] = past[i]
    for k in range(len(inputs)):
        for i in range(p):
            features[np.uint64(1 + n + i)] = inputs[k, i]
        for row in range(0, len(place), ROWS):
            multiply(place, row, features, point)
        square = 0.0
        for entry in point:
            square += entry * entry
        extended[0] = square
        for tile in range(count):
            squares = zeros(TILE)
            for i in range(size):
                squares += load(tiles, (tile * size + i) * TILE, TILE) * extended[np.uint64(i)]
            store(features, place.shape[1] + tile * TILE, squares)
        for at in range(place.shape[1], len(features), TILE):
            store(features, at, _matern(load(features, at, TILE)))
        for row in range(0, len(step), ROWS):
            multiply(step, row, features, change)
        age(features, 1, n + p, lag)
        for i in range(n):
            features[1 + i] += change[i]
            reduced[k + 1, i] = features[1 + i]


@compiled
def batch(
    step: Matrix,
    place: Matrix,
    lag: int,
    base: Vector,
    centres: Matrix,
    inputs: Floats,
    reduced: Floats,
) -> None:
    """The same for up to `BLOCK` runs at once, whose values are neighbours."""
    (count, steps, p), n = inputs.shape, reduced.shape[2]
    flat, change = aligned_zeros(step.shape[1] * BLOCK), aligned_zeros(len(step) * BLOCK)
    features, values = flat.reshape((-1, BLOCK)), flat[place.shape[1] * BLOCK :]
    extended = aligned_zeros((2 + len(place)) * BLOCK)
    extended[BLOCK : 2 * BLOCK], point = 1, extended[2 * BLOCK :]
    for run in range(count):
        _begin(features[:, run], reduced[run, 0], base, lag)
    for k in range(steps):
        for run in range(count):
            for i in range(p):
                features[1 + n + i, run] = inputs[run, k, i]
        for row in range(0, len(place), ROWS):
            multiply_block(place, row, flat, point)
        square = zeros(BLOCK)
        for at in range(0, len(point), BLOCK):
            square += load(point, at, BLOCK) * load(point, at, BLOCK)
        store(extended, 0, square)
        for row in range(0, len(centres), ROWS):
            multiply_block(centres, row, extended, values)
        for at in range(0, len(values), TILE):
            store(values, at, _matern(load(values, at, TILE)))
        for row in range(0, len(step), ROWS):
            multiply_block(step, row, flat, change)
        age(flat, BLOCK, (n + p) * BLOCK, lag)
        for at in range(0, n * BLOCK, BLOCK):
            store(flat, BLOCK + at, load(flat, BLOCK + at, BLOCK) + load(change, at, BLOCK))
        for run in range(count):
            for i in range(n):
                reduced[run, k + 1, i] = features[1 + i, run]


@compiled
def matern(squares: Vector) -> None:
    """Replace squared distances by the kernel's values. Their number is a multiple of `TILE`."""
    for at in range(0, len(squares), TILE):
        store(squares, at, _matern(load(squares, at, TILE)))
