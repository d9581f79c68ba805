"""The compiled loop of affine dynamics. It trusts its shapes.

A run's variables are s, then from the next lane on 1 and the blocks of `Startup`.
"""

from typing import NamedTuple

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.lanes import WIDTH, Row, onwards, row
from romcert.model.dynamics.panels import GROUP, Panels, group, multiply, panels
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import add, aligned_zeros, copy, finite, padded

NUMBERS, VARIABLES, CHANGE = range(3)
"""The first regions of a run's state."""
STEP = 0
"""Among its numbers."""
LARGEST = float(np.finfo(float).max)


class Stepping(NamedTuple):
    """`s' = s + change @ variables`."""

    change: Panels
    limits: Matrix
    """The base input, then the lowest and the highest in scope."""
    lag: int
    order: int

    @classmethod
    def of(
        cls, changes: Matrix, base: Vector, lag: int = 0, box: Matrix | None = None
    ) -> "Stepping":
        """`changes` are the factors of `[1, s, v]`."""
        limits = np.empty((3, len(base)))
        limits[0], limits[1:] = base, [[-LARGEST], [LARGEST]] if box is None else box
        return cls(panels(on_variables(changes, len(changes))), limits, lag, len(changes))

    @property
    def constant(self) -> int:
        """The place of the 1 among the variables."""
        return self.order + -self.order % WIDTH

    @property
    def variables(self) -> int:
        return self.constant + 1 + (self.lag + 1) * int(self.limits.shape[1])

    def state(self, runs: int, shape: tuple[int, int]) -> Floats:
        """From s = 0."""
        state = aligned_zeros(runs, *shape)
        state[:, VARIABLES, self.constant] = 1
        return state


class Affine(NamedTuple):
    stepping: Stepping
    readout: Panels
    leap: Panels
    """It gives s after each but the last of so many `steps`, and then its change in all."""
    steps: int


def on_variables(factors: Floats, order: int) -> Floats:
    """From the factors of `[1, s, v]`."""
    parts = padded(factors[..., 1 : 1 + order]), factors[..., :1], factors[..., 1 + order :]
    return np.concatenate(parts, axis=-1)


@inlined
def hold(stepping: Stepping, state: Floats, run: int, held: Row) -> bool:
    """Put the next step's input among the variables, and count that step. Is it in range?"""
    _, limits, lag, order = stepping
    base, low, high, count = row(limits, 0), row(limits, 1), row(limits, 2), limits.shape[1]
    numbers, blocks = (
        row(state, run, NUMBERS),
        row(state, run, VARIABLES, order + -order % WIDTH + 1),
    )
    earlier, inside = count * (np.int64(numbers[STEP]) if numbers[STEP] < lag else lag), True
    block = onwards(blocks, earlier)
    for i in range(count):
        inside &= (low[i] <= held[i]) & (held[i] <= high[i])
        change, at = held[i] - base[i], i
        while at < earlier:
            change, at = change - blocks[at], at + count
        block[i] = change
    numbers[STEP] += 1
    return inside


@inlined
def _leap(
    known: Affine, state: Floats, first: int, inputs: Floats, reduced: Floats, k: int
) -> None:
    """The inputs of all its steps take the place of the last block."""
    (_, _, lag, order), _, leap, steps = known
    count, between = inputs.shape[2], (steps - 1) * order
    last = order + -order % WIDTH + 1 + lag * count
    for run in group(state, first):
        copy(row(inputs, run, k), row(state, run, VARIABLES, last), steps * count)
    multiply(leap, state, first, VARIABLES, CHANGE, 0)
    for run in group(state, first):
        add(row(state, run, VARIABLES), row(state, run, CHANGE, between), order)
        copy(row(state, run, CHANGE), row(reduced, run, k + 1), between)


@compiled
def advance(known: Affine, state: Floats, inputs: Floats, reduced: Floats) -> bool:
    """Fill `reduced` with s or, if the readout has rows, with `readout @ s`. Is all finite?"""
    stepping, readout, _, leap = known
    (change, _, lag, order), (_, rows, n) = stepping, reduced.shape
    shown, sound = CHANGE if len(readout[0]) else VARIABLES, True
    for first in range(0, len(state), GROUP):
        k = 0
        while k < rows:
            if shown == CHANGE:
                multiply(readout, state, first, VARIABLES, CHANGE, 0)
            for run in group(state, first):
                copy(row(state, run, shown), row(reduced, run, k), n)
            if leap > 1 and lag <= k < rows - leap:
                _leap(known, state, first, inputs, reduced, k)
                k += leap - 1
            elif k + 1 < rows:
                for run in group(state, first):
                    sound &= hold(stepping, state, run, row(inputs, run, k))
                multiply(change, state, first, VARIABLES, CHANGE, k)
                for run in group(state, first):
                    add(row(state, run, VARIABLES), row(state, run, CHANGE), order)
            k += 1
        for run in group(state, first):
            sound &= finite(row(reduced, run, rows - 1), n)
    return sound
