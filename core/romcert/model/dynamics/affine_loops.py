"""Lay affine dynamics out for their compiled loop, and choose how a prediction goes through it."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.errors import Diverged
from romcert.model.dynamics.affine_kernels import (
    CHANGE,
    NUMBERS,
    STEP,
    VARIABLES,
    Stepping,
    advance,
    on_variables,
)
from romcert.model.dynamics.base import NO_DESIGN, loop_array
from romcert.model.dynamics.batches import in_parts
from romcert.model.dynamics.caching import bare
from romcert.model.dynamics.leaps import LEAST_STEPS, LONGEST, leaps, length_of_leap
from romcert.model.dynamics.panels import mixed, panels
from romcert.model.dynamics.stepping import Loops, allocated
from romcert.model.dynamics.vectors import region_size

NO_ROWS = panels(np.empty((0, 0)))


class AffineLoops(Loops):
    """`changes` are the factors of `[1, s, v]`. With a `readout`, (terms, n, order), z is a sum
    of its terms times s, and a design holds their weights."""

    kernel = staticmethod(advance)

    def __init__(
        self,
        changes: Matrix,
        base: Vector,
        lag: int = 0,
        readout: Floats | None = None,
        leap: Floats | None = None,
    ) -> None:
        self._stepping = stepping = Stepping.of(changes, base, lag)
        self._form, order = (changes, base, lag), stepping.order
        self._readout = None if readout is None else panels(readout)
        self.rank = order if readout is None else readout.shape[1]
        self.products = stepping.change[1].size + 20 * self.rank  # writing z takes that long
        steps, matrix = 1, NO_ROWS
        if leap is not None:
            states = leap[:-1] + np.eye(order, leap.shape[2], 1)
            steps, matrix = len(leap), panels(on_variables(np.vstack([*states, leap[-1]]), order))
        self._known = bare(stepping), NO_ROWS, matrix, steps
        longest = stepping.variables + steps * len(base), steps * self.rank
        self.shape = CHANGE + 1, region_size(*longest)

    def begin(
        self, runs: int, start: Floats, past: Matrix | None, design: Floats
    ) -> tuple[Any, Floats]:
        """Each row of the `past` ends with the input of a start-up step that lies behind."""
        stepping, known = self._stepping, self._known
        state = stepping.state(runs, self.shape)
        state[:, VARIABLES, : stepping.order] = start
        if past is not None and stepping.lag and len(past):
            base = stepping.limits[:1]
            blocks = np.diff(past[:, -base.size :], axis=0, prepend=base).ravel()
            state[:, VARIABLES, stepping.constant + 1 :][:, : blocks.size] = blocks
            state[:, NUMBERS, STEP] = len(past)
        if self._readout is None:
            return known, state
        return (known[0], mixed(self._readout, design), *known[2:]), state

    def predict(
        self, start: Floats, inputs: Floats, past: Matrix | None = None, design: Floats = NO_DESIGN
    ) -> Floats:
        steps, count = inputs.shape[-2:]
        if past is None and steps * (len(inputs) if inputs.ndim > 2 else 1) >= LEAST_STEPS:
            with suppress(Diverged):  # single steps then tell where
                if self._leaping is not None:
                    return self._leaping.simulate(start, inputs)
                width = self._stepping.order + LONGEST * count
                if (
                    inputs.ndim == 2
                    and steps >= LONGEST * width
                    and 2 * count < self._stepping.order
                ):
                    return self._in_segments(start, loop_array(inputs), design)
        return self.simulate(start, inputs, past, design)

    def _in_segments(self, start: Vector, inputs: Matrix, design: Vector) -> Matrix:
        """Leaps find the start of each segment of one run. The segments are then a batch."""
        (_, _, lag, order), reduced = self._stepping, allocated(len(inputs) + 1, self.rank)
        count = (len(inputs) - lag) // LONGEST
        end, past = lag + count * LONGEST, inputs[:lag]
        known, state = self.begin(1, start, None, design)
        advance(known, state, past[None], reduced[None, : lag + 1])
        held = inputs[lag:end].reshape(count, LONGEST, inputs.shape[1])
        rows = reduced[lag:end].reshape(count, LONGEST, self.rank)
        blocks = state[0, VARIABLES, self._stepping.constant + 1 :][: past.size]
        coarse = np.hstack([np.tile(blocks, (count, 1)), held.reshape(count, held[0].size)])
        starts = self._coarse.simulate(state[0, VARIABLES, :order], coarse)

        def fill(part: slice) -> bool:
            begun = self.begin(len(held[part]), starts[:-1][part], past, design)
            return advance(*begun, held[part], rows[part])

        sound = in_parts(fill, count, LONGEST * self.products, self.shape[1])
        rest = self.begin(1, starts[-1], past, design)
        if not (sound and advance(*rest, inputs[None, end:], reduced[None, end:])):
            raise Diverged
        return reduced

    @cached_property
    def _leaping(self) -> "AffineLoops | None":
        steps = length_of_leap(self._stepping.order, len(self._form[1]))
        if steps < 2 or self._readout is not None:
            return None
        return AffineLoops(*self._form, leap=leaps(*self._form, steps))

    @cached_property
    def _coarse(self) -> "AffineLoops":
        changes = leaps(*self._form, LONGEST)[-1]
        return AffineLoops(changes, np.zeros(changes.shape[1] - 1 - len(changes)))
