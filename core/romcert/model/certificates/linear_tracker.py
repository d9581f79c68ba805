"""The bounds of a `LinearCertificate` in one run and in a batch, by its compiled loops."""

import sys
from typing import Any, Protocol

import numpy as np

from romcert.arrays import EPS, Floats, Matrix, Vector
from romcert.linalg import triangle
from romcert.model.certificates import linear_kernels as kernels
from romcert.model.certificates.abridged import Abridgement, abridgements
from romcert.model.certificates.base import End, Flags, Tracker
from romcert.model.certificates.batch import Batch
from romcert.model.certificates.doubts import DOUBTED
from romcert.model.certificates.linear_kernels import (
    CENTRE,
    REGIONS,
    SIZE,
    SLACK,
    SUMS,
    TAIL,
)
from romcert.model.certificates.two_level import CHUNK, Position, RichModel
from romcert.model.dynamics.affine_kernels import NUMBERS, VARIABLES, Stepping, on_variables
from romcert.model.dynamics.batches import in_parts
from romcert.model.dynamics.caching import bare, pinned
from romcert.model.dynamics.panels import panels
from romcert.model.dynamics.vectors import padded, region_size
from romcert.model.surrogate import Surrogate

ABRIDGED_RUNS = 32
"""For each input, and once more. So many repay the runs that it takes to abridge a model."""


class Packed:
    """A richer model and its readings, laid out for the loops."""

    def __init__(
        self, rich: RichModel, box: Matrix | None, outputs: Matrix, gains: Vector, rounding: Vector
    ) -> None:
        self._rich, self._box, self._readings = rich, box, (outputs, gains, rounding)
        self._abridged: tuple[Any, list[tuple[kernels.Abridged, Vector]]] = None, []
        growth, order = rich.growth, rich.operators.rank
        weights = [rich.with_feedback(each) for each in (growth.weights, growth.lasting)]
        rates = padded(np.array([growth.rates, *weights]))
        self._stepping = Stepping.of(rich.operators.dense, rich.base_input, box=box)
        self.known = bare(
            kernels.TwoLevel(
                self._stepping,
                panels(triangle(on_variables(rich.residual, order))),
                padded(on_variables(rich.noise, order)),
                kernels.Growth(rates, float(rich.relative_noise), int(growth.horizon)),
                kernels.Readings(panels(outputs), gains.copy(), *rounding.tolist()),
            )
        )
        self._shape = REGIONS, region_size(self._stepping.variables, rates.shape[1], len(gains))

    def state(self, runs: int, start: Position) -> Floats:
        state = self._stepping.state(runs, self._shape)
        state[:, NUMBERS, SLACK] = -1
        if start.tail or start.coordinates.any():
            state[:, VARIABLES, : self._stepping.order] = start.coordinates
            state[:, SUMS] = start.tail * (1 - self._rich.relative_noise)
            state[:, NUMBERS, [TAIL, SIZE]] = start.tail, np.linalg.norm(start.coordinates)
        return state

    def batch(self, start: Position, runs: Batch) -> Flags:
        """Of runs whose states need no test. A small model serves where it is close enough."""
        doubted, smaller, steps = np.zeros(len(runs), bool), [], runs.steps
        if steps and len(runs) >= ABRIDGED_RUNS * (1 + runs.inputs.shape[2]):
            smaller = self._smaller(start, runs.reduced.shape[2], steps)

        def fill(part: slice) -> bool:
            arrays, count = runs.arrays(part), len(doubted[part])
            for known, first in smaller:
                state = known.stepping.state(count, self._shape)
                state[:, VARIABLES, : len(first)] = first
                if kernels.abridged(bare(known), state, *arrays):
                    break
            else:
                state = self.state(count, start)
                kernels.two_level(self.known, sys.maxsize, state, *arrays)
            doubted[part] = state[:, NUMBERS, DOUBTED]
            return True

        # A part starts again for any one of its runs, so its size counts eightfold.
        in_parts(fill, len(runs), steps * self._rich.residual.size, 8 * REGIONS * self._shape[1])
        return doubted

    def _smaller(
        self, start: Position, rank: int, steps: int
    ) -> list[tuple[kernels.Abridged, Vector]]:
        """Each with its start. A study runs many batches of one length, so the last are kept."""
        key, (last, found) = (steps, start.tail, start.coordinates.tobytes()), self._abridged
        if key != last:
            rich, box = self._rich, self._box
            swings = np.ones(len(rich.base_input)) if box is None else box[1] - box[0]
            models = abridgements(rich, start, rank, swings, steps)
            found = [(self._laid_out(each), start.coordinates @ each.basis) for each in models]
            self._abridged = key, found
        return found

    def _laid_out(self, small: Abridgement) -> kernels.Abridged:
        outputs, gains, (rounding, relative) = self._readings
        relative += len(small.basis) * EPS  # the basis is orthonormal to round-off
        # ‖z‖ is at most ‖ŷ‖ and the gap, whose share the loop adds.
        return kernels.Abridged(
            Stepping.of(small.operators.dense, self._rich.base_input, box=self._box),
            small.tail + rounding,
            padded(small.charges + 2 * relative * small.sizes),
            kernels.Readings(panels(outputs @ small.basis), gains.copy(), 0.0, float(relative)),
        )


