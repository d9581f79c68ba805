"""Compiled loops that step a linear model and bound it. They trust their shapes.

A richer model is too small for BLAS to pay, and a session has only one step to give it. So one
loop does all the work of a step, for one run, a batch or a session alike.
"""

import math
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from romcert.arrays import Floats, Matrix, Vector
from romcert.linalg import triangle
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.kernels import aligned_zeros
from romcert.model.dynamics.lanes import WIDTH, clipped, load, store, total, zeros
from romcert.model.linear_form import LinearForm

PANEL = 3 * WIDTH
"""Rows of a product in flight. Two columns of them keep both of a core's multipliers busy."""
STEP, TAIL, SLACK, CHANGES, PEAK = range(5)
"""Places among a run's `NUMBERS`."""
NUMBERS, VARIABLES, SUMS, CENTRE, CHANGE, GAP, REDUCED = range(7)
"""Rows of a run's state. The last three are scratch."""
Known = TypeVar("Known", bound=tuple[Any, ...])


def panels(matrix: Matrix) -> Floats:
    """The matrix in the order in which `_product` reads it."""
    padded = np.pad(matrix, [(0, -len(matrix) % PANEL), (0, matrix.shape[1] % 2)])
    shape = len(padded) // PANEL, padded.shape[1], PANEL
    packed = aligned_zeros(padded.size).reshape(shape)
    packed[:] = padded.reshape(shape[0], PANEL, shape[1]).swapaxes(1, 2)
    return packed


def norm_panels(matrix: Matrix) -> Floats:
    """Of a triangle that gives every vector the same length as this matrix does."""
    return panels(triangle(matrix) if matrix.size else matrix)


def wide(values: Floats) -> Floats:
    """With zeros after each row, so that its last lane is whole."""
    widths = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % WIDTH)]
    return np.ascontiguousarray(np.pad(values, widths))


def bare(known: Known) -> Known:
    """As plain tuples, whose types Numba finds in half the time. The kernels unpack them."""
    return cast(Known, tuple(bare(each) if isinstance(each, tuple) else each for each in known))


class Stepping(NamedTuple):
    """A `LinearForm`, on the variables `[1, v, s]`. With s last, only zeros follow it."""

    change: Floats
    readout: Floats
    """Empty if the coordinates are s."""
    limits: Matrix
    """The base input, then the lowest and the highest in scope."""
    lag: int
    order: int

    @classmethod
    def of(cls, form: LinearForm, box: Matrix | None = None) -> "Stepping":
        order, endless = len(form.linear), np.full(len(form.base_input), np.finfo(float).max)
        return cls(
            panels(np.column_stack([form.constant, form.input, form.linear - np.eye(order)])),
            panels(np.empty((0, 0)) if form.readout is None else form.readout),
            np.array([form.base_input, *([-endless, endless] if box is None else box)]),
            form.lag,
            order,
        )

    def state(self, start: Vector, *lengths: int) -> Matrix:
        """Of a run from s = `start`, with rows that hold vectors of these `lengths` too."""
        first = 1 + (self.lag + 1) * self.limits.shape[1]
        longest = max(first + self.order, len(self.readout) * PANEL, *lengths)
        shape = REDUCED + 1, longest + -longest % WIDTH + PANEL + WIDTH
        state = aligned_zeros(math.prod(shape)).reshape(shape)
        variables = state[VARIABLES, -first % WIDTH :]  # so that s starts on a lane
        variables[0], variables[first : first + self.order] = 1, start
        return state


class TwoLevel(NamedTuple):
    """A `LinearCertificate`."""

    stepping: Stepping
    residual: Floats
    noise: Vector
    growth: Matrix
    """The rates, their weights within the horizon, and those past it, with a step's feedback."""
    outputs: Matrix
    """Each row of C W, and after it its gain."""
    relative_noise: float
    rounding: float
    relative_rounding: float
    horizon: int


class Summed(NamedTuple):
    """A certificate whose tails are 1, the activity and, if it has three, the inputs' peak."""

    stepping: Stepping
    embedding: Floats
    separation: Floats
    """Empty if W is orthonormal."""
    outputs: Matrix
    tails: Matrix
    swings: Vector
    rank: int
    horizon: int


