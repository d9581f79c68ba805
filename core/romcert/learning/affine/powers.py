"""High powers of a step matrix, applied to a few columns at the least cost."""

from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Floats, Indices, Matrix
from romcert.linalg import triangle
from romcert.model.dynamics.base import survived
from romcert.model.dynamics.polynomial import Operators

OVERFLOW = 1e60
"""Powers stop here, while the squares of their products are still numbers."""
FEWEST_TIMES = 48
"""Samples of a response, however large the state. Fewer would misjudge a ringing one."""
THIN = 1.5
"""What a product with few columns costs, in those of a square one with as many operations."""


class Powers:
    """For exponents that are powers of two, and never fall."""

    def __init__(self, step: Matrix) -> None:
        self._power, self._stride = step, 1

    def times(self, block: Matrix, exponent: int, left: int, largest: float) -> Matrix | None:
        """H^exponent block, or None once that or a power passes `largest`.

        Squaring halves the products in all `left` steps, and is done where that pays.
        """
        while self._stride < exponent and self._pays(left * block.shape[1]):
            self._power, self._stride = self._power @ self._power, 2 * self._stride
            if not np.abs(self._power).max() < largest:
                return None
        for _ in range(exponent // self._stride):
            block = self._power @ block
            if not np.abs(block).max(initial=0) < largest**2:
                return None
        return block

    def _pays(self, columns: int) -> bool:
        return THIN * columns / self._stride / 2 > len(self._power)


def gramian_factor(step: Matrix, block: Matrix, horizon: int, finest: float = 0.0) -> Matrix:
    """Z with Z Zᵀ = Σ_{l < horizon} H^l x xᵀ (H^l)ᵀ, by doubling. An overflow ends it early."""
    powers, doubled, found = Powers(step), Factor(block, finest), Factor(block[:, :0], finest)
    for bit in range(horizon.bit_length()):
        steps, last = 1 << bit, bit + 1 == horizon.bit_length()
        parts = [found] * bool(horizon & steps) + [doubled] * (not last)
        both = np.hstack([block[:, :0], *(each.columns for each in parts)])
        if (later := powers.times(both, steps, horizon - steps, OVERFLOW**0.5)) is None:
            return doubled.columns
        # What is found so far moves back, to follow the steps that this bit stands for.
        first, width = doubled.columns, found.columns.shape[1] * bool(horizon & steps)
        if horizon & steps:
            found = found.joined(first, later[:, :width]) if width else doubled
        if not last:
            doubled = doubled.joined(first, later[:, width:])
    return found.columns


@dataclass(frozen=True, eq=False)
class Factor:
    """Of a Gramian that grows. It drops directions below round-off, or the `finest` share."""

    columns: Matrix
    finest: float = 0.0
    rank: int = 32
    """At its last compression. That of a narrower factor would cost more than it saves."""

    def joined(self, *parts: Matrix) -> "Factor":
        columns = np.hstack(parts)
        if columns.shape[1] <= min(len(columns), 2 * self.rank):
            return replace(self, columns=columns)
        _, values, turn = np.linalg.svd(triangle(columns), full_matrices=False)
        rank = max(1, int((values > max(self.finest, 1e-15) * values[0]).sum()))
        return Factor(columns @ turn[:rank].T, self.finest, rank)


def spaced_times(last: int, count: int) -> Indices:
    """From 0 to `last`: all of them or, if they are more than `count`, in even ratios."""
    if count > last:
        return np.arange(last + 1)
    return np.unique(np.geomspace(1, last + 1, count).round().astype(np.int64) - 1)


@np.errstate(over="ignore", invalid="ignore")
def responses_at(step: Matrix, block: Matrix, times: Indices) -> Floats:
    """H^l times each column, as (times, columns, size). It raises `Diverged` on an overflow."""
    found = np.empty((len(times), block.shape[1], len(step)))
    if len(times) > times[-1]:
        free, none = Operators.affine(step, block[:, :0], np.zeros(len(step))), (len(times) - 1, 0)
        for index, column in enumerate(block.T):
            found[:, index] = free.simulate(column, np.empty(none))
        return found
    squares = [step]
    for index, gap in enumerate(np.diff(times, prepend=0).tolist()):
        while gap >> len(squares):
            squares.append(squares[-1] @ squares[-1])
        for bit, square in enumerate(squares):
            block = square @ block if gap >> bit & 1 else block
        found[index] = block.T
    survived(found.swapaxes(0, 1))
    return found
