"""Choose the compiled loop that suits a prediction, and spread a batch over the cores."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics import closure_kernels, kernels, lanes


def allocated(start: Floats, shape: tuple[int, ...]) -> Floats:
    """Room for one run or a batch, whose first rows hold the start."""
    limits.within(limits.ARRAY_BYTES, 8 * math.prod(shape), "The prediction's size in bytes")
    reduced = np.empty(shape)
    reduced[..., 0, :] = start
    return reduced


def in_blocks(
    fill: Callable[[Floats, Floats], None], inputs: Floats, reduced: Floats, size: int
) -> None:
    """Call `fill` with the inputs and the states of one run, or of up to `size` runs, at a time."""
    inputs = np.require(inputs, np.float64, ["C", "W"])
    if inputs.ndim == 2:
        fill(inputs[None], reduced[None])
        return
    # A block costs the same however few runs it holds, so a small batch goes one by one.
    size = size if len(inputs) >= size // 2 else 1

    threads = min(os.cpu_count() or 1, -(-len(inputs) // kernels.BLOCK))
    firsts = iter(range(0, len(inputs), size))

    def work() -> None:
        for first in firsts:
            fill(inputs[first : first + size], reduced[first : first + size])

    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(work) for _ in range(threads - 1)]
        work()
        for each in others:
            each.result()


class Loops(ABC):
    rank: int
    block = kernels.BLOCK
    """The runs that can step side by side."""

    def simulate(self, start: Floats, inputs: Floats, past: Vector) -> Floats:
        def fill(signals: Floats, runs: Floats) -> None:
            if len(signals) == 1:
                self._one(past, signals[0], runs[0])
            else:
                self._block(signals, runs)

        reduced = allocated(start, (*inputs.shape[:-2], inputs.shape[-2] + 1, self.rank))
        in_blocks(fill, inputs, reduced, self.block)
        return reduced

    @abstractmethod
    def _one(self, past: Vector, inputs: Floats, reduced: Floats) -> None: ...

    @abstractmethod
    def _block(self, inputs: Floats, reduced: Floats) -> None: ...


class PolynomialLoops(Loops):
    """For the polynomial with these `dense` coefficients, whose features `runs` multiply out."""

    def __init__(self, dense: Matrix, runs: Indices, lag: int, theta: float) -> None:
        self._dense, self._form, self._theta = dense, (padded(dense), runs, lag), theta
        self.rank, self.block = len(dense), 1 if theta else kernels.BLOCK

    def _one(self, past: Vector, inputs: Floats, reduced: Floats) -> None:
        if self._theta:
            kernels.implicit(self._dense, *self._form, self._theta, past, inputs, reduced)
        else:
            kernels.explicit(*self._form, past, inputs, reduced)

    def _block(self, inputs: Floats, reduced: Floats) -> None:
        kernels.explicit_batch(*self._form, inputs, reduced)


class ClosureLoops(Loops):
    """For a `Closure`, whose `affine` coefficients act on 1 and then the variables."""

    def __init__(
        self, affine: Matrix, embedding: Matrix, centres: Matrix, weights: Matrix, base: Vector
    ) -> None:
        self.rank, tile = len(affine), closure_kernels.TILE
        lag = embedding.shape[1] // (self.rank + len(base)) - 1
        # The point is measured from the mean centre, or its square would cancel many digits.
        middle = centres.mean(axis=0)
        centres, place = centres - middle, padded(np.column_stack([-middle, embedding]))
        # These rows, times [‖x‖²; 1; x], are the squared distances of x from the centres.
        rows = np.column_stack([np.ones(len(centres)), np.vecdot(centres, centres), -2 * centres])
        rows = padded(rows, math.lcm(kernels.ROWS, tile), 1)
        tiles = padded(rows.reshape(-1, tile, rows.shape[1]).swapaxes(1, 2).reshape(-1, tile), 1)
        step = padded(np.zeros((self.rank, place.shape[1] + len(rows))))
        step[: self.rank, : affine.shape[1]] = affine
        step[: self.rank, place.shape[1] :][:, : len(centres)] = weights
        self._shared, self._rows = (step, place, lag, np.array(base)), rows
        self._tiles = tiles.reshape(-1, rows.shape[1], tile)

    def _one(self, past: Vector, inputs: Floats, reduced: Floats) -> None:
        closure_kernels.single(*self._shared, self._tiles, past, inputs, reduced)

    def _block(self, inputs: Floats, reduced: Floats) -> None:
        closure_kernels.batch(*self._shared, self._rows, inputs, reduced)


def padded(matrix: Matrix, height: int = kernels.ROWS, width: int = lanes.WIDTH) -> Matrix:
    """With zeros, up to multiples of this height and width."""
    rows, columns = matrix.shape
    shape = rows + -rows % height, columns + -columns % width
    whole = kernels.aligned_zeros(math.prod(shape)).reshape(shape)
    whole[:rows, :columns] = matrix
    return whole
