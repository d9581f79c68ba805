"""Lay dynamics out for their compiled loop, and run that for one run, a batch or a session."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics import affine_kernels, closure_kernels, kernels, newton
from romcert.model.dynamics.affine_kernels import Stepping
from romcert.model.dynamics.base import NO_DESIGN, Stepper, loop_array, survived
from romcert.model.dynamics.batches import in_parts, share
from romcert.model.dynamics.caching import bare
from romcert.model.dynamics.kernels import BLOCK, FEATURES, ROWS, Polynomial
from romcert.model.dynamics.panels import mixed, panels
from romcert.model.dynamics.vectors import aligned_zeros, padded, region_size

NO_ROWS = panels(np.empty((0, 0)))


def allocated(*shape: int) -> Floats:
    """Room for one run or a batch."""
    limits.within(limits.ARRAY_BYTES, 8 * math.prod(shape), "The prediction's size in bytes")
    return np.empty(shape)


class Loops(ABC):
    """A `design` is what the loop takes of the parameters. It and the start are vectors, or have
    a row for each run."""

    rank: int
    products: int
    """In a step, roughly."""
    shape: tuple[int, int]
    """Of a run's state."""
    kernel: Callable[[Any, Floats, Floats, Floats], bool]
    """From what it knows and the state, inputs and room for z of some runs: is all finite?"""
    failure = "overflows"
    sampled = False

    @abstractmethod
    def begin(
        self, runs: int, start: Floats, past: Matrix | None, design: Floats
    ) -> tuple[Any, Floats]:
        """All that the loop must know, and the state of these runs."""

    def simulate(
        self, start: Floats, inputs: Floats, past: Matrix | None = None, design: Floats = NO_DESIGN
    ) -> Floats:
        inputs, steps, greets = loop_array(inputs), inputs.shape[-2], self._greets(past)
        reduced = allocated(*inputs.shape[:-2], steps + 1, self.rank)

        def fill(part: slice) -> bool:
            own = inputs[part]
            known, state = self.begin(len(own), share(start, part), past, share(design, part))
            if greets:
                self.greet(state, own)
            return self.fill_many(known, state, own, reduced[part])

        if inputs.ndim == 2:
            known, state = self.begin(1, start, past, design)
            if greets:
                self.greet(state, inputs[None])
            sound = self.kernel(known, state, inputs[None], reduced[None])
        else:
            sound = in_parts(fill, len(inputs), steps * self.products, math.prod(self.shape))
        return reduced if sound else survived(reduced, self.failure)

    def stepper(self, start: Vector, past: Matrix | None, design: Vector = NO_DESIGN) -> Stepper:
        return LoopStepper(self, *self.begin(1, start, past, design), self._greets(past))

    def greet(self, state: Floats, inputs: Floats) -> None:
        """If they are `sampled`, the inputs before the start are the first of these."""
        raise NotImplementedError

    def _greets(self, past: Matrix | None) -> bool:
        return self.sampled and (past is None or not len(past))

    def fill_many(self, known: Any, state: Floats, inputs: Floats, reduced: Floats) -> bool:
        """The same as `kernel`, for runs that will not go on."""
        return self.kernel(known, state, inputs, reduced)


class LoopStepper(Stepper):
    def __init__(self, loops: Loops, known: Any, state: Floats, greets: bool) -> None:
        self.rank, self._loops, self._kernel, self._greets = loops.rank, loops, loops.kernel, greets
        self._known, self._state, self._saved = known, state, np.empty_like(state)

    def fill(self, inputs: Floats, reduced: Floats) -> None:
        self._saved[...] = self._state
        if self._greets:
            self._loops.greet(self._state, inputs)
        if not self._kernel(self._known, self._state, inputs, reduced):
            self._state[...] = self._saved
            self.refuse(inputs)
            survived(reduced[0], self._loops.failure)
        self._greets = self._greets and not inputs.shape[1]


class AffineLoops(Loops):
    """For an affine step of s. With a `readout`, (terms, n, order), the coordinates are a sum of
    its terms times s, and a design holds their weights."""

    kernel = staticmethod(affine_kernels.advance)

    def __init__(
        self, changes: Matrix, base: Vector, lag: int = 0, readout: Floats | None = None
    ) -> None:
        stepping = Stepping.of(changes, base, lag)
        self.stepping, self._bare = stepping, bare(stepping)
        self._readout = None if readout is None else panels(readout)
        self.rank = stepping.order if readout is None else readout.shape[1]
        self.products = stepping.change[1].size + 50 * self.rank  # writing z takes longer
        self.shape = affine_kernels.CHANGE + 1, region_size(stepping.variables, self.rank)

    def begin(
        self, runs: int, start: Floats, past: Matrix | None, design: Floats
    ) -> tuple[Any, Floats]:
        """Each row of the `past` ends with the input of a start-up step that lies behind."""
        stepping = self.stepping
        state = stepping.state(runs, self.shape)
        state[:, affine_kernels.VARIABLES, : stepping.order] = start
        if past is not None and stepping.lag and len(past):
            base = stepping.limits[:1]
            blocks = np.diff(past[:, -base.size :], axis=0, prepend=base).ravel()
            state[:, affine_kernels.VARIABLES, stepping.constant + 1 :][:, : blocks.size] = blocks
            state[:, affine_kernels.NUMBERS, affine_kernels.STEP] = len(past)
        if self._readout is None:
            return (self._bare, NO_ROWS), state
        return (self._bare, mixed(self._readout, design)), state


