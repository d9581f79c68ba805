"""Lay dynamics out for their compiled loop, and run that for one run, a batch or a session."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics import closure_kernels, kernels, newton
from romcert.model.dynamics.base import NO_DESIGN, Stepper, loop_array, survived
from romcert.model.dynamics.batches import in_parts, share
from romcert.model.dynamics.caching import bare, pinned
from romcert.model.dynamics.kernels import BLOCK, FEATURES, Polynomial
from romcert.model.dynamics.panels import panels
from romcert.model.dynamics.vectors import aligned_zeros, region_size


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

    def predict(
        self, start: Floats, inputs: Floats, past: Matrix | None = None, design: Floats = NO_DESIGN
    ) -> Floats:
        """The same, where each step need not follow from the last to within its own round-off."""
        return self.simulate(start, inputs, past, design)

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
        self.rank, self._loops, self._greets = loops.rank, loops, greets
        self._state, self._kernel = state, pinned(loops.kernel, known, state)

    def fill(self, inputs: Floats, reduced: Floats) -> None:
        before = self._state.tobytes()  # the quickest copy
        if self._greets:
            self._loops.greet(self._state, inputs)
        if not self._kernel(inputs, reduced):
            self._state.flat[:] = np.frombuffer(before)
            self.refuse(inputs)
            survived(reduced[0], self._loops.failure)
        if self._greets:
            self._greets = not inputs.shape[1]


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
        self.products = dense.size
        self.shape = kernels.CHANGE + 1, region_size(dense.shape[1])

    def fill_many(self, known: Any, state: Floats, inputs: Floats, reduced: Floats) -> bool:
        whole, sound = len(state) - len(state) % BLOCK, True
        if whole:
            scratch = aligned_zeros(2, BLOCK * self.shape[1])
            arrays = state[:whole], inputs[:whole], reduced[:whole]
            sound = kernels.explicit_blocks(known, scratch, *arrays)
        if whole < len(state):
            sound &= self.kernel(known, state[whole:], inputs[whole:], reduced[whole:])
        return sound


class ImplicitLoops(FeatureLoops):
    kernel = staticmethod(newton.implicit)
    failure = "has no solution"

    def __init__(
        self, dense: Matrix, runs: Indices, input_size: int, lag: int, sampled: bool, theta: float
    ) -> None:
        super().__init__(len(dense), input_size, lag, sampled)
        self.known = bare(Polynomial.of(dense, runs, lag)), dense, float(theta)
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
