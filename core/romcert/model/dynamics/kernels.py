"""The compiled loops of a polynomial. They trust the shapes and indices that `Operators` checks.

Its features are 1, z, u, the past, the parameters, and then the higher monomials.
"""

from typing import NamedTuple

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.lanes import WIDTH, Row, load, onwards, row, store, total, zeros
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import add, aligned_zeros, copy, finite

FEATURES, CHANGE = range(2)
"""The first regions of a run's state."""
NEWTON_ITERATIONS = 40
"""Newton's method needs under ten if a solution is near. The rest is for a poor first guess."""
ROWS = 5
"""Rows of a product in flight. With more, their sums would not fit in sixteen registers."""
BLOCK = 2 * WIDTH
"""Runs that step side by side, with a lane for each feature."""
SHORT = 4
"""Monomials to multiply out at once. Most runs of the schedule are short."""


class Polynomial(NamedTuple):
    """Its matrix is wide, so it goes row by row, and not in `panels`."""

    rows: Matrix
    """The coefficients, with zeros up to multiples of `ROWS` and `WIDTH`."""
    runs: Indices
    """Of its `Schedule`."""
    lag: int

    @classmethod
    def of(cls, dense: Matrix, runs: Indices, lag: int) -> "Polynomial":
        height, width = dense.shape
        rows = aligned_zeros(height + -height % ROWS, width + -width % WIDTH)
        rows[:height, :width] = dense
        return cls(rows, runs, lag)


@inlined
def multiply_out(features: Row, runs: Indices) -> None:
    """Fill in the higher monomials. A run spills into the next, and the last into spare entries."""
    for index in range(len(runs)):
        run = row(runs, index)
        target, source, factor = (
            onwards(features, run[0]),
            onwards(features, run[1]),
            features[run[3]],
        )
        for j in range(0, run[2], SHORT):
            store(target, j, load(source, j, SHORT) * factor)


@inlined
def evaluate(known: Polynomial, features: Row, out: Row, turn: int) -> None:
    """P, at the variables that `features` starts with. Both have the size of a region.

    Odd turns start with the last rows, which are still in the cache.
    """
    rows, runs, _ = known
    multiply_out(features, runs)
    for forwards in range(0, len(rows), ROWS):
        top = len(rows) - ROWS - forwards if turn & 1 else forwards
        a = b = c = d = e = zeros(WIDTH)
        for j in range(0, rows.shape[1], WIDTH):
            x = load(features, j, WIDTH)
            a += x * load(row(rows, top), j, WIDTH)
            b += x * load(row(rows, top + 1), j, WIDTH)
            c += x * load(row(rows, top + 2), j, WIDTH)
            d += x * load(row(rows, top + 3), j, WIDTH)
            e += x * load(row(rows, top + 4), j, WIDTH)
        out[top], out[top + 1], out[top + 2] = total(a), total(b), total(c)
        out[top + 3], out[top + 4] = total(d), total(e)


@compiled
def value(known: Polynomial, features: Vector, out: Vector) -> None:
    evaluate(known, row(features, 0), row(out, 0), 0)


@inlined
def age(variables: Row, block: int, lag: int) -> None:
    """Move each of the newest `lag` blocks of variables one step into the past."""
    for back in range(lag, 0, -1):
        copy(onwards(variables, (back - 1) * block), onwards(variables, back * block), block)


@inlined
def hold(state: Floats, run: int, inputs: Floats, reduced: Floats, k: int) -> None:
    """Put the input of step k among a run's variables."""
    copy(row(inputs, run, k), row(state, run, FEATURES, 1 + reduced.shape[2]), inputs.shape[2])


@inlined
def move(state: Floats, run: int, lag: int, inputs: Floats, reduced: Floats, k: int) -> None:
    """End that step by its change, and write the new z."""
    z, n = row(state, run, FEATURES, 1), reduced.shape[2]
    age(z, n + inputs.shape[2], lag)
    add(z, row(state, run, CHANGE), n)
    copy(z, row(reduced, run, k + 1), n)


