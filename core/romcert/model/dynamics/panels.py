"""The matrix product of the compiled loops, for one run or for a group of them.

A matrix is cut into panels of a few rows, whose sums stay in registers. A panel keeps only the
columns in which it is not zero, so triangles, blocks and identities cost what they hold.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from romcert.arrays import Floats, Matrix
from romcert.model.dynamics.lanes import WIDTH, Row, load, onwards, row, store, zeros
from romcert.model.dynamics.parts import called, inlined
from romcert.model.dynamics.vectors import aligned_zeros

GROUP = 4
"""Runs that share each load of the matrix, or columns in flight for a single run."""
TALL, LOW = 3 * WIDTH, 2 * WIDTH
"""The rows of a panel. With more, a group's sums would not fit in sixteen registers."""
CACHED = 3000
"""Values that stay in a first cache of 32 kB from one step to the next."""
TOP, HEIGHT, COUNT, VALUES, COLUMNS = range(5)
"""Places in a panel's row of the plan. The indices of its columns come last."""

Plan: TypeAlias = NDArray[np.int32]
Panels: TypeAlias = tuple[Plan, Matrix]
"""The plan, and a row of values: one for all runs, or one for each."""


def panels(matrix: Floats) -> Panels:
    """Of a matrix, or of a stack of them."""
    stack = matrix[None] if matrix.ndim == 2 else matrix
    heights, used = _heights(stack.shape[1]), np.asarray(stack.any(axis=0))
    width = stack.shape[2] + GROUP
    plan, top, size, blocks = np.zeros((len(heights), COLUMNS + width), np.int32), 0, 0, []
    for panel, height in zip(plan, heights, strict=True):
        columns = np.flatnonzero(used[top : top + height].any(axis=0))
        panel[:COLUMNS] = top, height, len(columns), size
        panel[COLUMNS : COLUMNS + len(columns)] = columns
        blocks.append(stack[:, top : top + height, columns].swapaxes(1, 2))
        top, size = top + height, size + (len(columns) + -len(columns) % GROUP) * height
    values = aligned_zeros(len(stack), size)
    for (_, height, count, first), block in zip(plan[:, :COLUMNS].tolist(), blocks, strict=True):
        place = values[:, first : first + count * height].reshape(len(stack), count, height)
        place[..., : block.shape[2]] = block
    return plan, values


def mixed(terms: Panels, weights: Floats) -> Panels:
    """For these `weights`, or each row of them, that sum of a stack of matrices."""
    (plan, values), weights = terms, weights.reshape(-1, weights.shape[-1])
    return plan, np.matmul(weights, values, out=aligned_zeros(len(weights), values.shape[1]))


def _heights(rows: int) -> list[int]:
    lanes = max(2, -(-rows // WIDTH)) if rows else 0
    low = -lanes % 3
    return [TALL] * ((lanes - 2 * low) // 3) + [LOW] * low


def _for_one(height: int) -> Callable[[Row, Row, Row, Row, bool], None]:
    def multiply(panel: Row, values: Row, x: Row, out: Row, backwards: bool) -> None:
        a = b = c = d = zeros(height)
        j, step = ((panel[COUNT] - 1) & -GROUP, -GROUP) if backwards else (0, GROUP)
        four = onwards(values, panel[VALUES] + j * height)
        columns = onwards(panel, COLUMNS + j)
        for _ in range(0, panel[COUNT], GROUP):
            a += load(four, 0, height) * x[columns[0]]
            b += load(four, height, height) * x[columns[1]]
            c += load(four, 2 * height, height) * x[columns[2]]
            d += load(four, 3 * height, height) * x[columns[3]]
            four, columns = onwards(four, step * height), onwards(columns, step)
        store(out, panel[TOP], (a + b) + (c + d))

    return inlined(multiply)


def _for_group(height: int) -> Callable[[Row, Row, Row, Row, int], None]:
    def multiply(panel: Row, values: Row, x: Row, out: Row, stride: int) -> None:
        a = b = c = d = zeros(height)
        for j in range(panel[COUNT]):
            column, index = load(values, panel[VALUES] + j * height, height), panel[COLUMNS + j]
            a += column * x[index]
            b += column * x[index + stride]
            c += column * x[index + 2 * stride]
            d += column * x[index + 3 * stride]
        out = onwards(out, panel[TOP])
        store(out, 0, a)
        store(out, stride, b)
        store(out, 2 * stride, c)
        store(out, 3 * stride, d)

    return inlined(multiply)


_tall_for_one, _low_for_one = _for_one(TALL), _for_one(LOW)
_tall_for_group, _low_for_group = _for_group(TALL), _for_group(LOW)


@called
def _multiply_one(
    plan: Row, count: int, width: int, values: Row, x: Row, out: Row, backwards: bool
) -> None:
    for index in range(count):
        panel = onwards(plan, width * (count - 1 - index if backwards else index))
        if panel[HEIGHT] == TALL:
            _tall_for_one(panel, values, x, out, backwards)
        else:
            _low_for_one(panel, values, x, out, backwards)


@called
def _multiply_group(
    plan: Row, count: int, width: int, values: Row, x: Row, out: Row, stride: int
) -> None:
    for index in range(count):
        panel = onwards(plan, width * index)
        if panel[HEIGHT] == TALL:
            _tall_for_group(panel, values, x, out, stride)
        else:
            _low_for_group(panel, values, x, out, stride)


@inlined
def group(state: Floats, first: int) -> range:
    """The runs that step side by side."""
    return range(first, first + GROUP if first + GROUP < len(state) else len(state))


@inlined
def multiply(
    matrix: Panels, state: Floats, first: int, source: int, target: int, turn: int
) -> None:
    """Region `target` = matrix @ region `source`, for the group from run `first`.

    A single run's odd turns start with the matrix's end, which is still in the cache.
    """
    plan, values = matrix
    panels, count, width = row(plan, 0), len(plan), plan.shape[1]
    if len(values) == 1 and first + GROUP <= len(state):
        x, out = row(state, first, source), row(state, first, target)
        _multiply_group(
            panels, count, width, row(values, 0), x, out, state.shape[1] * state.shape[2]
        )
        return
    backwards = (values.shape[1] > CACHED) & (turn & 1 == 1)
    for run in group(state, first):
        x, out = row(state, run, source), row(state, run, target)
        own = row(values, run if len(values) > 1 else 0)
        _multiply_one(panels, count, width, own, x, out, backwards)