class Scoped(Protocol):
    """The tests of its scope that a `LinearCertificate` has."""

    def known_ends(self, model: Surrogate, inputs: Matrix, step: int) -> list[End]: ...

    def untested(
        self, model: Surrogate, rich: Matrix, tail: Vector, step: int
    ) -> tuple[list[End], float]: ...


class LinearTracker(Tracker):
    """Only a run that the loop doubts is looked at again."""

    def __init__(
        self, model: Surrogate, certificate: Scoped, packed: Packed, start: Position, unswept: int
    ) -> None:
        super().__init__(model)
        self._certificate, self._first_unswept = certificate, unswept
        self._state = packed.state(1, start)
        self._follow = pinned(kernels.two_level, packed.known, unswept, self._state)
        self._width = self.columns + len(start.coordinates) + 2

    def fill(self, inputs: Floats, reduced: Floats, bounds: Floats) -> list[End]:
        if bounds.shape[2] > self.columns or self.step + inputs.shape[1] < self._first_unswept:
            if self._follow(inputs, reduced, bounds):
                return []
            ends = self._untested(bounds[0], reduced[0], self.step)
        else:
            ends = self._fill_unswept(inputs, reduced, bounds)
        known_ends = self._certificate.known_ends(self.model, inputs[0], self.step)
        return known_ends + ends + self.overflow(bounds[0])

    def _fill_unswept(self, inputs: Floats, reduced: Floats, bounds: Floats) -> list[End]:
        """The test of its states needs their details, so this goes in pieces."""
        details = np.empty((1, min(reduced.shape[1], CHUNK + 1), self._width))
        for begin in range(0, max(inputs.shape[1], 1), CHUNK):
            held, own = inputs[:, begin : begin + CHUNK], reduced[:, begin : begin + CHUNK + 1]
            found = details[:, : own.shape[1]]
            plain = self._follow(held, own, found)
            bounds[:, begin : begin + CHUNK + 1] = found[..., : self.columns]
            if ends := [] if plain else self._untested(found[0], own[0], self.step + begin):
                return ends
        return []

    def _untested(self, bounds: Matrix, reduced: Matrix, step: int) -> list[End]:
        """Of the states from `step` on, whose `bounds` have their details."""
        swept = max(0, self._first_unswept - step)
        if self.retraces or swept >= len(bounds):
            return []
        rich, tail = bounds[swept:, self.columns : -2].copy(), bounds[swept:, -2]
        rich[:, : self.model.rank] += reduced[swept:]
        ends, slack = self._certificate.untested(self.model, rich, tail, step + swept)
        self._state[0, CENTRE, : rich.shape[1]] = rich[-1]
        self._state[0, NUMBERS, SLACK] = slack
        return ends