@inlined
def show_starts(state: Floats, reduced: Floats) -> None:
    for run in range(len(state)):
        copy(row(state, run, FEATURES, 1), row(reduced, run), reduced.shape[2])


@inlined
def ended_well(inputs: Floats, reduced: Floats) -> bool:
    """A NaN or an infinity stays in z. A session's input is new, and may enter no term."""
    (count, steps, p), sound = inputs.shape, True
    for run in range(count):
        sound &= finite(row(reduced, run, steps), reduced.shape[2])
        sound &= finite(row(inputs, run, steps - 1), p if steps else 0)
    return sound


@compiled
def explicit(known: Polynomial, state: Floats, inputs: Floats, reduced: Floats) -> bool:
    """Fill `reduced`, and say whether all is finite."""
    _, _, lag = known
    show_starts(state, reduced)
    for run in range(len(state)):
        for k in range(inputs.shape[1]):
            hold(state, run, inputs, reduced, k)
            evaluate(known, row(state, run, FEATURES), row(state, run, CHANGE), k)
            move(state, run, lag, inputs, reduced, k)
    return ended_well(inputs, reduced)


@inlined
def evaluate_block(known: Polynomial, features: Row, out: Row) -> None:
    """`evaluate`, where each entry is `BLOCK` neighbouring values."""
    rows, runs, _ = known
    for index in range(len(runs)):
        run = row(runs, index)
        target, source = onwards(features, run[0] * BLOCK), onwards(features, run[1] * BLOCK)
        factor = load(features, run[3] * BLOCK, BLOCK)
        for j in range(0, run[2] * BLOCK, BLOCK):
            store(target, j, load(source, j, BLOCK) * factor)
    for top in range(0, len(rows), ROWS):
        a = b = c = d = e = zeros(BLOCK)
        for j in range(rows.shape[1]):
            x = load(features, j * BLOCK, BLOCK)
            a += x * row(rows, top)[j]
            b += x * row(rows, top + 1)[j]
            c += x * row(rows, top + 2)[j]
            d += x * row(rows, top + 3)[j]
            e += x * row(rows, top + 4)[j]
        store(out, top * BLOCK, a)
        store(out, (top + 1) * BLOCK, b)
        store(out, (top + 2) * BLOCK, c)
        store(out, (top + 3) * BLOCK, d)
        store(out, (top + 4) * BLOCK, e)


@inlined
def spaced_copy(source: Row, step: int, target: Row, gap: int, size: int) -> None:
    """`target[::gap] = source[::step]`, for so many entries."""
    for i in range(size):
        target[i * gap] = source[i * step]


@compiled
def explicit_blocks(
    known: Polynomial,
    scratch: Floats,
    state: Floats,
    inputs: Floats,
    reduced: Floats,
) -> bool:
    """`explicit` for whole blocks, in which each coefficient is loaded once."""
    rows, _, lag = known
    (_, steps, p), n = inputs.shape, reduced.shape[2]
    features, change = row(scratch, FEATURES), row(scratch, CHANGE)
    z, u = onwards(features, BLOCK), onwards(features, (1 + n) * BLOCK)
    show_starts(state, reduced)
    for first in range(0, len(state), BLOCK):
        for lane in range(BLOCK):
            spaced_copy(row(state, first + lane), 1, onwards(features, lane), BLOCK, rows.shape[1])
        for k in range(steps):
            for lane in range(BLOCK):
                spaced_copy(row(inputs, first + lane, k), 1, onwards(u, lane), BLOCK, p)
            evaluate_block(known, features, change)
            age(z, (n + p) * BLOCK, lag)
            add(z, change, n * BLOCK)
            for lane in range(BLOCK):
                spaced_copy(onwards(z, lane), BLOCK, row(reduced, first + lane, k + 1), 1, n)
    return ended_well(inputs, reduced)