@njit(inline="always")
def _product(matrix: Floats, vector: Vector, first: int, out: Vector, upper: bool) -> None:
    """`out = matrix @ vector[first:]`. The zeros of an `upper` triangle are skipped."""
    columns = matrix.shape[1]
    for panel in range(len(matrix)):
        a = b = c = d = e = f = zeros(WIDTH)
        for j in range(panel * PANEL if upper else 0, columns, 2):
            at, left = (panel * columns + j) * PANEL, vector[np.uint64(first + j)]
            right = vector[np.uint64(first + j + 1)]
            a += load(matrix, at, WIDTH) * left
            b += load(matrix, at + WIDTH, WIDTH) * left
            c += load(matrix, at + 2 * WIDTH, WIDTH) * left
            d += load(matrix, at + 3 * WIDTH, WIDTH) * right
            e += load(matrix, at + 4 * WIDTH, WIDTH) * right
            f += load(matrix, at + 5 * WIDTH, WIDTH) * right
        store(out, panel * PANEL, a + d)
        store(out, panel * PANEL + WIDTH, b + e)
        store(out, panel * PANEL + 2 * WIDTH, c + f)


@njit(inline="always")
def _dot(left: Floats, at: int, right: Vector, first: int, size: int) -> float:
    """Of `left.flat[at:]` and `right[first:]`. One of them has only zeros after `size`."""
    sums = zeros(WIDTH)
    for j in range(0, size, WIDTH):
        sums += load(left, at + j, WIDTH) * load(right, first + j, WIDTH)
    return float(total(sums))


@njit(inline="always")
def _length(vector: Vector, first: int, size: int) -> float:
    return math.sqrt(_dot(vector, first, vector, first, size))


@njit(inline="always")
def _add(
    left: Vector, at: int, factor: float, right: Vector, out: Vector, to: int, size: int
) -> None:
    """`out[to:] = left[at:] + factor × right`."""
    for j in range(0, size, WIDTH):
        store(out, to + j, load(left, at + j, WIDTH) + load(right, j, WIDTH) * factor)


@njit(inline="always")
def _hold(limits: Matrix, lag: int, step: int, inputs: Matrix, row: int, variables: Vector) -> bool:
    """Put an input among the variables, in the blocks of `Startup`. Is it in range?"""
    count, block, inside = limits.shape[1], min(step, lag), True
    for i in range(count):
        value = inputs[row, i]
        inside &= (limits[1, i] <= value) & (value <= limits[2, i])
        value -= limits[0, i]
        for earlier in range(block):
            value -= variables[1 + earlier * count + i]
        variables[np.uint64(1 + block * count + i)] = value
    return inside


@compiled
def step_once(stepping: Stepping, state: Matrix, inputs: Matrix, reduced: Matrix) -> bool:
    """Write the coordinates before and after one input. An overflow or a NaN changes nothing."""
    change, readout, limits, lag, order = stepping
    first, finite = 1 + (lag + 1) * limits.shape[1], True
    variables, moved, shown = state[VARIABLES, -first % WIDTH :], state[CHANGE], state[REDUCED]
    if not _hold(limits, lag, int(state[NUMBERS, STEP]), inputs, 0, variables):
        return False
    _product(change, variables, 0, moved, False)
    for i in range(order):
        finite &= math.isfinite(variables[first + i] + moved[i])
    if not finite:
        return False
    for row in range(2):
        _add(variables, first, float(row), moved, variables, first, order)
        _product(readout, variables, first, shown, False)
        for i in range(reduced.shape[1]):
            reduced[row, i] = shown[i] if len(readout) else variables[first + i]
    state[NUMBERS, STEP] += 1
    return True


@njit(inline="always")
def _next_tail(growth: Matrix, row: int, fed: float, source: float, sums: Vector) -> float:
    """One step of `accumulate`, with the weights in this row. The last tail feeds back `fed`."""
    count, found = growth.shape[1], zeros(WIDTH)
    for j in range(0, count, WIDTH):
        moved = load(growth, j, WIDTH) * (load(sums, j, WIDTH) + fed) + (source + fed)
        store(sums, j, moved)
        found += load(growth, row * count + j, WIDTH) * moved
    return float(total(found))