class FeatureLoops(Loops):
    """For those whose variables are z, u, the past, and then the design."""

    known: Any

    def __init__(self, rank: int, input_size: int, lag: int, sampled: bool = False) -> None:
        self.sampled = sampled
        self.rank, self._past = (
            rank,
            slice(1 + rank + input_size, 1 + (rank + input_size) * (lag + 1)),
        )

    def begin(
        self, runs: int, start: Floats, past: Matrix | None, design: Floats
    ) -> tuple[Any, Floats]:
        state = aligned_zeros(runs, *self.shape)
        features, end = state[:, FEATURES], self._past.stop
        features[:, 0], features[:, 1 : 1 + self.rank] = 1, start
        if end > self._past.start:
            self.stand_still(features[:, self._past], start)
            if past is not None:
                features[:, self._past][:, : past.size] = past.ravel()
        if design.size:
            features[:, end : end + design.shape[-1]] = design
        return self.known, state

    def greet(self, state: Floats, inputs: Floats) -> None:
        if inputs.shape[1]:
            past = state[:, FEATURES, self._past].reshape(
                len(state), -1, self.rank + inputs.shape[2]
            )
            past[..., self.rank :] = inputs[:, :1]

    def stand_still(self, past: Matrix, start: Floats) -> None:
        """Fill in the variables before the start, unless they are zero."""


class PolynomialLoops(FeatureLoops):
    """For the polynomial with these `dense` coefficients, whose features `runs` multiply out."""

    kernel = staticmethod(kernels.explicit)

    def __init__(
        self, dense: Matrix, runs: Indices, input_size: int, lag: int, sampled: bool
    ) -> None:
        super().__init__(len(dense), input_size, lag, sampled)
        self.known = bare(Polynomial.of(dense, runs, lag))
        self._dense, self._runs, self._lag, self.products = dense, runs, lag, dense.size
        self.shape = kernels.CHANGE + 1, region_size(dense.shape[1])

    def fill_many(self, known: Any, state: Floats, inputs: Floats, reduced: Floats) -> bool:
        whole, sound = len(state) - len(state) % BLOCK, True
        if whole:
            variables = int(self._runs[0, 0]) if len(self._runs) else self._dense.shape[1]
            scratch = aligned_zeros(2, BLOCK * (self.shape[1] + ROWS))
            blocks = (self._rows, self._runs, self._lag, variables - 1), scratch, state[:whole]
            sound = kernels.explicit_blocks(*blocks, inputs[:whole], reduced[:whole])
        if whole < len(state):
            sound &= self.kernel(known, state[whole:], inputs[whole:], reduced[whole:])
        return sound

    @cached_property
    def _rows(self) -> Matrix:
        return block_rows(self._dense)


def block_rows(dense: Matrix) -> Matrix:
    """As `evaluate_block` takes them."""
    return np.ascontiguousarray(padded(dense.T, ROWS).T)


class ImplicitLoops(FeatureLoops):
    kernel = staticmethod(newton.implicit)
    failure = "has no solution"

    def __init__(
        self, dense: Matrix, runs: Indices, input_size: int, lag: int, sampled: bool, theta: float
    ) -> None:
        super().__init__(len(dense), input_size, lag, sampled)
        self.known = bare(Polynomial.of(dense, runs, lag)), dense, runs, float(theta)
        self.products = 8 * dense.size
        self.shape = newton.INVERSE + self.rank + 1, region_size(dense.shape[1])


class ClosureLoops(FeatureLoops):
    """For a `Closure`, whose `affine` coefficients act on 1 and then the variables."""

    kernel = staticmethod(closure_kernels.advance)

    def __init__(
        self,
        affine: Matrix,
        lag: int,
        embedding: Matrix,
        centres: Matrix,
        weights: Matrix,
        base: Vector,
    ) -> None:
        super().__init__(len(affine), len(base), lag)
        count, dimensions = centres.shape
        # The point is measured from the mean centre, or its square would cancel many digits.
        middle = centres.mean(axis=0)
        centres, place = centres - middle, np.column_stack([-middle, embedding])
        squares = np.column_stack([-2 * centres, np.ones(count), np.vecdot(centres, centres)])
        matrices = panels(affine), panels(place), panels(squares), panels(weights)
        self.known = bare(closure_kernels.Closed(*matrices, dimensions, count, lag))
        self._base, self.products = base, squares.size + weights.size
        longest = count + closure_kernels.TILE, dimensions + 2, affine.shape[1]
        self.shape = closure_kernels.REGIONS, region_size(*longest)

    def stand_still(self, past: Matrix, start: Floats) -> None:
        steps = past.reshape(len(past), -1, self.rank + len(self._base))
        steps[..., : self.rank], steps[..., self.rank :] = start[..., None, :], self._base