@compiled
def two_level(
    known: TwoLevel, watched: int, state: Matrix, inputs: Matrix, reduced: Matrix, bounds: Matrix
) -> bool:
    """Fill `bounds` as `Tracker.advance` does, with the details `[gap, tail, rounding]`.

    The answer is whether the run is plainly in scope. From step `watched` on, that needs the
    solver's state within the slack of the centre.
    """
    (change, _, limits, _, order), residual, noise, growth, outputs = known[:5]
    feedback, rounding, relative_rounding, horizon = known[5:]
    step, tail, first = int(state[NUMBERS, STEP]), state[NUMBERS, TAIL], 1 + limits.shape[1]
    variables, sums, centre = state[VARIABLES, -first % WIDTH :], state[SUMS], state[CENTRE]
    moved, gap, own = state[CHANGE], state[GAP], state[REDUCED]
    rank, columns, plain = reduced.shape[1], 1 + len(outputs), True
    size = _length(variables, first, order)
    for k in range(len(reduced)):
        for i in range(rank):
            own[i] = reduced[k, i]
        if k:
            plain &= _hold(limits, 0, step, inputs, k - 1, variables)
            _product(residual, variables, 0, gap, True)
            _product(change, variables, 0, moved, False)
            noisy = zeros(WIDTH)
            for j in range(0, len(noise), WIDTH):
                signed = load(variables, j, WIDTH)
                noisy += (clipped(signed, 0.0, np.inf) * 2.0 + signed * -1.0) * load(
                    noise, j, WIDTH
                )
            _add(variables, first, 1.0, moved, variables, first, order)
            source = _length(gap, 0, len(residual) * PANEL) + total(noisy) + feedback * size
            size = _length(variables, first, order)
            step += 1
            weights = 1 if step <= horizon else 2
            tail = _next_tail(growth, weights, feedback * tail, source + feedback * size, sums)
        if step >= watched:
            _add(variables, first, -1.0, centre, gap, 0, order)
            plain &= _length(gap, 0, order) + tail <= state[NUMBERS, SLACK]
        _add(variables, first, -1.0, own, gap, 0, order)
        rounded = rounding + relative_rounding * (size + _length(own, 0, rank))
        bounds[k, 0] = _length(gap, 0, order) + (tail + rounded)
        plain &= bounds[k, 0] < np.inf
        for i in range(len(outputs)):
            distance = abs(_dot(outputs, i * outputs.shape[1], gap, 0, order))
            bounds[k, 1 + i] = distance + (tail + rounded) * outputs[i, order]
        if bounds.shape[1] > columns:
            for i in range(order):
                bounds[k, columns + i] = gap[i]
            bounds[k, columns + order], bounds[k, columns + order + 1] = tail, rounded
    state[NUMBERS, STEP], state[NUMBERS, TAIL] = step, tail
    return plain


@compiled
def two_level_batch(
    known: TwoLevel, watched: int, start: Matrix, inputs: Floats, reduced: Floats, bounds: Floats
) -> Vector:
    """The same for runs that share a start. Calls from Python would queue for its lock."""
    plain, state = np.zeros(len(inputs)), aligned_zeros(start.size).reshape(start.shape)
    for run in range(len(inputs)):
        for at in range(0, start.size, WIDTH):
            store(state, at, load(start, at, WIDTH))
        plain[run] = two_level(known, watched, state, inputs[run], reduced[run], bounds[run])
    return plain


@compiled
def summed(known: Summed, state: Matrix, inputs: Matrix, reduced: Matrix, bounds: Matrix) -> bool:
    """The same for a `Summed`, with the details `[gap, tails]`."""
    (change, readout, limits, lag, order), embedding, separation, outputs = known[:4]
    tails, swings, rank, horizon = known[4:]
    step, first, plain = int(state[NUMBERS, STEP]), 1 + (lag + 1) * len(swings), True
    numbers, variables, before = state[NUMBERS], state[VARIABLES, -first % WIDTH :], state[SUMS]
    moved, gap, own = state[CHANGE], state[GAP], state[REDUCED]
    columns = tails.shape[1]
    for k in range(len(reduced)):
        for i in range(reduced.shape[1]):
            own[i] = reduced[k, i]
        if k:
            plain &= _hold(limits, lag, step, inputs, k - 1, variables)
            _product(change, variables, 0, moved, False)
            _add(variables, first, 1.0, moved, variables, first, order)
            for i in range(len(swings)):
                share = (inputs[k - 1, i] - limits[0, i]) / swings[i]
                numbers[CHANGES] += (share - before[i]) ** 2
                numbers[PEAK], before[i] = max(numbers[PEAK], abs(share)), share
            step += 1
        _product(embedding, own, 0, moved, False)
        if len(readout):
            _product(readout, variables, first, gap, False)
            _add(gap, 0, -1.0, moved, gap, 0, rank)
        else:
            _add(variables, first, -1.0, moved, gap, 0, rank)
        _product(separation, gap, 0, moved, True)
        apart = len(separation) * PANEL
        bounds[k, 0] = _length(moved, 0, apart) if apart else _length(gap, 0, rank)
        for i in range(len(outputs)):
            bounds[k, 1 + i] = abs(_dot(outputs, i * outputs.shape[1], gap, 0, rank))
        terms = 1.0, math.sqrt(1 + numbers[CHANGES]), numbers[PEAK]
        for term in range(len(tails)):
            for i in range(columns):
                bounds[k, i] += terms[term] * tails[term, i]
        plain &= bounds[k, 0] < np.inf
        if bounds.shape[1] > columns:
            for i in range(rank + len(tails)):
                bounds[k, columns + i] = gap[i] if i < rank else terms[i - rank]
    numbers[STEP] = step
    return plain and step <= horizon
